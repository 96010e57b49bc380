"""Prompts and other bare texts, from a file or from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from emosight.core.errors import EmosightError
from emosight.core.inputs.cells import Table
from emosight.core.inputs.tables import Columns, read_table
from emosight.core.limits import MAX_TEXTS, require_within
from emosight.core.settings.base import takes
from emosight.core.settings.inputs import PromptSettings

BUNDLED = Path(__file__).parents[2] / "data"
_NAMES = ("prompt", "text")


@takes(PromptSettings)
def read_prompts(path: str | Path | None = None, **options: Any) -> list[str]:
    """The distinct prompts in a file, in its order: one a line, or a table's prompt or text column.

    Without a path, the bundled prompts.
    """
    texts = read_texts(BUNDLED / "prompts.txt" if path is None else path, PromptSettings.parse(options))
    return list(dict.fromkeys(texts))


def as_prompts(given: Any) -> list[str]:
    """As `as_texts`, keeping the first of each repeated prompt."""
    return list(dict.fromkeys(as_texts(given, "prompts")))


def as_texts(given: Any, what: str = "texts") -> list[str]:
    """Checked texts from a list, Series, array, DataFrame or Path. A string is one text, never a path."""
    if isinstance(given, os.PathLike):
        return read_texts(Path(given), PromptSettings())
    table = as_table(given, what)
    return table.texts(table.column(*_NAMES))


def as_table(given: Any, what: str) -> Table:
    """What a user passed in Python, with rows counted from 0. Bare texts go in a column `text`."""
    if not isinstance(given, pd.DataFrame | Mapping):
        given = given.to_numpy() if hasattr(given, "to_numpy") else given
        given = given.tolist() if hasattr(given, "tolist") else given
        given = [given] if isinstance(given, str) else given
        if isinstance(given, bytes) or not hasattr(given, "__iter__"):
            raise EmosightError(
                f"Expected {what} as a list of strings or a DataFrame, but got {given!r:.60}."
            )
        items = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
        records = items and all(isinstance(item, Mapping) for item in items)
        given = items if records else {"text": pd.Series(items, dtype=object)}
    try:
        cells = pd.DataFrame(given).reset_index(drop=True)
    except ValueError as error:
        raise EmosightError(f"The {what} do not form a table: {error}.") from None
    if not len(cells):
        raise EmosightError(f"There are no {what}: the list is empty.")
    source = f"The list of {what}"
    require_within(MAX_TEXTS, len(cells), source, "rows")
    if cells.columns.has_duplicates:
        raise EmosightError(
            f"{source} has two columns called {cells.columns[cells.columns.duplicated()][0]!r}."
        )
    return Table(source, cells)


def read_texts(path: str | Path, settings: PromptSettings) -> list[str]:
    names = (settings.text_column,) if settings.text_column else _NAMES
    table = read_table(path, Columns(names, ["id"]), settings)
    column = table.column(*names)
    return table.trimmed(column).texts(column)
