"""Where in the model an emotion's vector steers, beside where the mean difference does."""

import xarray as xr

from emosight.analysis.intervals import named
from emosight.analysis.steering import changes
from emosight.analysis.steering.effects import tested
from emosight.analysis.steering.profiles import RULES, primary_scorer
from emosight.analysis.steering.resampling import draw_interval, resampled_means

MEAN_DIFFERENCE = "valence (mean difference)"


def compared(scored: xr.Dataset) -> xr.Dataset:
    """Each direction's `odd` part by layer, and the `likeness` (r over layers) to the mean difference's.

    The odd part of a negative emotion is turned over, so that every profile rises where steering works.
    """
    data = changes.checked(scored).sel(scorer=primary_scorer(scored, "valence")).isel(alpha=0)
    odd = changes.odd_part(changes.change(data)) * data.toward
    cells = named(tested(odd, RULES, changes.odd_scale(data)), "odd")
    draws = resampled_means(odd, RULES)
    likeness = xr.corr(draws, draws.sel(direction=MEAN_DIFFERENCE, drop=True), "layer").fillna(0)
    found = named(draw_interval(likeness, data.sizes["prompt"], RULES.confidence), "likeness")
    return cells.assign(found).assign(coherence=changes.coherence(data).min("sign"))
