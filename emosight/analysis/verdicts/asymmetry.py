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

NEGLIGIBLE_GAP = 0.4
"""Between the signs' effects, as a share of the peak odd part."""
NEGLIGIBLE_SHARE = 0.05
"""Of the top dose, or of the depth."""
FEWEST_DOSES, FEWEST_LAYERS = 3, 5

_STRENGTH = Sides("stronger", "weaker")
_TIMING = Sides("earlier", "later", ".0%")
_WIDTH = Sides("narrower", "wider", ".0%")
_CEILING = "That could come from the scorer's ceiling, which leaves one sign less room."
_NO_CEILING = "The scorer's ceiling does not explain that."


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


def _gap(profile: Profile, even: xr.DataArray) -> xr.Dataset:
    """How much farther positive steering moves the score up than negative steering moves it down."""
    return 2 * profile.interval(even)


def _against_controls(profile: Profile, contest: Contest | None) -> tuple[int, str]:
    """The side on which the even part stands out from the controls' (0 if on neither), and the evidence."""
    if contest is None or contest.shortfall:
        return 0, contest.shortfall if contest else NO_CONTROLS
    even = _even(profile.log_odds(contest.arms))
    net = even - contest.rivals(even).mean("arm")
    side = _side(profile.interval(contest.own(net)))
    wins = side != 0 and contest.wins(side * net, 2 * profile.scores.sizes["layer"])
    rivals = f"from {contest.count} control directions"
    if wins:
        return side, f"Nor does the push alone: the difference stands out {rivals}."
    return 0, f"But any push might: the difference does not stand out {rivals}."


def _strength(claim: Claim, profile: Profile, contest: Contest | None) -> Verdict:
    gaps = _gap(profile, _even(profile.scores))
    place = largest(abs(gaps.estimate), profile.usable)
    widest = gaps.sel(place)
    in_sweep = f"The signs differ most at {profile.place(**place)}. There, {_stronger(widest)}."
    margin = NEGLIGIBLE_GAP * float(profile.cells.estimate.where(profile.usable).max())
    side, against = _against_controls(profile, contest)
    if not side and (((gaps.low > -margin) & (gaps.high < margin)) | ~profile.usable).all():
        return claim.judged("contradicted", widest, in_sweep, f"Nowhere can they differ by {margin:.2f}.")
    if contest is None or contest.shortfall:
        return claim.judged("inconclusive", widest, in_sweep, against)
    found = [_gap(profile, contest.own(_even(scale))) for scale in profile.scales(contest.arms)]
    sides = {_side(gap) for gap in found}
    evidence = (
        f"At {profile.place(**contest.place)}, {_stronger(found[0])}, on {contest.prompts} held-out prompts."
    )
    if not _side(found[0]):
        return claim.judged("inconclusive", found[0], evidence, "They could be equally strong.")
    if len(sides) > 1:
        return claim.judged("inconclusive", found[0], evidence, _CEILING)
    if side and sides != {side}:
        return claim.judged(
            "inconclusive", found[0], evidence, "Control directions differ that way even more."
        )
    return claim.judged("supported" if side else "inconclusive", found[0], evidence, _NO_CEILING, against)


def _side(interval: xr.Dataset) -> int:
    return int(interval.low > 0) - int(interval.high < 0)


def _stronger(gap: xr.Dataset) -> str:
    return f"positive steering is {_STRENGTH.figure(*bounds(gap))} than negative"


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
    for sign, word in ((1, "Positive"), (-1, "Negative")):
        if not profile.has_window.sel(alpha=profile.best_dose, sign=sign):
            dose = f"{profile.unit} dose {profile.best_dose:g}"
            return claim.unmeasured(f"{word} steering has no significant effect at {dose}, and so no window.")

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
    evidence = sentence.format(sides.figure(*bounds(found[0])))
    if all(gap.high < NEGLIGIBLE_SHARE for gap in found):
        return claim.judged(
            "contradicted", found[0], evidence, "Allowing for the scorer's ceiling changes nothing."
        )
    if all(gap.low > 0 for gap in found):
        side, against = _against_controls(profile, contest)
        return claim.judged("supported" if side else "inconclusive", found[0], evidence, _NO_CEILING, against)
    why = _CEILING if found[0].low > 0 else "The signs could be alike."
    if found[0].high < NEGLIGIBLE_SHARE:
        why = (
            "But the scorer's ceiling, which leaves one sign less room, could be hiding the true difference."
        )
    return claim.judged("inconclusive", found[0], evidence, why)
