"""How well ratings agree. Both measures are functions of sums by prompt, so whole prompts are resampled."""

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.steering.resampling import FEWEST_PROMPTS, draw_interval, resampled_means
from emosight.core.settings.causal import EffectSettings

_NO_SPREAD = 1e-9


def krippendorff_alpha(ratings: pd.DataFrame, prompts: pd.Series, settings: EffectSettings) -> xr.Dataset:
    """For an interval scale, from the items (rows) that two or more raters (columns) rated."""
    shared = ratings[ratings.count(axis=1) > 1]
    count = shared.count(axis=1)
    terms = {
        "n": count,
        "x": shared.sum(axis=1),
        "xx": (shared**2).sum(axis=1),
        "within": count * shared.var(axis=1),
    }
    sums = _resampled_sums(pd.DataFrame(terms), prompts, settings)
    spread = sums.xx - sums.x**2 / sums.n
    alpha = 1 - (sums.within / sums.n) / (spread.where(spread > _NO_SPREAD) / (sums.n - 1))
    return _interval(alpha, sums.prompts, settings)


def correlation(x: pd.Series, y: pd.Series, prompts: pd.Series, settings: EffectSettings) -> xr.Dataset:
    """Pearson's r over the items that have both values."""
    terms = pd.DataFrame({"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y, "n": 1}).dropna()
    sums = _resampled_sums(terms, prompts, settings)
    spread = (sums.xx - sums.x**2 / sums.n) * (sums.yy - sums.y**2 / sums.n)
    r = (sums.xy - sums.x * sums.y / sums.n) / np.sqrt(spread.where(spread > _NO_SPREAD))
    return _interval(r, sums.prompts, settings)


def _resampled_sums(terms: pd.DataFrame, prompts: pd.Series, settings: EffectSettings) -> xr.Dataset:
    totals = terms.astype(float).groupby(prompts.loc[terms.index].to_numpy()).sum()
    totals = totals if len(totals) else totals.reindex([0])
    means = resampled_means(
        xr.DataArray(totals.to_numpy(), {"term": list(terms)}, ("prompt", "term")), settings
    )
    return (means * len(totals)).to_dataset("term").assign_attrs(prompts=len(totals))


def _interval(draws: xr.DataArray, prompts: int, settings: EffectSettings) -> xr.Dataset:
    # A draw without any spread shows no agreement.
    interval = draw_interval(draws.fillna(0), prompts, settings.confidence).assign(estimate=draws[0])
    enough = prompts >= FEWEST_PROMPTS and bool(interval.estimate.notnull())
    return interval.assign(interval[["low", "high"]].where(enough))
