"""Intervals and tests over prompts. Cells share their prompts, so only whole prompts are resampled."""

from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import stats

from emosight.core.settings.causal import EffectSettings

FEWEST_PROMPTS = 6
"""Flipping the signs of fewer prompts cannot reach a two-sided p of 0.05."""

_CELLS_AT_ONCE = 2048


class Scale(NamedTuple):
    """What is known of some values beforehand."""

    jump: xr.DataArray | float = 0.0
    """They can jump by this much, whether or not any did."""
    low: float = -np.inf
    high: float = np.inf


UNBOUNDED, SHARE = Scale(), Scale(low=0, high=1)


def mean_interval(values: xr.DataArray, confidence: float, scale: Scale = UNBOUNDED) -> xr.Dataset:
    """Each cell's `estimate`, the mean over prompts, with the `low` and `high` of a moderated t interval.

    Scores move in rare, large jumps, and a cell whose few prompts happen to show none would get a plain
    interval that is far too short. So each cell's sum of squares gains one jump up and one down, of the
    size that is typical of this scorer over all cells, and at least the scale's. No interval leaves the scale.
    """
    count = values.sizes["prompt"]
    mean = values.mean("prompt")
    squares = (values - mean) ** 2
    pooled = [dim for dim in values.dims if dim != "scorer"]
    typical = (squares**2).sum(pooled) / squares.sum(pooled).clip(min=np.finfo(float).tiny)
    spread = squares.sum("prompt") + 2 * np.maximum(typical, scale.jump**2)
    # One prompt leaves no degree of freedom, and so no interval.
    reach = stats.t.ppf((1 + confidence) / 2, count - 1) * np.sqrt(spread / (count * max(count - 1, 1)))
    ends = xr.Dataset({"low": mean - reach, "high": mean + reach}).clip(scale.low, scale.high)
    return xr.Dataset({"estimate": mean, **ends})


def corrected_p(values: xr.DataArray, settings: EffectSettings) -> xr.DataArray:
    """Two-sided p of each cell's mean, corrected over all cells by the largest |t| under sign flips."""
    return xr.apply_ufunc(_max_t, values, input_core_dims=[["prompt"]], kwargs={"settings": settings})


def _max_t(values: np.ndarray, settings: EffectSettings) -> np.ndarray:
    cells = values.reshape(-1, values.shape[-1])
    # Flips keep a cell's length, and |t| rises with |sum| / length: one product gives every statistic.
    cells = cells / np.linalg.norm(cells, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    flips = _sign_flips(cells.shape[1], settings)
    blocks = np.array_split(cells, len(cells) // _CELLS_AT_ONCE + 1)
    largest = np.sort(np.max([np.abs(flips @ block.T).max(axis=1) for block in blocks], axis=0))
    below = np.searchsorted(largest, np.abs(cells.sum(axis=1)) - 1e-9)
    return (1 - below / len(flips)).reshape(values.shape[:-1])


def _sign_flips(count: int, settings: EffectSettings) -> np.ndarray:
    """Every pattern of signs, up to its negative, or else a sample that includes the observed one."""
    if 2 ** (count - 1) <= settings.resamples:
        return np.array([(1.0, *rest) for rest in product((1.0, -1.0), repeat=count - 1)])
    flips = np.random.default_rng(settings.seed).choice((-1.0, 1.0), (settings.resamples, count))
    flips[0] = 1
    return flips


def resampled_means(values: xr.DataArray, settings: EffectSettings) -> xr.DataArray:
    """The mean over prompts along a new dimension `draw`: first as observed, then for each bootstrap draw.

    The draws depend only on the seed and the number of prompts, so those of several arrays are paired.
    """
    count = values.sizes["prompt"]
    even = np.full(count, 1 / count)
    drawn = np.random.default_rng(settings.seed).multinomial(count, even, settings.resamples) / count
    weights = xr.DataArray(np.vstack([even, drawn]), dims=("draw", "prompt"))
    return xr.dot(weights, values, dim="prompt", optimize=True)


def draw_interval(draws: xr.DataArray, prompts: int, confidence: float) -> xr.Dataset:
    """`estimate`, `low` and `high` of any function of `resampled_means`.

    Percentile intervals run short with few prompts, so their tails are set to match Student's t.
    """
    degrees = max(prompts - 1, 1)
    tail = stats.norm.sf(np.sqrt(prompts / degrees) * stats.t.ppf((1 + confidence) / 2, degrees))
    low = draws.quantile(tail, "draw", method="lower", skipna=False).drop_vars("quantile")
    high = draws.quantile(1 - tail, "draw", method="higher", skipna=False).drop_vars("quantile")
    return xr.Dataset({"estimate": draws.isel(draw=0), "low": low, "high": high})
