"""Claims about the shape of the plane that two axes span."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from emosight.analysis.geometry import clearest_layer, quadrant_accuracy
from emosight.analysis.intervals import interval_of
from emosight.analysis.verdicts.verdict import Outcome, Verdict
from emosight.analysis.verdicts.wording import bounds, number, with_bounds
from emosight.core.folder import StudyFolder

NEAR_ORTHOGONAL = 0.3
"""A cosine below this: the axes share less than a tenth of their variance."""
LEAST_RELIABILITY = 0.2
ONE_AXIS = 0.5
"""The quadrant accuracy that one perfect axis would reach with no help from the other."""
NO_QUADRANTS = 0.6
OFF_PLANE = 0.5
"""As a share of the distance from the centre to the end of an axis."""


def circumplex(folder: StudyFolder) -> Iterator[Verdict]:
    geometry = folder.get("geometry")
    if geometry is None or "cosine" not in geometry:
        return
    clearest = geometry.sel(layer=clearest_layer(geometry)).isel(target=[0, 1])
    yield _orthogonal(clearest)
    yield _quadrants(geometry)
    yield _neutral(clearest)


def _reliability(layer: xr.Dataset) -> str:
    each = (f"{float(layer.reliability.sel(target=name)):.2f} for {name}" for name in layer.target.values)
    return f"Directions from two halves of the stimuli agree at {' and '.join(each)}."


def _is_noise(layer: xr.Dataset) -> bool:
    return bool(layer.reliability.min() < LEAST_RELIABILITY or layer.corrected_cosine_low.isnull())


def _orthogonal(layer: xr.Dataset) -> Verdict:
    axes = " and ".join(layer.target.values)
    verdict = partial(Verdict, "near_orthogonal", f"The {axes} axes are near-orthogonal")
    seen = (
        f"As measured at layer {layer.layer.item()}, the most reliable, the cosine is {number(layer.cosine)}"
    )
    if layer.null_low.notnull():
        seen += f", and shuffled labels give {number(layer.null_low)} to {number(layer.null_high)}"
    if _is_noise(layer):
        return verdict(
            "inconclusive", f"{seen}. {_reliability(layer)} That is too little to measure an angle."
        )
    _, low, high = figure = bounds(interval_of(layer, "corrected_cosine"))
    outcome: Outcome = "supported" if max(-low, high) < NEAR_ORTHOGONAL else "inconclusive"
    if max(low, -high) > NEAR_ORTHOGONAL:
        outcome = "contradicted"
    corrected = (
        f"The cosine between the axes is {with_bounds(*figure)} without sampling noise, and within "
        f"±{NEAR_ORTHOGONAL} counts as near-orthogonal."
    )
    return verdict(outcome, f"{corrected} {seen}. {_reliability(layer)}", *figure)


def _quadrants(geometry: xr.Dataset) -> Verdict:
    verdict = partial(Verdict, "quadrants_separate", "The four quadrants separate")
    if (accuracy := quadrant_accuracy(geometry)) is None:
        return verdict("inconclusive", "The stimuli do not fill all four quadrants.")
    low, high = accuracy.share_interval(jointly=True)
    best = np.argmax(low)
    figure = float(accuracy.value[best]), float(low[best]), float(high[best])
    return verdict(
        "supported"
        if low[best] > ONE_AXIS
        else "contradicted"
        if high.max() < NO_QUADRANTS
        else "inconclusive",
        f"{with_bounds(*figure, '.0%')} of held-out texts fall in their own quadrant at layer "
        f"{geometry.layer.values[best]}, allowing for its choice as the best. "
        f"Chance gives 25%, and one axis alone {ONE_AXIS:.0%}.",
        *figure,
    )


def _neutral(layer: xr.Dataset) -> Verdict:
    verdict = partial(Verdict, "neutral_distinct", "Neutral is a state of its own")
    if _is_noise(layer):
        return verdict("inconclusive", f"The plane is too uncertain to measure from. {_reliability(layer)}")
    _, low, high = figure = bounds(interval_of(layer, "neutral_offset"))
    if np.isnan(low):
        return verdict("inconclusive", "This needs two distinct axes, and neutral texts in several groups.")
    return verdict(
        "supported" if low > OFF_PLANE else "contradicted" if high < OFF_PLANE else "inconclusive",
        f"Neutral texts lie {with_bounds(*figure, '.2f')} off the {'–'.join(layer.target.values)} plane at layer "
        f"{layer.layer.item()}, where 1 is the distance from its centre to the end of an axis. "
        f"Over {OFF_PLANE} counts as a state of its own.",
        *figure,
    )
