"""Reading filled sheets back, and checking them against the sweep that they were drawn from."""

import os
import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from emosight.core.errors import EmosightError
from emosight.core.files import as_path
from emosight.core.inputs.cells import Table
from emosight.core.inputs.tables import Columns, read_table
from emosight.core.settings.inputs import TableSettings
from emosight.core.text import printable

_HEADING = re.compile(r"rating from 1 \((?P<low>.+)\) to (?P<points>\d+) \((?P<high>.+)\)")


class Scale(NamedTuple):
    """The rating column's heading states the scale, so that a sheet cannot be read on another."""

    low: str
    high: str
    points: int

    @property
    def heading(self) -> str:
        return f"rating from 1 ({self.low}) to {self.points} ({self.high})"


def read_sheets(sheets: Any, texts: pd.Series, settings: TableSettings) -> tuple[pd.DataFrame, Scale]:
    """Ratings by id, with a column for each rater, and their scale. `texts` are the sweep's, by id."""
    ratings, scales = {}, {}
    for rater, path in _by_rater(sheets).items():
        table = read_table(path, Columns(["id"], ["prompt", "text"]), settings)
        column, scales[table.source] = _scale(table)
        ratings[rater] = pd.Series(_ratings(table, column, scales[table.source].points), _ids(table, texts))
    if len(set(scales.values())) > 1:
        listed = "; ".join(f"{source} has a {scale.heading}" for source, scale in scales.items())
        raise EmosightError(f"The sheets ask different questions: {listed}.")
    return pd.DataFrame(ratings).sort_index(), scales.popitem()[1]


def _by_rater(sheets: Any) -> dict[str, Path]:
    """Raters go by a mapping's keys, or by their files' names."""
    several = isinstance(sheets, Iterable) and not isinstance(sheets, str | os.PathLike)
    given = sheets.values() if isinstance(sheets, Mapping) else sheets if several else [sheets]
    paths = [as_path(sheet) for sheet in given]
    if not paths:
        raise EmosightError("There are no sheets to read. Give one filled sheet for each rater.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise EmosightError("One sheet is given twice, and would count as two raters who agree.")
    stems = [path.stem for path in paths]
    names = sheets if isinstance(sheets, Mapping) else stems if len(set(stems)) == len(stems) else paths
    return dict(zip(map(str, names), paths, strict=True))


def _scale(table: Table) -> tuple[str, Scale]:
    found = [match for name in table.cells if (match := _HEADING.match(name))]
    if len(found) != 1:
        example = Scale("very negative", "very positive", 7).heading
        raise EmosightError(
            f"{table.source} needs one column with a heading like {example!r}, but has {len(found)}. "
            "Keep the heading as it was exported, and give each rater a file of their own."
        )
    return found[0].string, Scale(found[0]["low"], found[0]["high"], int(found[0]["points"]))


def _ratings(table: Table, column: str, points: int) -> np.ndarray:
    ratings = pd.Series(table.numbers(column), table.cells.index)
    if ratings.isna().all():
        raise EmosightError(f"{table.source} has no ratings yet.")
    if len(outside := ratings[(ratings < 1) | (ratings > points)]):
        raise table.fault(
            outside.index[0], f"ratings run from 1 to {points}, but this is {outside.iloc[0]:g}."
        )
    return ratings.to_numpy()


def _ids(table: Table, texts: pd.Series) -> list[str]:
    rows: dict[str, Any] = {}
    shown = table.find("text")
    for row, item in zip(table.cells.index, table.labels(table.column("id")), strict=True):
        if item not in texts.index:
            raise table.fault(
                row, f"the id {item!r:.30} is not in this sweep. Is the sheet from another one?"
            )
        if item in rows:
            raise table.fault(row, f"the id {item!r} is also in row {rows[item]}.")
        if shown and not _same_text(str(table.cells.loc[row, shown] or ""), texts[item]):
            raise table.fault(
                row, "the text is not that of its id. Was one column sorted without the others?"
            )
        rows[item] = row
    return list(rows)


def _same_text(shown: str, written: str) -> bool:
    """By plain letters, and loosely, since spreadsheets change the rest. A text cell may be left empty."""
    first, second = (re.sub("[^a-z]", "", printable(text).lower()) for text in (shown, written))
    return first in ("", second) or SequenceMatcher(None, first, second, autojunk=False).ratio() > 0.8
