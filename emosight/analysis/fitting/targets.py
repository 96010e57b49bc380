"""Columns of the stimuli as things to decode: their values, and which side of the midpoint each text is on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from emosight.core.errors import EmosightError, suggestion
from emosight.core.inputs.cells import tidy
from emosight.core.settings.representation import TargetSettings

SIBLINGS = {"valence": "arousal", "arousal": "valence"}


@dataclass(frozen=True)
class Target:
    name: str
    values: np.ndarray
    """A rating for each text, or -1, 0 and +1 for classes. NaN where it has none."""
    midpoint: float | None

    @property
    def classes(self) -> np.ndarray:
        """+1 above the midpoint, -1 below it, 0 at it, and NaN for a text without a value."""
        if self.midpoint is None:
            raise EmosightError(
                f"{self.name} holds ratings, from {np.nanmin(self.values):g} to {np.nanmax(self.values):g}. "
                "Give the middle of their scale as midpoint, to split them into two classes."
            )
        classes = np.sign(self.values - self.midpoint)
        for side, word in ((1, "above"), (-1, "below")):
            if side not in classes:
                raise EmosightError(
                    f"{self.name} needs two classes, but no text lies {word} its midpoint, {self.midpoint:g}."
                )
        return classes

    @property
    def sides(self) -> np.ndarray:
        """Like `classes`, for holding this target fixed. Ratings without a midpoint split at their median."""
        middle = pd.Series(self.values).median() if self.midpoint is None else self.midpoint
        return np.sign(self.values - middle)


def read_targets(stimuli: pd.DataFrame, settings: TargetSettings) -> list[Target]:
    """The targets that `settings` name, or by default whichever of valence and arousal the stimuli have."""
    names = settings.targets or [name for name in SIBLINGS if _has(stimuli, name)]
    if not names:
        raise EmosightError(
            "The stimuli have no valence or arousal labels. Name the column to study as targets. "
            f"They have: {', '.join(map(str, stimuli.columns))}."
        )
    for given in (settings.midpoint, settings.high):
        for name in given if isinstance(given, Mapping) else ():
            _column(stimuli, name)
    return [_read(stimuli, name, settings) for name in dict.fromkeys(names)]


def other_axes(target: Target, stimuli: pd.DataFrame, settings: TargetSettings) -> list[Target]:
    """What could be mistaken for `target`: for valence and arousal each other, else the other targets."""
    if target.name not in SIBLINGS:
        return [other for other in read_targets(stimuli, settings) if other.name != target.name]
    sibling = SIBLINGS[target.name]
    return [_read(stimuli, sibling, settings)] if _has(stimuli, sibling) else []


def cells(columns: list[np.ndarray], texts: int) -> np.ndarray:
    """A number for each text that it shares with the texts of the same classes."""
    table = np.nan_to_num(np.array([np.zeros(texts), *columns]), nan=2)
    return np.unique(table, axis=1, return_inverse=True)[1]


def neutral_texts(axes: list[Target]) -> np.ndarray:
    """Which texts lie at the midpoint of every axis that they have a value on."""
    sides = np.array([axis.sides for axis in axes])
    return (sides == 0).any(axis=0) & ~(np.abs(sides) == 1).any(axis=0)


def _has(stimuli: pd.DataFrame, name: str) -> bool:
    return name in stimuli and stimuli[name].notna().any()


def _column(stimuli: pd.DataFrame, name: str) -> pd.Series:
    columns = {tidy(column): column for column in stimuli.columns}
    if tidy(name) not in columns:
        raise EmosightError(f"The stimuli have no column {name!r}. {suggestion(name, stimuli.columns)}")
    return stimuli[name if name in stimuli else columns[tidy(name)]]


def _read(stimuli: pd.DataFrame, name: str, settings: TargetSettings) -> Target:
    column = _column(stimuli, name)
    labels = column.map(tidy, na_action="ignore").astype(object)
    labels = labels.where(labels != "")
    if labels.isna().all():
        raise EmosightError(f"The column {name!r} is empty.")
    numbers = pd.to_numeric(column.where(labels.notna()), errors="coerce").astype(float)
    rated = np.isfinite(numbers[labels.notna()]).all() and column.dtype != bool
    high = _given(settings.high, name)
    midpoint = _midpoint(name, numbers, stimuli, settings) if rated else None
    # A lone `high` is meant for the columns that need it; a column of two codes, such as 0 and 1, may.
    if rated and (high is None or midpoint is not None or numbers.nunique() != 2):
        return Target(name, numbers.to_numpy(), midpoint)
    return Target(
        name, _two_classes(name, numbers.map("{:g}".format, "ignore") if rated else labels, high), 0
    )


def _midpoint(name: str, numbers: pd.Series, stimuli: pd.DataFrame, settings: TargetSettings) -> float | None:
    recorded = stimuli.attrs.get("midpoint", {})
    recorded = _given(json.loads(recorded) if isinstance(recorded, str) else recorded, name)
    given = _given(settings.midpoint, name)
    signs = set(numbers.dropna()) <= {-1, 0, 1}
    if recorded is None and signs and numbers.min() < 0 < numbers.max():
        recorded = 0.0
    # A lone midpoint is meant for the rated columns, not for class words beside them.
    if given is None or (
        signs and recorded == 0 and isinstance(settings.midpoint, float) and abs(given) >= 1
    ):
        return recorded
    return given


def _two_classes(name: str, labels: pd.Series, high: str | None) -> np.ndarray:
    found = sorted(set(labels.dropna()))
    ends = [label for label in found if label != "neutral"] if len(found) == 3 else found
    if len(ends) != 2:
        shown = ", ".join(map(repr, found[:6])) + (", ..." if len(found) > 6 else "")
        raise EmosightError(f"{name} needs two classes or ratings, but it has {len(found)}: {shown}.")
    if high is None:
        raise EmosightError(
            f"Say which class of {name} is the high end: set high to {ends[0]!r} or {ends[1]!r}."
        )
    if tidy(high) not in ends:
        raise EmosightError(f"{name} has no class {high!r}. {suggestion(tidy(high), ends)}")
    signs = dict.fromkeys(found, 0) | {end: 1 if end == tidy(high) else -1 for end in ends}
    return labels.map(signs).to_numpy(float)


def _given(setting: Any, name: str) -> Any:
    if isinstance(setting, Mapping):
        return {tidy(key): value for key, value in setting.items()}.get(tidy(name))
    return setting
