"""Whether the two signs differ: in strength, in how soon they saturate, and in the width of their windows.

Any such difference is in the even part. A bounded score can make one, and so can a model that any push
moves. So each must hold on every scale, and the even part must stand out from the controls'.
"""

from collections.abc import Callable, Mapping

import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import largest
from emosight.analysis.steering.contest import Contest
from emosight.analysis.steering.profiles import RULES, Profile
from emosight.analysis.steering.resampling import FEWEST_PROMPTS, draw_interval, resampled_means
from emosight.analysis.steering.windows import outline
from emosight.analysis.verdicts.claim import NO_CONTROLS, TOO_FEW_PROMPTS, Claim
from emosight.analysis.verdicts.verdict import Verdict
from emosight.analysis.verdicts.wording import Sides, bounds

NEGLIGIBLE_EVEN = 0.2
"""As a share of the peak odd part."""
NEGLIGIBLE_SHARE = 0.05
"""Of the top dose, or of the depth."""
FEWEST_DOSES, FEWEST_LAYERS = 3, 5

_SHIFT = Sides("up", "down")
_TIMING = Sides("earlier", "later", ".0%")
_WIDTH = Sides("narrower", "wider", ".0%")


def sign_claims(profile: Profile, contests: Mapping[str, Contest]) -> list[Verdict]:
    name = profile.direction
    claims = {
        _strength: Claim(f"{name}_asymmetric", f"One sign of {name} steering is stronger than the other"),
        _saturation: Claim(f"{name}_saturates_sooner", f"Negative {name} steering saturates sooner"),
        _width: Claim(f"{name}_window_narrower", f"The positive {name} window is narrower than the negative"),
    }
    if profile.prompts < FEWEST_PROMPTS:
        return [claim.unmeasured(TOO_FEW_PROMPTS) for claim in claims.values()]
    if not changes.two_sided(profile.scores) or not profile.working.any():
        why = "This needs both signs, and a coherent cell where steering has a significant effect."
        return [claim.unmeasured(why) for claim in claims.values()]
    contest = contests.get("uneven", contests.get("peak"))
    return [judge(claim, profile, contest) for judge, claim in claims.items()]


def _even(scores: xr.Dataset) -> xr.DataArray:
    return changes.even_part(changes.change(changes.paired_signs(scores)))


def _against_controls(profile: Profile, contest: Contest | None) -> tuple[int, str]:
    """The side on which the even part stands out from the controls' (0 if on neither), and the evidence."""
    if contest is None or contest.shortfall:
        return 0, contest.shortfall if contest else NO_CONTROLS
    even = _even(profile.log_odds(contest.arms))
    net = even - contest.rivals(even).mean("arm")
    own = profile.interval(contest.own(net))
    side = int(own.low > 0) - int(own.high < 0)
    wins = side != 0 and contest.wins(side * net, 2 * profile.scores.sizes["layer"])
    return side * wins, (
        f"At {profile.place(**contest.place)}, the shift that both signs share "
        f"{'stands' if wins else 'does not stand'} out from {contest.count} control directions: in log-odds "
        f"it lies {_SHIFT.figure(*bounds(own))} from their mean."
    )


def _strength(claim: Claim, profile: Profile, contest: Contest | None) -> Verdict:
    cells = profile.interval(_even(profile.scores))
    place = largest(abs(cells.estimate), profile.usable)
    worst = cells.sel(place)
    in_sweep = f"Where the signs differ most, at {profile.place(**place)}, {_shared_shift(worst)}."
    margin = NEGLIGIBLE_EVEN * float(profile.cells.estimate.where(profile.usable).max())
    side, against = _against_controls(profile, contest)
    if not side and (((cells.low > -margin) & (cells.high < margin)) | ~profile.usable).all():
        return claim.judged(
            "contradicted", worst, in_sweep, f"Every coherent cell's interval is within ±{margin:.2f}."
        )
    if contest is None or contest.shortfall:
        return claim.judged("inconclusive", worst, in_sweep, against)
    found = [profile.interval(contest.own(_even(scale))) for scale in profile.scales(contest.arms)]
    holds = all(min(side * even.low, side * even.high) > 0 for even in found)
    return claim.judged(
        "supported" if holds else "inconclusive",
        found[0],
        f"On {contest.prompts} held-out prompts, {_shared_shift(found[0])}.",
        _corrected(found, _SHIFT),
        against,
    )


def _shared_shift(even: xr.Dataset) -> str:
    stronger = "positive" if even.estimate > 0 else "negative"
    reading = (
        f", as they would if {stronger} steering were the stronger" if abs(even.estimate) >= 0.005 else ""
    )
    return f"the two signs share a shift in score of {_SHIFT.figure(*bounds(even))}{reading}"


def _saturation(claim: Claim, profile: Profile, contest: Contest | None) -> Verdict:
    unbroken = profile.usable.cumprod("alpha") == 1
    enough = unbroken & (unbroken.sum("alpha") >= FEWEST_DOSES)
    if not enough.any():
        return claim.unmeasured(f"This needs {FEWEST_DOSES} doses that are coherent for both signs.")
    layer = largest(profile.cells.estimate, enough)["layer"]
    doses = {"layer": layer, "alpha": profile.scores.alpha[unbroken.sel(layer=layer)].to_numpy()}
    scores = changes.paired_signs(profile.scores.sel(doses))
    top = (changes.change(scores) * scores.sign).isel(alpha=-1)
    if (profile.interval(top).low <= 0).any():
        return claim.unmeasured(f"At layer {layer} one sign has no clear effect that could saturate.")

    def lead(scores: xr.Dataset) -> xr.Dataset:
        curve = resampled_means(changes.change(scores) * scores.sign, RULES)
        curve = curve.reindex(alpha=[0, *curve.alpha.data], fill_value=0)
        # The area under a curve that ends at 1 is the share of the top dose by which its gains come early.
        area = curve.integrate("alpha") / curve.isel(alpha=-1).clip(min=1e-9) / float(top.alpha)
        return draw_interval(area.sel(sign=-1) - area.sel(sign=1), profile.prompts, RULES.confidence)

    sentence = (
        "Negative steering takes effect {} than positive, "
        f"as a share of the top dose ({float(top.alpha):g}), at layer {layer}."
    )
    return _on_every_scale(claim, profile, contest, scores, lead, sentence, _TIMING)


def _width(claim: Claim, profile: Profile, contest: Contest | None) -> Verdict:
    usable = profile.usable.sel(alpha=profile.best_dose)
    if usable.sum() < FEWEST_LAYERS:
        return claim.unmeasured(f"This needs {FEWEST_LAYERS} layers that are coherent for both signs.")
    scores = changes.paired_signs(profile.scores.sel(alpha=profile.best_dose))
    if not ((profile.interval(changes.change(scores) * scores.sign).low > 0) & usable).any("layer").all():
        return claim.unmeasured("One sign has no clear effect, and so no window.")

    def gap(scores: xr.Dataset) -> xr.Dataset:
        draws = outline(changes.change(scores) * scores.sign, usable, profile.last, RULES)
        least, most = draws.end - draws.start, draws.latest - draws.earliest

        def between(negative: xr.DataArray, positive: xr.DataArray) -> xr.Dataset:
            wider = (negative.sel(sign=-1) - positive.sel(sign=1)) / profile.last
            return draw_interval(wider, profile.prompts, RULES.confidence)

        return between(least, least).assign(low=between(least, most).low, high=between(most, least).high)

    sentence = (
        "The positive window is {} than the negative, "
        f"as a share of the model's depth, at {profile.unit} dose {profile.best_dose:g}."
    )
    return _on_every_scale(claim, profile, contest, scores, gap, sentence, _WIDTH)


def _on_every_scale(
    claim: Claim,
    profile: Profile,
    contest: Contest | None,
    scores: xr.Dataset,
    difference: Callable[[xr.Dataset], xr.Dataset],
    sentence: str,
    sides: Sides,
) -> Verdict:
    found = [difference(scale) for scale in profile.scales(scores)]
    evidence = f"{sentence.format(sides.figure(*bounds(found[0])))} {_corrected(found, sides)}"
    if all(gap.high < NEGLIGIBLE_SHARE for gap in found):
        return claim.judged("contradicted", found[0], evidence)
    if not all(gap.low > 0 for gap in found):
        return claim.judged("inconclusive", found[0], evidence)
    side, against = _against_controls(profile, contest)
    return claim.judged("supported" if side else "inconclusive", found[0], evidence, against)


def _corrected(found: list[xr.Dataset], sides: Sides) -> str:
    odds, equal = (sides.span(float(scale.low), float(scale.high)) for scale in found[1:])
    return (
        f"Allowing for the scorer's ceiling, the interval is {odds} in log-odds, "
        f"and {equal} with scores capped equally far either side of the baseline."
    )
