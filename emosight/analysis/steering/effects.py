"""What steering did in each cell of a sweep, and how sure that is."""

from typing import Any

import xarray as xr

from emosight.analysis.intervals import named
from emosight.analysis.steering import changes
from emosight.analysis.steering.resampling import Scale, corrected_p, mean_interval
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.causal import EffectSettings


@takes(EffectSettings)
def effects(scored: xr.Dataset, **options: Any) -> xr.Dataset:
    """The mean change in score from each prompt's own baseline. An incoherent text counts as no change.

    `low` and `high` bound each cell's `effect` by itself. `p_value` and `significant` hold over the whole
    grid. `coherence` is the share of coherent texts. `absolute` and `baseline` are the scores themselves,
    and a sweep of both signs gets its `odd` and `even` parts, each with `_low` and `_high`.
    """
    settings = EffectSettings.parse(options)
    data = changes.checked(scored)
    change, scale, scores = changes.change(data), changes.change_scale(data), changes.score_scale(data)
    baseline = changes.by_prompt(data.baseline_score)
    parts = [
        tested(change, settings, scale).rename(estimate="effect"),
        named(mean_interval(change + baseline, settings.confidence, scores), "absolute"),
        named(mean_interval(baseline, settings.confidence, scores), "baseline"),
    ]
    if changes.two_sided(change) and "sign" in change.coords:
        coherent = changes.usable(data).all("sign")
        halves = {
            "odd": tested(changes.odd_part(change), settings, changes.odd_scale(data)),
            "even": tested(changes.even_part(change), settings, scale),
        }
        for name, found in halves.items():
            parts.append(named(found.assign(significant=found.significant & coherent), name))
    result = xr.merge(parts, compat="override", join="exact", combine_attrs="drop")
    result["coherence"] = changes.coherence(data).broadcast_like(result.effect)
    result = result.transpose(*(dim for dim in scored.score.dims if dim in result.dims), ...)
    if "site_norm" in scored:
        result["site_norm"] = scored.site_norm
    result.attrs["prompts"] = data.sizes["prompt"]
    return stamp(result, "effects", scored.attrs, effects=settings.model_dump())


def tested(change: xr.DataArray, settings: EffectSettings, scale: Scale) -> xr.Dataset:
    """`estimate`, `low`, `high`, `p_value` and `significant` of each cell's mean change."""
    found = mean_interval(change, settings.confidence, scale)
    if "alpha" in found.coords:
        # Dose 0 is the baseline itself, so no jump can be hiding there.
        found = found.where((found.alpha != 0) | (change != 0).any("prompt"), 0)
    p_value = corrected_p(change, settings)
    excludes_zero = (found.low > 0) | (found.high < 0)
    significant = (p_value <= 1 - settings.confidence + 1e-12) & excludes_zero
    return found.assign(p_value=p_value, significant=significant)
