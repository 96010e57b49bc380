"""How steering moved the probability of the matching answer, over questions."""

import xarray as xr
from scipy.special import expit

from emosight.analysis.intervals import named
from emosight.analysis.steering import changes
from emosight.analysis.steering.effects import tested
from emosight.analysis.steering.profiles import RULES
from emosight.analysis.steering.resampling import SHARE, Scale, mean_interval


def behaviour_effects(asked: xr.Dataset) -> xr.Dataset:
    """From log-probabilities over (item, order, answer). Both orders are averaged before anything else."""
    steered, baseline = _matching(asked.log_probability), _matching(asked.baseline_log_probability)
    probability, unsteered = steered.mean("order"), baseline.mean("order")
    change = (probability - unsteered).rename(item="prompt")
    controls = (_matching(asked.control_log_probability).mean("order") - unsteered).mean("item")
    first = (baseline.sel(order="matching first") + 1 - baseline.sel(order="other first")) / 2
    return xr.Dataset(
        {
            "probability": probability,
            "baseline_probability": unsteered,
            **named(mean_interval(unsteered.rename(item="prompt"), RULES.confidence, SHARE), "baseline"),
            **tested(change, RULES, Scale(low=-1, high=1)).rename(estimate="effect"),
            **named(tested(changes.odd_part(change), RULES, Scale(low=-0.5, high=0.5)), "odd"),
            "control_effect": controls,
            "control_odd": changes.odd_part(controls),
            "answered": _answered(asked.log_probability),
            "baseline_answered": _answered(asked.baseline_log_probability),
            "first_listed": first.mean("item").variable,
        }
    ).drop_vars("order", errors="ignore")


def _matching(log_probability: xr.DataArray) -> xr.DataArray:
    """The matching answer's share of the two answers' probability."""
    matching, other = (log_probability.sel(answer=name, drop=True) for name in ("matching", "other"))
    return expit((matching - other).drop_vars(["question", "matching", "other"]))


def _answered(log_probability: xr.DataArray) -> xr.DataArray:
    """The probability of giving either answer. Where steering collapses it, the shares mean little."""
    return xr.ufuncs.exp(log_probability).sum("answer").mean(["item", "order"])
