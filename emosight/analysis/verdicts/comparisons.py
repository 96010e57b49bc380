"""The open questions that compare sweeps: calibrated doses, independent axes, and architectures."""

from collections.abc import Iterator

import xarray as xr

from emosight.analysis.intervals import interval_of
from emosight.analysis.steering.comparisons import (
    asked,
    child_sweeps,
    cross_effects,
    matched_doses,
    window_centres,
)
from emosight.analysis.steering.profiles import RULES, Profile, profiles
from emosight.analysis.steering.resampling import FEWEST_PROMPTS, draw_interval, resampled_means
from emosight.analysis.verdicts.claim import TOO_FEW_PROMPTS, Claim
from emosight.analysis.verdicts.verdict import Outcome, Verdict
from emosight.analysis.verdicts.wording import Sides, bounds, figure, number
from emosight.core.folder import StudyFolder

NEGLIGIBLE_GAIN = 0.1
"""As a share of the effect at the best earlier layer."""
SMALL_CROSS_EFFECT = 0.25
"""As a share of the scorer's own-axis effect."""
SAME_DEPTH = 0.2
"""As a share of depth."""

_CROSS = Sides("up", "down", ".0%")
_CALIBRATED = Claim("calibrated", "A fixed raw dose understates what steering does in late layers")
_INDEPENDENT = Claim("independence", "The axes steer independently")
_ARCHITECTURES = Claim("architectures", "Steering works at the same relative depth in every model")


def comparisons(folder: StudyFolder) -> Iterator[Verdict]:
    if asked(folder, "calibrated"):
        yield _calibrated(profiles(folder.get("scored")), profiles(child_sweeps(folder).get("raw")))
    if asked(folder, "independence"):
        yield independent(profiles(folder.get("scored")), folder.get("controls"))
    if asked(folder, "architectures"):
        yield _architectures({name: profiles(scored)[0] for name, scored in child_sweeps(folder).items()})


def _calibrated(relative: list[Profile], raw: list[Profile]) -> Verdict:
    if not (relative and raw):
        return _CALIBRATED.unmeasured("This needs a relative sweep, and a raw one in the subfolder raw.")
    sweeps, doses = {"relative": relative[0], "raw": raw[0]}, matched_doses(relative[0], raw[0])

    def side_by_side(name: str) -> xr.DataArray:
        parts = [getattr(sweep, name).sel(alpha=doses[unit]) for unit, sweep in sweeps.items()]
        joined = xr.concat([part.reset_coords(drop=True) for part in parts], "unit", join="inner")
        return joined.assign_coords(unit=list(sweeps))

    odd, late = side_by_side("odd"), relative[0].late
    if odd.sizes["prompt"] < FEWEST_PROMPTS:
        return _CALIBRATED.unmeasured(TOO_FEW_PROMPTS)
    earlier, later = side_by_side("working").all("unit") & ~late, side_by_side("usable").all("unit") & late
    if not (earlier.any() and later.any()):
        return _CALIBRATED.unmeasured(
            "Both sweeps need a coherent late layer, and an earlier one that works."
        )
    layer = int(odd.mean(["unit", "prompt"]).where(earlier).idxmax())
    draws = resampled_means(odd, RULES)
    kept = draws.isel(layer=later).mean("layer") / draws.sel(layer=layer).clip(min=1e-9)
    gain = draw_interval(
        kept.sel(unit="relative") - kept.sel(unit="raw"), odd.sizes["prompt"], RULES.confidence
    )
    shares = " and ".join(f"{number(kept.sel(unit=u)[0], '.0%')} at {u} dose {doses[u]:g}" for u in sweeps)
    outcome: Outcome = "supported" if gain.low > 0 else "inconclusive"
    if gain.high < NEGLIGIBLE_GAIN:
        outcome = "contradicted"
    return _CALIBRATED.judged(
        outcome,
        gain,
        f"Of layer {layer}'s effect, late layers keep {shares}.",
        f"Scaling the dose with the residual norm changes that share by {figure(gain, '+.0%')}.",
    )


def independent(axes: list[Profile], controls: xr.Dataset | None) -> Verdict:
    if len(axes) < 2:
        return _INDEPENDENT.unmeasured("This needs two steered directions, and a scorer for each.")
    cross = cross_effects(axes, controls)
    if not cross.works.all():
        idle = " and ".join(cross.steered.data[~cross.works.data])
        return _INDEPENDENT.unmeasured(
            f"Steering {idle} has no significant, coherent effect on its own scorer on {cross.prompts} "
            "held-out prompts, so there is nothing to compare a cross effect with."
        )
    pairs = cross.stack(pair=("steered", "scored"))
    pairs = pairs.isel(pair=pairs.steered != pairs.scored)
    share = interval_of(pairs, "share")
    found = interval_of(pairs, "net") if "net" in cross else share
    sentences = [
        f"Raising {steered} moves the {scored} score {_CROSS.figure(*bounds(share.isel(pair=i)))}, as a share of "
        f"{scored} steering's own effect"
        + (
            f", or {_CROSS.figure(*bounds(found.isel(pair=i)))} net of the scorer's own mixing of the axes."
            if "net" in cross
            else "."
        )
        for i, (steered, scored) in enumerate(pairs.pair.data)
    ]
    outcome: Outcome = "inconclusive"
    if "net" not in cross:
        sentences.append("How far the scorers themselves mix the axes was not measured.")
    elif ((found.low > -SMALL_CROSS_EFFECT) & (found.high < SMALL_CROSS_EFFECT)).all():
        outcome = "supported"
    elif (_large(found) & _large(share)).any():
        outcome = "contradicted"
    if "net" in cross:
        sentences.append(f"Within ±{SMALL_CROSS_EFFECT:.0%} counts as independent.")
    return _INDEPENDENT.judged(outcome, found.isel(pair=abs(found.estimate).argmax("pair")), *sentences)


def _large(share: xr.Dataset) -> xr.DataArray:
    return (share.low > SMALL_CROSS_EFFECT) | (share.high < -SMALL_CROSS_EFFECT)


def _architectures(models: dict[str, Profile]) -> Verdict:
    working = {name: m for name, m in models.items() if m.working.sel(alpha=m.best_dose).any()}
    idle = ", ".join(name for name in models if name not in working)
    note = f"Steering has no significant, coherent effect in {idle}." if idle else ""
    if len(working) < 2:
        return _ARCHITECTURES.unmeasured(f"This needs two models in which steering works. {note}".strip())
    draws = window_centres(working)
    other = draws.rename(model="other")
    prompts, pairs = min(m.prompts for m in working.values()), len(working) * (len(working) - 1) / 2
    confidence = 1 - (1 - RULES.confidence) / pairs
    spread = xr.Dataset(
        {
            "estimate": (draws.centre - other.centre).isel(draw=0),
            "low": draw_interval(draws.earliest - other.latest, prompts, confidence).low,
            "high": draw_interval(draws.latest - other.earliest, prompts, confidence).high,
        }
    )
    spread = spread.where(draws.model != other.other).max().clip(min=0)
    outcome: Outcome = "inconclusive"
    if spread.low > SAME_DEPTH:
        outcome = "contradicted"
    elif spread.high < SAME_DEPTH and not idle:
        outcome = "supported"
    centres = ", ".join(f"{float(draws.centre.sel(model=name)[0]):.0%} in {name}" for name in working)
    return _ARCHITECTURES.judged(
        outcome,
        spread,
        f"The models' windows lie up to {figure(spread, '.0%')} of depth apart, and under {SAME_DEPTH:.0%} counts",
        f"as the same depth. Their middles are at {centres}.",
        note,
    )
