"""Whether suppressing a direction removes affect, and whether steering it moves answers."""

from collections.abc import Iterator

import xarray as xr

from emosight.analysis.intervals import interval_of
from emosight.analysis.steering import changes
from emosight.analysis.steering.contest import FEWEST_CONTROLS, Contest, outranks
from emosight.analysis.steering.profiles import primary_scorer
from emosight.analysis.steering.resampling import FEWEST_PROMPTS
from emosight.analysis.steering.suppression import of_sign, removal
from emosight.analysis.verdicts.claim import TOO_FEW_PROMPTS, Claim
from emosight.analysis.verdicts.steering import NEGLIGIBLE
from emosight.analysis.verdicts.verdict import Verdict
from emosight.analysis.verdicts.wording import figure
from emosight.core.folder import StudyFolder

NEGLIGIBLE_SHIFT = 0.01
"""A change in an answer's probability of less than this is none."""
STILL_ANSWERS = 0.5
"""The share of its unsteered probability of giving either answer that the model must keep."""


def suppression(folder: StudyFolder) -> Iterator[Verdict]:
    """Only the widest range is judged: it is fixed beforehand, and the controls ran there."""
    if (found := folder.get("suppression")) is None:
        return
    widest = found.isel(arm=found.widest.values).sel(scorer=primary_scorer(found, found.direction.item()))
    for sign in widest.sign.values:
        yield _removes(of_sign(widest, sign).sel(sign=sign))


def _removes(found: xr.Dataset) -> Verdict:
    name, side = found.direction.item(), "positive" if found.sign > 0 else "negative"
    claim = Claim(f"suppresses_{side}", f"Suppressing {name} removes affect from replies to {side} prompts")
    contest, own = Contest(found, {}), found.isel(arm=0)
    if contest.prompts < FEWEST_PROMPTS:
        return claim.unmeasured(TOO_FEW_PROMPTS)
    removed, moves = interval_of(own, "removed"), removal(found)
    cost = figure(interval_of(own, "model_perplexity_ratio"), ".2f")
    evidence = (
        f"Over layers {own.layers.item()}, it removes {figure(removed)} of an unsuppressed {float(own.affect):+.2f}, "
        f"on {contest.prompts} prompts. Perplexity on ordinary text is multiplied by {cost}."
    )
    if own.affect_low <= 0:
        return claim.judged(
            "inconclusive", removed, evidence, f"The unsuppressed replies are not clearly {side}."
        )
    if not changes.coherent_enough(own.coherence):
        return claim.judged(
            "inconclusive", removed, evidence, f"Only {float(own.coherence):.0%} are coherent."
        )
    if removed.high < NEGLIGIBLE:
        return claim.judged("contradicted", removed, evidence, f"The interval lies below {NEGLIGIBLE}.")
    if contest.shortfall:
        return claim.judged("inconclusive", removed, evidence, contest.shortfall)
    return claim.judged(
        "supported" if removed.low > 0 and contest.wins(moves, 1) else "inconclusive",
        removed,
        evidence,
        f"It removes more than {contest.beaten(moves)} of {contest.count} control directions.",
    )


def behaviour(folder: StudyFolder) -> Iterator[Verdict]:
    if (found := folder.get("behaviour")) is not None:
        for name in found.direction.values:
            yield _moves(found.sel(direction=name))


def _moves(found: xr.Dataset) -> Verdict:
    """At the largest dose. Each random direction gets to pick its best layer, as the real one does."""
    name, count = found.direction.item(), found.sizes["control"]
    claim = Claim(f"{name}_moves_answers", f"Steering {name} moves the probability of the matching answer")
    if found.sizes["item"] < FEWEST_PROMPTS:
        return claim.unmeasured(f"A verdict needs at least {FEWEST_PROMPTS} questions.")
    largest = found.isel(alpha=-1)
    best = largest.sel(layer=abs(largest.odd).idxmax("layer"))
    odd = interval_of(best, "odd")
    evidence = (
        f"At layer {best.layer.item():g} and dose {best.alpha.item():g}, it moves "
        f"{figure(odd, '+.3f')} in the steered direction, over {found.sizes['item']} questions, "
        f"from an unsteered {float(found.baseline):.2f}. "
        f"Unsteered, the answer listed first gets {float(found.first_listed):.2f}."
    )
    if (best.answered < STILL_ANSWERS * found.baseline_answered).any():
        return claim.judged(
            "inconclusive", odd, evidence, "But the steered model has largely stopped answering."
        )
    if max(abs(found.odd_low).max(), abs(found.odd_high).max()) < NEGLIGIBLE_SHIFT:
        return claim.judged("contradicted", odd, evidence, f"No cell's interval reaches ±{NEGLIGIBLE_SHIFT}.")
    if count < FEWEST_CONTROLS:
        why = f"A verdict needs {FEWEST_CONTROLS} random directions, and {count} were run."
        return claim.judged("inconclusive", odd, evidence, why)
    beaten = int((abs(found.control_odd).max("layer") < abs(odd.estimate)).sum())
    return claim.judged(
        "supported" if outranks(beaten, count) and best.odd_significant else "inconclusive",
        odd,
        evidence,
        f"That is more than for {beaten} of {count} random directions.",
    )
