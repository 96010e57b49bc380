"""Whether the atlas tells emotions apart, follows word ratings, and steers where the mean difference does."""

from collections.abc import Iterator

import xarray as xr

from emosight.analysis.atlas.profile import compared
from emosight.analysis.intervals import interval_of
from emosight.analysis.steering import changes
from emosight.analysis.steering.profiles import RULES
from emosight.analysis.steering.resampling import FEWEST_PROMPTS
from emosight.analysis.verdicts.claim import TOO_FEW_PROMPTS, Claim
from emosight.analysis.verdicts.verdict import Outcome, Verdict
from emosight.analysis.verdicts.wording import figure
from emosight.core.folder import StudyFolder

WEAK = 0.3
"""A correlation with ratings of less than this, either way, is no match."""
ALIKE = 0.5
"""Two layer profiles are alike if they correlate above this."""
FEWEST_LAYERS = 5


def atlas(folder: StudyFolder) -> Iterator[Verdict]:
    if (found := folder.get("atlas")) is not None:
        shown = found.sel(layer=found.attrs["shown_layer"])
        yield _identifies(shown)
        for number, scale in enumerate(("valence", "arousal"), 1):
            if scale in shown.scale:
                yield _follows(shown.sel(scale=scale, measure=f"component {number}"), number)
    if (scored := folder.get("atlas_profile")) is not None:
        profiles = compared(scored)
        for number in range(1, profiles.sizes["direction"]):
            yield _alike(profiles.isel(direction=[0, number]), scored.sizes["prompt"])


def _identifies(shown: xr.Dataset) -> Verdict:
    claim = Claim("atlas_identifies", "The atlas picks out the emotion of texts that it was not made from")
    if shown.attrs["groups"] < 2:
        return claim.unmeasured("All the texts are in one group, so none can be held out.")
    accuracy, shuffled = interval_of(shown, "accuracy"), shown.shuffled_accuracy
    p_value = float(1 + (shuffled >= accuracy.estimate).sum()) / (1 + shuffled.size)
    holds = p_value <= 1 - RULES.confidence and accuracy.low > shuffled.mean()
    return claim.judged(
        "supported" if holds else "inconclusive",
        accuracy,
        f"At layer {shown.layer.item()}, the mean recall over {shown.sizes['direction']} emotions is",
        f"{figure(accuracy, '.1%')}, against {float(shuffled.mean()):.1%} with",
        f"shuffled labels (p = {p_value:.2g}). {shown.attrs['naming']:.0%} of the texts hold their emotion's name.",
    )


def _follows(shown: xr.Dataset, number: int) -> Verdict:
    scale, r = shown.scale.item(), interval_of(shown, "correlation")
    claim = Claim(f"atlas_{scale}", f"Component {number} of the atlas follows the words' {scale}")
    if r.estimate.isnull():
        return claim.unmeasured(f"Too few of the emotions have {scale} ratings, or these are all alike.")
    outcome: Outcome = "inconclusive"
    if r.low > WEAK or r.high < -WEAK:
        outcome = "supported"
    elif r.low > -WEAK and r.high < WEAK:
        outcome = "contradicted"
    source = "model-labelled classes" if shown.attrs["ratings"] == "bundled" else "ratings"
    return claim.judged(
        outcome,
        r,
        f"At layer {shown.layer.item()}, r is {figure(r)} with the {source} of {int(shown.rating.count())} words.",
        f"A match needs an interval beyond ±{WEAK}.",
    )


def _alike(pair: xr.Dataset, prompts: int) -> Verdict:
    name = pair.direction.values[1]
    claim = Claim(
        f"{name}_profile", f"The vector for {name} moves sentiment at the same layers as the mean difference"
    )
    pair_works = (pair.odd_significant & (pair.odd > 0) & changes.coherent_enough(pair.coherence)).any(
        "layer"
    )
    if prompts < FEWEST_PROMPTS:
        return claim.unmeasured(TOO_FEW_PROMPTS)
    if pair.sizes["layer"] < FEWEST_LAYERS:
        return claim.unmeasured(f"A verdict needs at least {FEWEST_LAYERS} layers.")
    r, peaks = interval_of(pair.isel(direction=1), "likeness"), pair.odd.idxmax("layer").values
    evidence = (
        f"Over {pair.sizes['layer']} layers, the profiles correlate {figure(r)}. The odd part peaks at layer "
        f"{peaks[1]:g}, and the mean difference's at {peaks[0]:g}."
    )
    if not pair_works.all():
        return claim.judged("inconclusive", r, evidence, "But not both have a significant, coherent effect.")
    # Noise pulls r toward 0, so only a negative one speaks against the claim.
    return claim.judged(
        "supported" if r.low > ALIKE else "contradicted" if r.high < 0 else "inconclusive", r, evidence
    )
