"""Choosing scorers, and checking them before anything is generated."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from emosight.core.errors import EmosightError
from emosight.core.provenance import stamp
from emosight.core.settings.base import CONFIDENCE, as_list
from emosight.core.settings.scoring import DEFAULT_SCORER
from emosight.scoring.scorer import Scorer

DEFAULTS = {"valence": DEFAULT_SCORER, "arousal": "arousal"}
MIN_AUC = 0.7


def check_scorers(scorers: Any = None, concepts: Iterable[str] = ()) -> list[Scorer]:
    """Load each scorer, or else the defaults for the steered `concepts`. `score` takes the result as it is."""
    from emosight.scoring.registry import load_scorer

    if scorers is None:
        scorers = default_scorers(concepts)
    given = [scorers] if callable(scorers) else as_list(scorers)
    if not given:
        raise EmosightError("scorers: name at least one, or leave the setting out for the default.")
    loaded: dict[str, Scorer] = {}
    for item in given:
        item = os.fspath(item) if isinstance(item, os.PathLike) else item
        if not isinstance(item, str) and not callable(item):
            raise EmosightError(f"A scorer is a name or a function, not {item!r}.")
        if isinstance(item, str) and item in loaded:
            continue
        scorer = load_scorer(item)
        if scorer.name in loaded:
            scorer = replace(scorer, name=f"{scorer.name} {len(loaded) + 1}")
        loaded[scorer.name] = scorer
    return list(loaded.values())


def default_scorers(concepts: Iterable[str]) -> list[str]:
    concepts = list(dict.fromkeys(concepts)) or ["valence"]
    for concept in concepts:
        if concept not in DEFAULTS:
            raise EmosightError(
                f"There is no default scorer for the direction {concept!r}. "
                "Name one that measures it (--scorer, or scorers=), such as nli:HIGH/LOW."
            )
    return [DEFAULTS[concept] for concept in concepts]


def check_against_labels(scorer: Any, texts: Iterable[str], classes: Any, seed: int = 0) -> xr.Dataset:
    """Refuse a scorer that does not tell labelled texts apart; else give its `auc`, `low` and `high`.

    `classes` is above 0 for a text of the high class and below 0 for one of the low. The rest are left out.
    """
    (loaded,) = check_scorers([scorer])
    classes = np.asarray(classes, dtype=float)
    sides = [np.array(list(texts), dtype=object)[side] for side in (classes > 0, classes < 0)]
    if min(map(len, sides)) < 2:
        raise EmosightError("Checking a scorer needs at least two labelled texts at each end.")
    high, low = (loaded(side) for side in sides)
    auc = float(_auc(high, low))
    if auc < MIN_AUC:
        backwards = " It runs the other way: swap its labels, or the high end." if auc <= 1 - MIN_AUC else ""
        raise EmosightError(
            f"The scorer {loaded.name!r} does not measure these labels: its AUC on {len(high)} high and "
            f"{len(low)} low texts is {auc:.2f}, and at least {MIN_AUC} is needed.{backwards}"
        )
    interval = stats.bootstrap(
        (high, low),
        _auc,
        n_resamples=999,
        batch=100,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=seed,
    )
    result = xr.Dataset(
        {"auc": auc, "low": interval.confidence_interval.low, "high": interval.confidence_interval.high},
        coords={"scorer": loaded.name},
    )
    return stamp(result, "scorer_check", {})


def _auc(high: np.ndarray, low: np.ndarray, axis: int = -1) -> np.ndarray:
    wins = stats.mannwhitneyu(high, low, axis=axis, method="asymptotic").statistic
    return wins / (high.shape[axis] * low.shape[axis])
