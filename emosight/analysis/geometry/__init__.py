"""The shape of the representation: where held-out texts fall along the directions, and the angle between them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.fitting.activations import layer_coords, read_layer, stimuli_of, usable
from emosight.analysis.fitting.components import unit
from emosight.analysis.fitting.held_out import Estimate, mean_of
from emosight.analysis.geometry.design import FEWEST_BLOCKS, Design
from emosight.analysis.geometry.plane import cosine, jackknife, squared_offset
from emosight.core.progress import progress
from emosight.core.provenance import stamp
from emosight.core.settings.base import CONFIDENCE, takes
from emosight.core.settings.representation import GeometrySettings

LABELLINGS = ["real", "shuffled"]
UNKNOWN = np.full(3, np.nan)


@takes(GeometrySettings)
def geometry(acts: xr.Dataset, **options: Any) -> xr.Dataset:
    """Project each text on mean-difference directions that were fitted without it, and measure their shape.

    `projection` and `side` are given for the real labels and for shuffled ones, with each direction's
    split-half `reliability`. Two targets also get their `cosine` with its null, the `corrected_cosine`
    without sampling noise, `quadrant_accuracy`, and the `neutral_offset` from their plane.
    """
    settings = GeometrySettings.parse(options)
    acts = usable(acts, settings.pooling)
    stimuli = stimuli_of(acts)
    design = Design.of(stimuli, settings)
    layers = []
    with progress("Geometry", acts.sizes["layer"], "layers") as bar:
        for position in range(acts.sizes["layer"]):
            layer = read_layer(acts, position).astype(np.float64)
            layers.append(_measure(layer - layer.mean(axis=0), design))
            bar.update()

    result = xr.concat(layers, "layer").transpose(..., "layer", "stimulus")
    result["side"] = ("labels", "target", "stimulus"), design.classes
    text: dict[str, Any] = (
        {"text": ("stimulus", stimuli["text"].to_numpy(object))} if "text" in stimuli else {}
    )
    result = result.assign_coords(
        labels=LABELLINGS,
        target=design.targets,
        group=("stimulus", design.groups),
        **text,
        **layer_coords(acts),
    )
    if len(design.targets) > 1:
        found = quadrant_accuracy(result)
        values = (
            np.full((3, result.sizes["layer"]), np.nan)
            if found is None
            else [found.value, *found.share_interval()]
        )
        result.update(_bounded("quadrant_accuracy", values, "layer"))
    return stamp(result, "geometry", acts.attrs, geometry=settings.model_dump())


def check_geometry(stimuli: pd.DataFrame, settings: GeometrySettings) -> None:
    """Refuse now what `geometry` would refuse once these stimuli had been through a model."""
    Design.of(stimuli, settings.model_copy(update={"permutations": 0}))


def quadrant_accuracy(result: xr.Dataset) -> Estimate | None:
    """By layer, the share of a quadrant's texts that land in it, averaged over the four. None if one is empty."""
    real = result.sel(labels="real").isel(target=[0, 1])
    real = real.isel(stimulus=(abs(real.side) == 1).all("target").values)
    _, quadrant, sizes = np.unique(real.side.values, axis=1, return_inverse=True, return_counts=True)
    if len(sizes) < 4:
        return None
    landed = (np.sign(real.projection) == real.side).all("target").transpose("layer", "stimulus")
    return mean_of(landed.values.astype(float), real.group.values, 1 / sizes[quadrant])


def clearest_layer(result: xr.Dataset) -> int:
    """The layer at which the less reliable axis is most reliable."""
    return int(result.reliability.isel(target=slice(2)).min("target").idxmax("layer"))


def _measure(layer: np.ndarray, design: Design) -> xr.Dataset:
    axes = unit(_combine(design.training, layer))
    centres = np.vecdot(_combine(np.abs(design.training) / 2, layer), axes)
    along = _combine(axes, layer.T) - centres[..., None]
    halves = unit(_combine(design.halves, layer))
    found = xr.Dataset(
        {
            "projection": (("labels", "target", "stimulus"), along[:, :, design.fold, np.arange(len(layer))]),
            "reliability": ("target", np.vecdot(halves[:, :, 0], halves[:, :, 1]).mean(axis=1)),
        }
    )
    return found.assign(_plane(layer, design)) if len(design.targets) > 1 else found


def _plane(layer: np.ndarray, design: Design) -> dict[str, Any]:
    null = np.vecdot(*unit(_combine(design.null, layer)))
    tails = np.quantile(null, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]) if null.size else UNKNOWN
    estimates = _combine(design.blocks, layer)
    corrected = jackknife(estimates, cosine) if estimates.shape[1] >= FEWEST_BLOCKS else UNKNOWN
    offset = jackknife(estimates, squared_offset) if len(estimates) == 3 else UNKNOWN
    return {
        "cosine": np.vecdot(*unit(design.whole[:2] @ layer)),
        "null_low": tails[0],
        "null_high": tails[1],
        **_bounded("corrected_cosine", corrected.clip(-1, 1)),
        **_bounded("neutral_offset", np.sqrt(offset.clip(0))),
    }


def _combine(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`weights @ rows` as one matrix product, not one for each leading index."""
    return np.tensordot(weights, rows, axes=1)


def _bounded(name: str, values: Any, *dims: str) -> dict[str, Any]:
    return {name + end: (dims, value) for end, value in zip(("", "_low", "_high"), values, strict=True)}
