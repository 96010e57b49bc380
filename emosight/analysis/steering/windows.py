"""Causal windows: the layers at which a sign's effect exceeds half of its own peak."""

from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.intervals import named
from emosight.analysis.steering import changes
from emosight.analysis.steering.effects import tested
from emosight.analysis.steering.resampling import draw_interval, resampled_means
from emosight.core.errors import EmosightError
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.causal import EffectSettings

_OUTLINE = ("peak", "height", "start", "end", "earliest", "latest")


@takes(EffectSettings)
def windows(scored: xr.Dataset, **options: Any) -> xr.Dataset:
    """For each sign and dose, the run of coherent layers where the effect exceeds half of its peak.

    `peak`, `start`, `end` and `width` are in layers, and `peak_depth` and so on are shares of the model's
    depth. `height` is the effect at the peak, in the sign's direction. Each has `_low` and `_high`, and is
    NaN where no window was `found`. `start_is_bound` and `end_is_bound` mark an edge beside layers that
    are incoherent or were not swept: its interval reaches across them.
    """
    settings = EffectSettings.parse(options)
    data = changes.checked(scored)
    for axis in ("layer", "sign"):
        if axis not in data.coords:
            raise EmosightError(f"Windows need scores with a `{axis}` coordinate.")
    data = data.sortby("layer") if "layer" in data.dims else data.expand_dims("layer")
    last = last_layer(scored)
    found = has_window(data, settings)
    draws = outline(changes.change(data) * data.sign, changes.usable(data), last, settings)

    def interval(values: xr.DataArray) -> xr.Dataset:
        return draw_interval(values, data.sizes["prompt"], settings.confidence)

    spans = {
        "peak": interval(draws.peak),
        "start": interval(draws.start).assign(low=interval(draws.earliest).low),
        "end": interval(draws.end).assign(high=interval(draws.latest).high),
        "width": interval(draws.end - draws.start).assign(high=interval(draws.latest - draws.earliest).high),
    }
    spans |= {f"{name}_depth": span / last for name, span in spans.items()}
    spans["height"] = interval(draws.height)
    result = xr.merge([named(span, name) for name, span in spans.items()], compat="override").where(found)
    observed = draws.isel(draw=0)
    result = result.assign(
        found=found,
        start_is_bound=found & (observed.earliest < observed.start),
        end_is_bound=found & (observed.latest > observed.end),
    )
    result.attrs = {"prompts": data.sizes["prompt"]}
    return stamp(result, "windows", scored.attrs, windows=settings.model_dump())


def has_window(data: xr.Dataset, settings: EffectSettings) -> xr.DataArray:
    """Whether at some layer the sign has a coherent effect its own way, significant over the whole sweep."""
    cells = tested(changes.change(data) * data.sign, settings, changes.change_scale(data))
    return (cells.significant & (cells.estimate > 0) & changes.usable(data)).any("layer")


def last_layer(data: xr.Dataset) -> int:
    """The layer at 100% of depth: the model's last, or without provenance the last one swept."""
    return max(int(data.attrs.get("model_depth", data.layer.max() + 1)) - 1, 1)


def outline(moved: xr.DataArray, coherent: xr.DataArray, last: int, settings: EffectSettings) -> xr.Dataset:
    """The window of `moved`, which is positive where steering works, in each of `resampled_means`' draws.

    `earliest` and `latest` are how far `start` and `end` could lie, given the layers that went unmeasured.
    """
    found = xr.apply_ufunc(
        _outline,
        resampled_means(moved, settings).where(coherent),
        input_core_dims=[["layer"]],
        output_core_dims=[[]] * len(_OUTLINE),
        kwargs={"layers": moved.layer.to_numpy().astype(float), "last": last},
    )
    return xr.Dataset(dict(zip(_OUTLINE, found, strict=True)))


def _outline(profile: np.ndarray, layers: np.ndarray, last: int) -> tuple[np.ndarray, ...]:
    known = np.nan_to_num(profile, nan=-np.inf)
    peak, height = known.argmax(axis=-1), known.max(axis=-1).clip(min=0)
    excess = profile - height[..., None] / 2
    end, latest = _edge(excess, layers, peak, last)
    start, earliest = _edge(excess[..., ::-1], layers[::-1], len(layers) - 1 - peak, 0)
    return layers[peak], height, start, end, earliest, latest


def _edge(excess: np.ndarray, layers: np.ndarray, peak: np.ndarray, limit: int) -> tuple[np.ndarray, ...]:
    """Walk from the peak toward `limit`: where `excess` falls through zero, and the farthest it could."""
    count = len(layers)
    steps, measured = np.arange(count), ~np.isnan(excess)
    # The run with the largest total excess, so that one noisy dip does not cut a window short.
    total = np.where(measured & (steps >= peak[..., None]), np.nancumsum(excess, axis=-1), -np.inf)
    inside = total.argmax(axis=-1)
    outside = np.where(measured & (steps > inside[..., None]), steps, count).min(axis=-1)
    near, far = layers[inside], np.append(layers, limit)[outside]
    above, below = (
        np.take_along_axis(excess, index.clip(max=count - 1)[..., None], axis=-1)[..., 0]
        for index in (inside, outside)
    )
    crossing = near + (far - near) * (above / (above - below).clip(min=1e-12)).clip(0, 1)
    adjacent = (outside == inside + 1) & (outside < count)
    return np.where(adjacent, crossing, near), np.where(adjacent, crossing, far)
