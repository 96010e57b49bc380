"""Whether a direction drives what the model writes, and whether that reverses in late layers."""

import math
from collections.abc import Iterator
from dataclasses import replace

import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import Place, largest
from emosight.analysis.steering.contest import Contest, contests
from emosight.analysis.steering.profiles import RULES, Profile, measuring, profiles
from emosight.analysis.steering.resampling import FEWEST_PROMPTS
from emosight.analysis.verdicts.asymmetry import sign_claims
from emosight.analysis.verdicts.claim import NO_CONTROLS, TOO_FEW_PROMPTS, Claim
from emosight.analysis.verdicts.verdict import Verdict
from emosight.analysis.verdicts.wording import Sides, figure, number
from emosight.core.folder import StudyFolder

NEGLIGIBLE = 0.1
"""An odd part below this, on the score's scale from -1 to 1, is no effect."""
NEGLIGIBLE_INVERSION = 0.25
"""As a share of the peak odd part."""

_MOVES = Sides("up", "down")
_REFERENCES = {
    "resampled": "directions from resampled stimuli",
    "prompting": "asking in the prompt",
    "noise floor": "a negligible dose",
}


def steering(folder: StudyFolder) -> Iterator[Verdict]:
    """Judge a sweep's directions, and the first one's shape. Repeats without controls get no verdicts."""
    controls = folder.get("controls")
    above = {profile.direction for profile in profiles(folder.parent.get("scored"))} if folder.parent else ()
    for position, profile in enumerate(profiles(folder.get("scored"))):
        if controls is None and profile.direction in above:
            continue
        tests = contests(profile, controls)
        yield _steers(profile, tests.get("peak"))
        if position == 0:
            shapes = [*sign_claims(profile, tests), _inverts_late(profile, tests.get("late"))]
            if not _drives(profile, tests.get("peak")):
                shapes = [_unfounded(shape) if shape.verdict == "supported" else shape for shape in shapes]
            # The main sweep answers for every claim; a further one only for those that it can measure.
            yield from (shape for shape in shapes if not (folder.parent and math.isnan(shape.estimate)))


def _drives(profile: Profile, peak: Contest | None) -> bool:
    if peak is None or peak.shortfall:
        return False
    odd = changes.odd_part(changes.change(peak.arms))
    return bool(profile.odd_interval(peak.own(odd)).low > 0) and peak.wins(odd, profile.scores.sizes["layer"])


def _unfounded(shape: Verdict) -> Verdict:
    why = "But the direction itself does not stand out from its controls."
    return replace(shape, verdict="inconclusive", evidence=f"{shape.evidence} {why}")


def _steers(profile: Profile, contest: Contest | None) -> Verdict:
    name = profile.direction
    measured = "sentiment" if name == "valence" else f"the {name} score"
    moved = measured if measuring(profile.by_scorer, name) else f"the score of {profile.scorer}"
    claim = Claim(
        f"{name}_steers", f"Steering {name} moves {moved}, monotonically, and the text stays coherent"
    )
    if profile.prompts < FEWEST_PROMPTS:
        return claim.unmeasured(TOO_FEW_PROMPTS)
    if not profile.usable.any():
        return claim.unmeasured(f"No cell is {changes.COHERENT:.0%} coherent: try smaller doses.")
    place = largest(profile.cells.estimate, profile.usable)
    best = profile.cells.sel(place)
    in_sweep = f"At best, {_follows(profile, best, place)}."
    if profile.cells.high.where(profile.usable).max() < NEGLIGIBLE:
        return claim.judged(
            "contradicted", best, in_sweep, f"No coherent cell's interval reaches {NEGLIGIBLE}."
        )
    if contest is None or contest.shortfall:
        return claim.judged("inconclusive", best, in_sweep, contest.shortfall if contest else NO_CONTROLS)

    odd = changes.odd_part(changes.change(contest.arms))
    own = profile.odd_interval(contest.own(odd))
    coherent = float(changes.coherence(profile.scores.sel(contest.place)).min())
    evidence = (
        f"On {contest.prompts} held-out prompts, {_follows(profile, own, contest.place)}. That beats "
        f"{contest.beaten(odd)} of {contest.count} control directions{_references(contest, odd)}, and "
        f"{'all' if coherent == 1 else f'at least {coherent:.0%}'} of the texts are coherent."
    )
    if reversal := _reversal(profile, contest.place["layer"]):
        return claim.judged("contradicted", own, evidence, reversal)
    if not _drives(profile, contest):
        why = (
            "But given how widely they spread, a meaningless direction might do as much at its best layer."
            if own.low > 0
            else "The interval reaches 0."
        )
        return claim.judged("inconclusive", own, evidence, why)
    moves = changes.change(profile.scores.sel(contest.place)).mean("prompt") * profile.scores.sign
    if (moves <= 0).any():
        return claim.judged("inconclusive", own, evidence, "Only one sign moves the score its own way.")
    return claim.judged("supported", own, evidence, "No higher dose does significantly less there.")


def _follows(profile: Profile, odd: xr.Dataset, place: Place) -> str:
    """An odd part, in words."""
    mean = ", averaged over both signs" if changes.two_sided(profile.scores) else ""
    return f"the score moves {figure(odd)} in the steered direction at {profile.place(**place)}{mean}"


def _references(contest: Contest, odd: xr.DataArray) -> str:
    means = odd.mean("prompt")
    found = [
        f"{number(means.where(means.kind == kind).mean())} by {wording}"
        for kind, wording in _REFERENCES.items()
        if kind in means.kind
    ]
    return f" (compare {', '.join(found)})" if found else ""


def _reversal(profile: Profile, layer: int) -> str:
    """Names a step between neighbouring coherent doses that goes significantly the wrong way, if any does."""
    scores = profile.scores.sel(layer=layer).isel(alpha=profile.usable.sel(layer=layer))
    moved = ((scores.score - scores.baseline_score) * scores.sign).where(scores.coherent)
    steps = changes.by_prompt((moved - moved.shift(alpha=1, fill_value=0)).fillna(0))
    found = profile.interval(steps, 1 - (1 - RULES.confidence) * profile.prompts / steps.size)
    worst = found.isel(found.high.argmin(...))
    if worst.high >= 0:
        return ""
    dose = float(worst.alpha * worst.sign)
    return f"But the step to dose {number(dose, '+g')} goes the wrong way, by {-float(worst.estimate):.2f}."


def _inverts_late(profile: Profile, contest: Contest | None) -> Verdict:
    name = profile.direction
    claim = Claim(f"{name}_inverts_late", f"Positive {name} steering inverts in late layers")
    late = profile.usable & profile.late
    if profile.prompts < FEWEST_PROMPTS:
        return claim.unmeasured(TOO_FEW_PROMPTS)
    if not changes.two_sided(profile.scores) or not late.any():
        return claim.unmeasured("This needs both signs, coherent in the last third of the layers.")
    if not (profile.working & ~profile.late).any():
        return claim.unmeasured("Steering has no significant effect in earlier layers that could invert.")
    place = largest(-profile.cells.estimate, late)
    lowest = profile.cells.sel(place)
    in_sweep = f"At its lowest in the last third of the layers, {_follows(profile, lowest, place)}."
    margin = NEGLIGIBLE_INVERSION * float(profile.cells.estimate.where(profile.usable).max())
    if not (profile.cells.significant & (profile.cells.estimate < 0) & late).any():
        measured = late.any("alpha").isel(layer=profile.late).all()
        if measured and profile.cells.low.where(late).min() > -margin:
            why = f"An inversion would be negative, and no late interval reaches {number(-margin)}."
            return claim.judged("contradicted", lowest, in_sweep, why)
        why = "An inversion would be significantly negative, and no late cell is."
        return claim.judged("inconclusive", lowest, in_sweep, why)
    if contest is None or contest.shortfall:
        return claim.judged("inconclusive", lowest, in_sweep, contest.shortfall if contest else NO_CONTROLS)

    moved = changes.change(contest.arms)
    odd = changes.odd_part(moved)
    own, positive = profile.odd_interval(contest.own(odd)), float(contest.own(moved).sel(sign=1).mean())
    holds = own.high < 0 and positive < 0 and contest.wins(-odd, int(profile.late.sum()))
    return claim.judged(
        "supported" if holds else "inconclusive",
        own,
        f"On {contest.prompts} held-out prompts, {_follows(profile, own, contest.place)}.",
        f"That is below {contest.beaten(-odd)} of {contest.count} control directions.",
        f"Positive steering by itself moves the score {_MOVES.word(positive)}.",
    )
