"""Labelled texts, from a file or from Python."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emosight.core.errors import EmosightError, suggestion
from emosight.core.inputs.cells import Table, cell_text, name_key
from emosight.core.inputs.duplicates import merged_groups
from emosight.core.inputs.prompts import BUNDLED, as_table
from emosight.core.inputs.tables import Columns, read_table
from emosight.core.settings.base import takes
from emosight.core.settings.inputs import StimuliSettings

CLASS_WORDS = {
    "valence": {"negative": -1.0, "neutral": 0.0, "positive": 1.0},
    "arousal": {"low": -1.0, "neutral": 0.0, "high": 1.0},
}
ROLES = ("text", *CLASS_WORDS, "emotion", "type", "group")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_RESERVED = ("layer", "pooling", "stimulus", "hidden", "norm", "activation", "n_tokens", "token_norm")


@takes(StimuliSettings)
def read_stimuli(path: str | Path | None = None, **options: Any) -> pd.DataFrame:
    """A table of `text` and `group`, with any of `valence`, `arousal`, `emotion`, `type` and further columns.

    Without a path, the bundled stimuli. Class words become -1, 0 and +1, and ratings stay as given.
    Copies and near-copies share a group. `attrs["midpoint"]` holds each scale's midpoint, where it is known.
    """
    settings = StimuliSettings.parse(options)
    own = {role: name for role in ROLES if (name := getattr(settings, f"{role}_column"))}
    text, *others = (own.get(role, role) for role in ROLES)
    table = read_table(BUNDLED / "stimuli.csv" if path is None else path, Columns([text], others), settings)
    roles = _roles(table, own)
    further = {name: table.inferred(name) for name in table.cells if name not in roles.values()}
    frame = _frame(table.trimmed(roles["text"]), roles, further)
    if _ends_in_a_total(frame):
        raise table.fault(
            table.cells.index[-1], "this sums up the rows above, and is no stimulus. Remove it."
        )
    frame.attrs["midpoint"] = _midpoints(settings.midpoint, frame, roles) | frame.attrs["midpoint"]
    return frame


def as_stimuli(given: Any) -> pd.DataFrame:
    """What `read_stimuli` gives, from a DataFrame, list, Series or Path. A string is one text."""
    if isinstance(given, os.PathLike):
        return read_stimuli(Path(given))
    table = as_table(given, "stimuli")
    roles = _roles(table, {})
    frame = _frame(
        table, roles, {name: table.cells[name] for name in table.cells if name not in roles.values()}
    )
    recorded = getattr(given, "attrs", {}).get("midpoint", {})
    frame.attrs["midpoint"] = {name: recorded[name] for name in frame if name in recorded} | frame.attrs[
        "midpoint"
    ]
    return frame


def stimulus_coords(frame: pd.DataFrame) -> dict[str, tuple[str, np.ndarray]]:
    """Each column as a coordinate. A name that activations use, such as `layer`, gets `_column` added."""
    coords: dict[str, tuple[str, np.ndarray]] = {}
    for name, column in frame.items():
        others = {str(other) for other in frame if other != name}
        coords[_free_name(name, {*_RESERVED, *others, *coords})] = ("stimulus", _storable(column))
    return coords


def _roles(table: Table, own: Mapping[str, str]) -> dict[str, Any]:
    """The table's column for each role that it has."""
    named = {role: table.column(name) for role, name in own.items()}
    found = {role: table.find(role) for role in ROLES} | {"text": named.get("text") or table.column("text")}
    found = {role: column for role, column in found.items() if column not in (None, *named.values())} | named
    return {role: found[role] for role in ROLES if role in found}


def _frame(table: Table, roles: Mapping[str, Any], further: Mapping[Any, Any]) -> pd.DataFrame:
    texts = table.texts(roles["text"])
    columns: dict[str, Any] = {}
    midpoint = {}
    for role, column in roles.items():
        if role not in CLASS_WORDS:
            columns[role] = texts if role == "text" else table.labels(column)
        elif table.has_words(column):
            columns[role], midpoint[role] = table.classes(column, CLASS_WORDS[role]), 0.0
        else:
            columns[role] = table.numbers(column)
    columns["group"] = merged_groups(texts, columns.get("group", [""] * len(texts)))
    for name, values in further.items():
        columns[_free_name(name, columns)] = values
    # Object columns, because Arrow's strings, which pandas would choose, cannot hold broken Unicode.
    frame = pd.DataFrame(
        {name: pd.Series(c, dtype=object) if isinstance(c, list) else c for name, c in columns.items()}
    )
    frame.attrs["midpoint"] = midpoint
    return frame


def _ends_in_a_total(frame: pd.DataFrame) -> bool:
    if frame["text"].iloc[-1].lower().rstrip(":") not in _TOTALS:
        return False
    numbers = frame.select_dtypes("number")
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    return bool(np.isclose(last, [above.sum(), above.mean()], rtol=0, atol=0.005).any())


def _midpoints(
    given: float | Mapping[str, float] | None, frame: pd.DataFrame, roles: Mapping[str, Any]
) -> dict[str, float]:
    """By the frame's column names. The user may name a column as their file does."""
    if not isinstance(given, Mapping):
        return {role: given for role in CLASS_WORDS if role in frame and given is not None}
    columns = {name_key(own): role for role, own in roles.items()} | {name_key(name): name for name in frame}
    for name in given:
        if name_key(name) not in columns:
            raise EmosightError(f"midpoint: there is no column {name!r}. {suggestion(name, frame)}")
        if not pd.api.types.is_numeric_dtype(frame[columns[name_key(name)]]):
            raise EmosightError(f"midpoint: {name!r} is no rating scale, as not all its cells are numbers.")
    return {columns[name_key(name)]: value for name, value in given.items()}


def _free_name(name: Any, taken: Collection[str]) -> str:
    name = str(name)
    while name in taken:
        name += "_column"
    return name


def _storable(column: pd.Series) -> np.ndarray:
    column = column.infer_objects()
    if column.dtype.kind in "biu" and not column.hasnans:
        return np.array(column.tolist())
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    return np.array([cell if isinstance(cell, str) else cell_text(cell) for cell in column], dtype=object)
