"""How far several scorers agree on the same texts."""

import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.profiles import RULES, with_axes
from emosight.analysis.steering.resampling import draw_interval, resampled_means


def correlations(scored: xr.Dataset) -> xr.Dataset:
    """Pearson's r of each `scorer` with each `other` over the coherent texts, with an interval over prompts."""
    data = with_axes(changes.checked(scored), "scorer").reset_coords(drop=True)
    score = data.score.where(data.coherent, 0)
    within = [dim for dim in score.dims if dim not in ("scorer", "prompt")]
    coherent = data.coherent.broadcast_like(score.isel(scorer=0, drop=True))
    count, total, products = (
        resampled_means(sums, RULES)
        for sums in (
            coherent.sum(within),
            score.sum(within),
            (score * score.rename(scorer="other")).sum(within),
        )
    )
    covariance = products - total * total.rename(scorer="other") / count
    variance = covariance.sel(other=covariance.scorer).drop_vars("other")
    spread = variance.where(variance > 1e-12) ** 0.5
    r = covariance / spread / spread.rename(scorer="other")
    return draw_interval(r, data.sizes["prompt"], RULES.confidence)
