"""How much affect suppression removed from the texts of each sign's prompts, and at what cost."""

import numpy as np
import xarray as xr

from emosight.analysis.intervals import named
from emosight.analysis.steering import changes
from emosight.analysis.steering.profiles import RULES
from emosight.analysis.steering.resampling import draw_interval, mean_interval, resampled_means


def of_sign(scored: xr.Dataset, sign: int) -> xr.Dataset:
    return scored.isel(prompt=scored.prompt_sign.values == sign)


def removal(scored: xr.Dataset) -> xr.DataArray:
    """Each text's move away from its prompt's sign. An incoherent text counts as no move."""
    return -changes.change(changes.checked(scored)) * scored.prompt_sign


def suppression_effects(scored: xr.Dataset) -> xr.Dataset:
    """Each figure has a `_low` and a `_high`, over prompts or over the ordinary sentences."""
    signs = np.unique(scored.prompt_sign)
    by_sign = xr.concat([_effects(of_sign(scored, sign), sign) for sign in signs], "sign")
    rise = (
        scored.baseline_ordinary_log_probability - scored.ordinary_log_probability
    ) / scored.ordinary_tokens
    return by_sign.assign_coords(sign=signs).assign(
        _ratio(rise.rename(sentence="prompt"), "model_perplexity_ratio")
    )


def _effects(scored: xr.Dataset, sign: int) -> xr.Dataset:
    data = changes.checked(scored)
    removed, affect = removal(scored), sign * data.baseline_score
    before = mean_interval(affect, RULES.confidence, changes.score_scale(data))
    shares = resampled_means(removed, RULES) / resampled_means(affect, RULES)
    # A share of nothing means nothing.
    share = draw_interval(shares.fillna(0), data.sizes["prompt"], RULES.confidence).where(before.low > 0)
    # An empty text has no perplexity. Its loss shows in the coherence.
    rise = np.log(scored.perplexity / scored.baseline_perplexity).fillna(0)
    return xr.Dataset(
        {
            **named(before, "affect"),
            **named(mean_interval(removed, RULES.confidence, changes.change_scale(data)), "removed"),
            **named(share, "share"),
            **_ratio(rise, "text_perplexity_ratio"),
            "coherence": changes.coherence(data),
        }
    )


def _ratio(log_ratios: xr.DataArray, name: str) -> xr.Dataset:
    return named(mean_interval(log_ratios, RULES.confidence).map(np.exp), name)
