"""Splitting, shuffling and resampling texts without ever parting a group."""

import warnings
import zlib

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from emosight.core.errors import EmosightError

FEWEST_ALIKE = 3
"""Fewer groups of one size than this have too few ways to trade labels among themselves."""


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """Draws that depend on what they are for, and not on what else was asked for in the same call."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


def groups_of(stimuli: pd.DataFrame) -> np.ndarray:
    """A number for each text's group. A text without a group shares one with its exact copies alone."""
    nothing = pd.Series(np.nan, index=stimuli.index)
    given = stimuli.get("group", nothing)
    groups = pd.factorize(given.where(given != ""))[0]
    copies = pd.factorize(stimuli["text"])[0] if "text" in stimuli else np.arange(len(stimuli))
    return pd.factorize(np.where(groups < 0, -1 - copies, groups))[0]


def require_groups(name: str, classes: np.ndarray, groups: np.ndarray, folds: int) -> None:
    """Refuse a target unless every fold can hold both of its classes."""
    for side, word in ((1, "high"), (-1, "low")):
        found = len(set(groups[classes == side]))
        if found < folds:
            raise EmosightError(
                f"Too few texts for {folds} folds: the {word} class of {name} has {(classes == side).sum()}, "
                f"in {found} group{'s' * (found != 1)}. Each class needs a group for each fold, "
                "and near-copies share one. Add more varied texts, or lower folds (--folds)."
            )


def assign_folds(cells: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each text's fold, with the `cells` spread as evenly as whole groups allow."""
    if np.unique(cells, return_counts=True)[1].max() < folds:
        cells = np.zeros_like(cells)
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=int(rng.integers(2**32)))
    fold = np.empty(len(groups), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare cell may miss some folds
        for number, (_, held_out) in enumerate(splitter.split(groups, cells, groups)):
            fold[held_out] = number
    return fold


def shuffles(
    labels: np.ndarray,
    groups: np.ndarray,
    count: int,
    rng: np.random.Generator,
    fold: np.ndarray | None = None,
) -> np.ndarray:
    """(count, text) indices into `labels`, each row a relabelling with the same dependence within groups.

    Groups of one size trade their labels whole, and then shuffle them inside. So near-copies keep sharing
    a label, and a topic that holds every class keeps them all. Groups of one label and a rare size trade
    with each other. With `fold`, no label leaves its fold, which keeps stratified folds stratified.
    """
    _, first, group, size = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    table = pd.DataFrame({"fold": 0 if fold is None else fold[first], "size": size})
    pure = np.bincount(group, labels != labels[first][group]) == 0
    rare = table.groupby(["fold", "size"])["size"].transform("size") < FEWEST_ALIKE
    table.loc[pure & rare, "size"] = 0
    stratum = table.groupby(["fold", "size"]).ngroup().to_numpy()

    donor = np.empty((count, len(size)), int)
    donor[:, np.argsort(stratum)] = np.argsort(stratum + rng.random(donor.shape))
    members = np.argsort(group + rng.random((count, len(group))))
    place = pd.Series(group).groupby(group).cumcount().to_numpy()
    start = np.cumsum(size) - size
    source = donor[:, group]
    return np.take_along_axis(members, start[source] + place % size[source], axis=1)


def resample(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The texts of as many groups as there are, drawn with replacement."""
    distinct, group = np.unique(groups, return_inverse=True)
    drawn = np.bincount(rng.integers(len(distinct), size=len(distinct)), minlength=len(distinct))
    return np.repeat(np.arange(len(groups)), drawn[group])
