"""Paired comparisons, rebuilt from the held-out predictions that a probes result keeps."""

import numpy as np
import xarray as xr

from emosight.analysis.fitting.held_out import Estimate, hits, mean_of
from emosight.analysis.probes.kinds import KINDS, LINEAR
from emosight.analysis.probes.task import estimate
from emosight.core.settings.base import CONFIDENCE

ONSET = 0.9
"""A target's onset is the first layer at which it has come this far from chance to its own peak."""


def main_kind(probes: xr.Dataset) -> str:
    """The kind that claims about decoding rest on."""
    return LINEAR if LINEAR in probes.kind else str(probes.kind.values[0])


def nonlinear_kinds(probes: xr.Dataset) -> list[str]:
    return [str(kind) for kind in probes.kind.values if KINDS[kind].nonlinear]


def scores_of(one: xr.Dataset, predictions: str = "prediction") -> Estimate:
    """For one target and kind."""
    one = one.isel(stimulus=one.label.notnull().values)
    predicted = one[predictions].transpose(..., "stimulus").values
    return estimate(predicted, one.label.values, one.group.values, KINDS[one.kind.item()].rated)


def best_cell(one: xr.Dataset) -> xr.Dataset:
    """The pooling and layer with the highest score, for one target and kind."""
    return one.isel(one.score.argmax(...))  # type: ignore[arg-type]


def gains(probes: xr.Dataset) -> Estimate:
    """(kind, pooling, layer) accuracy above the linear probe's, for one target and nonlinear kinds."""
    rows = probes.label.notnull().all("kind").values
    gained = probes.gained.transpose("kind", "pooling", "layer", "stimulus").values
    return mean_of(gained[..., rows], probes.group.values[rows])


def onsets(one: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The earliest and latest layer that the onset can be, which differ where layers were skipped.

    For one target, classifier and pooling. The first entry is the estimate, and the rest are draws.
    """
    one = one.sortby("layer")
    # Every text stays, with no weight if it has no label, so that different targets' draws are paired.
    weights = one.label.notnull().values
    curve = mean_of(hits(one.prediction.values, one.label.values), one.group.values, weights)
    above = np.c_[curve.value, curve.value[:, None] + curve.draws()].clip(max=1) - float(one.chance)
    reached = (above >= ONSET * above.max(axis=0) - 1e-9).argmax(axis=0)
    return np.r_[0, one.layer.values + 1][reached], one.layer.values[reached]


def lead(
    early: tuple[np.ndarray, np.ndarray], late: tuple[np.ndarray, np.ndarray]
) -> tuple[float, float, float]:
    """By how many layers one of the `onsets` comes before another, with an interval."""
    layers, tail = float(late[1][0] - early[1][0]), (1 - CONFIDENCE) / 2
    low = np.quantile(late[0] - early[1], tail, method="lower")
    high = np.quantile(late[1] - early[0], 1 - tail, method="higher")
    return layers, min(float(low), layers), max(float(high), layers)
