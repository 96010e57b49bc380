"""Claims about probes: what is decodable, what comes first, and what linear probes miss."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from emosight.analysis.probes.comparisons import (
    ONSET,
    gains,
    lead,
    main_kind,
    nonlinear_kinds,
    onsets,
    scores_of,
)
from emosight.analysis.probes.kinds import KINDS
from emosight.analysis.verdicts.verdict import Outcome, Verdict
from emosight.analysis.verdicts.wording import INTERVAL, Sides, capitalised, number, read_from, with_bounds
from emosight.core.folder import StudyFolder
from emosight.core.settings.base import CONFIDENCE

LEVEL = round(1 - CONFIDENCE, 6)
NEAR_CHANCE = 0.1
"""A score within this of chance is no decoding to speak of."""
SMALL_GAIN = 0.05

_LEAD = Sides("earlier", "later", ".0f")


def decoding(folder: StudyFolder) -> Iterator[Verdict]:
    if (probes := folder.get("probes")) is None:
        return
    main = probes.sel(kind=main_kind(probes))
    for target in probes.target.values:
        yield decodable(main.sel(target=target))
    if {"valence", "arousal"} <= set(probes.target.values) and not KINDS[main.kind.item()].rated:
        yield _arousal_earlier(main.sel(target=["valence", "arousal"]).isel(pooling=0))


def nonlinear(folder: StudyFolder) -> Iterator[Verdict]:
    probes = folder.get("probes")
    if probes is not None and (kinds := nonlinear_kinds(probes)):
        for target in probes.target.values:
            yield _nonlinear(probes.sel(target=target, kind=kinds))


def decodable(one: xr.Dataset) -> Verdict:
    """For one target and kind. Bounds hold over all layers at once, so the best layer may be picked by them."""
    target, rated = one.target.item(), KINDS[one.kind.item()].rated
    one = one.isel(surface=one.baseline.notnull().values)
    probe, surfaces = scores_of(one), scores_of(one, "baseline_prediction")
    margins = [(probe - surfaces[i]).interval(jointly=True) for i in range(one.sizes["surface"])]
    least, most = np.min(margins, axis=0) if margins else np.full((2, *one.score.shape), np.nan)
    beats_null = one.p_value.values <= LEVEL
    passes = beats_null & (least > 0) & ("words" in one.surface)
    cell = np.unravel_index(np.argmax(one.score.values + 2 * passes), passes.shape)
    best = one.isel(pooling=cell[0], layer=cell[1])

    figure = float(best.score), float(best.low), float(best.high)
    style, measure = (".2f", "correlation") if rated else (".0%", "accuracy")
    tested = (
        f"p = {float(best.p_value):.2g}, corrected over layers"
        if best.p_value.notnull()
        else "no permutation null was run"
    )
    evidence = [
        f"Held-out {measure} is {with_bounds(*figure, style)} at layer {best.layer.item()}, "
        f"{read_from(best.pooling.item())}, against {number(best.chance, style)} by chance ({tested})."
    ]
    if "words" not in one.surface:
        evidence.append("Without the texts, their surface features could not be checked.")
    else:
        rival = one.isel(surface=one.baseline.argmax("surface"))
        lead_is = "leads every baseline by at least" if least[cell] > 0 else "may trail a baseline by up to"
        evidence.append(
            f"The best baseline without the model ({rival.surface.item()}) reaches "
            f"{number(rival.baseline, style)}. Allowing for the choice of layer, the probe {lead_is} "
            f"{number(abs(least[cell]), '.2f' if rated else '.1%')}."
        )
    outcome: Outcome = "supported" if passes.any() else "inconclusive"
    if most.max() < 0 or (
        not beats_null.any() and probe.interval(jointly=True)[1].max() < one.chance + NEAR_CHANCE
    ):
        outcome = "contradicted"
    statement = f"{capitalised(target)} is decodable, beyond chance and the texts' surface features"
    return Verdict(f"{target}_decodable", statement, outcome, " ".join(evidence), *figure)


def _arousal_earlier(probes: xr.Dataset) -> Verdict:
    verdict = partial(Verdict, "arousal_earlier", "Arousal is decodable earlier than valence")
    if probes.sizes["layer"] < 2:
        return verdict("inconclusive", "This needs more than one layer.")
    if not (probes.p_value <= LEVEL).any("layer").all():
        return verdict("inconclusive", "This needs both axes to beat their permutation nulls.")
    arousal, valence = (onsets(probes.sel(target=name)) for name in ("arousal", "valence"))
    layers, low, high = lead(arousal, valence)
    unit = "layer" if abs(layers) == 1 else "layers"
    when = (
        f"{abs(layers):.0f} {unit} {'before' if layers > 0 else 'after'} valence"
        if layers
        else "at the same layer as valence"
    )
    return verdict(
        "supported" if low > 0 else "contradicted" if high <= 0 else "inconclusive",
        f"Arousal becomes decodable {when} ({INTERVAL} {_LEAD.span(low, high)}). Accuracy, "
        f"{read_from(probes.pooling.item())}, has come {ONSET:.0%} of the way from chance to its peak at layer "
        f"{arousal[1][0]} for arousal and layer {valence[1][0]} for valence.",
        layers,
        low,
        high,
    )


def _nonlinear(probes: xr.Dataset) -> Verdict:
    target, gain = probes.target.item(), gains(probes)
    low, high = gain.interval(jointly=True)
    cell = np.unravel_index(np.argmax(gain.value + 2 * (low > 0)), low.shape)
    best = probes.isel(kind=cell[0], pooling=cell[1], layer=cell[2])
    averages = [gain[kind].mean() for kind in range(probes.sizes["kind"])]
    ceiling = max(float(average.interval()[1]) for average in averages)
    outcome: Outcome = "supported" if low[cell] > 0 else "inconclusive"
    if ceiling < SMALL_GAIN and not (probes.gain_low > 0).any():
        outcome = "contradicted"
    figure = float(gain.value[cell]), float(low[cell]), float(high[cell])
    linear = float((probes.score - probes.gain).mean())
    no_room = f" But linear probes already average {linear:.1%} on these texts, which leaves little to gain."
    return Verdict(
        f"{target}_nonlinear",
        f"Nonlinear probes decode {target} better than linear ones",
        outcome,
        f"The largest gain in accuracy is {with_bounds(*figure, '+.1%')}, by the {best.kind.item()} probe at layer "
        f"{best.layer.item()}, {read_from(best.pooling.item())}, allowing for its choice among all layers. "
        f"Averaged over layers, the gain is at most {number(ceiling, '+.1%')}, and under {SMALL_GAIN:.0%} counts "
        "as none." + no_room * (outcome != "supported" and linear > 1 - SMALL_GAIN),
        *figure,
    )
