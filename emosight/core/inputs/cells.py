"""A table's cells as texts, labels or numbers. A fault is reported with its file and row."""

import json
import math
import re
import unicodedata
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from emosight.core.errors import EmosightError, suggestion
from emosight.core.limits import MAX_TEXT_CHARACTERS, require_within

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_IDENTIFIER = re.compile(r"0\d.*|[+-]?\d{16,}|\d+e\d+")
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|ERROR!)")


def cell_text(cell: Any) -> str:
    """A cell as a spreadsheet would show it, without the space around it."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


def tidy(cell: Any) -> str:
    """A header or label in lower case, with single spaces."""
    visible = re.sub("[\u200b\ufeff]", "", cell_text(cell))
    return " ".join(unicodedata.normalize("NFKC", visible).lower().split())


def name_key(cell: Any) -> str:
    """What is compared when a column is looked up by name."""
    return re.sub(r"[\s_-]", "", tidy(cell))


@dataclass(frozen=True)
class Table:
    source: str
    """The file, or what else messages call the table."""
    cells: pd.DataFrame
    """Indexed by the row numbers that the user sees."""
    decimal_commas: bool = False
    """Whether the file's own form shows that a comma is a decimal mark."""

    def fault(self, row: Hashable, cause: str) -> EmosightError:
        return EmosightError(f"{self.source}, row {row}: {cause}")

    def find(self, *names: str) -> Any:
        """The column that goes by the first of `names` to be there, or None."""
        for name in names:
            found = [column for column in self.cells if name_key(column) == name_key(name)]
            if len(found) > 1:
                raise EmosightError(f"{self.source} has two columns called {name!r}. Rename or remove one.")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> Any:
        """As `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            present = ", ".join(f"{column!r:.40}" for column in self.cells.columns[:20])
            raise EmosightError(
                f"{self.source} has no column {' or '.join(map(repr, names))}. Its header has: {present}."
                + " Name the texts' column with text_column= (--text-column)." * ("text" in names)
            )
        return found

    def texts(self, column: Hashable) -> list[str]:
        """Strings as they are. Every row must have one."""
        for row, text in self.cells[column].items():
            if not cell_text(text):
                raise self.fault(row, "the text is empty.")
            if not isinstance(text, str) or _SPREADSHEET_ERROR.fullmatch(text):
                raise self.fault(row, f"expected a text, but got {text!r:.60}.")
            require_within(
                MAX_TEXT_CHARACTERS, len(text), f"{self.source}, row {row}: the text", "characters"
            )
        return [str(text) for text in self.cells[column]]

    def trimmed(self, column: Hashable) -> "Table":
        """With `column` as a file means it: all text, without stray space, and with accents composed."""
        cells = self.cells.copy()
        texts = [
            cell if isinstance(cell, list | dict) else unicodedata.normalize("NFC", cell_text(cell))
            for cell in cells[column]
        ]
        cells[column] = pd.Series(texts, cells.index, dtype=object)
        return Table(self.source, cells, self.decimal_commas)

    def labels(self, column: Hashable) -> list[str]:
        return [tidy(cell) for cell in self.cells[column]]

    def has_words(self, column: Hashable) -> bool:
        """Whether most of a column's filled cells are not numbers."""
        filled = self._filled(column).values()
        return sum(not _NUMBER.fullmatch(cell) for cell in filled) > len(filled) / 2

    def classes(self, column: Hashable, words: Mapping[str, float]) -> np.ndarray:
        """The value of each class word, or NaN for an empty cell."""
        filled = self._filled(column)
        for row, word in filled.items():
            if word not in words:
                raise self.fault(row, f"unknown {column} label {word!r:.60}. {suggestion(word, words)}")
        return self._spread({row: words[word] for row, word in filled.items()})

    def numbers(self, column: Hashable) -> np.ndarray:
        """Floats, with NaN for an empty cell. The decimal mark is a point or a comma."""
        filled = self._filled(column)
        marks = {mark for mark in ".," if any(mark in cell for cell in filled.values())}
        comma_is_decimal = self.decimal_commas or any(
            "," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in filled.values()
        )
        values = {}
        for row, cell in filled.items():
            values[row] = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
            if not math.isfinite(values[row]):
                raise self.fault(row, f"{column} holds numbers, but {cell!r:.60} is not one.")
            grouped = _MAYBE_THOUSANDS.fullmatch(cell)
            if grouped and (len(marks) > 1 or (grouped[1] == "," and not comma_is_decimal)):
                raise self.fault(
                    row,
                    f"{cell!r} in {column} may be a decimal or thousands. Write the column with points only.",
                )
        return self._spread(values)

    def inferred(self, column: Hashable) -> np.ndarray | list[str]:
        """Numbers if every filled cell is plainly one; otherwise text, so that 007 keeps its zeros."""
        filled = self._filled(column).values()
        if filled and not any(_IDENTIFIER.fullmatch(cell) for cell in filled):
            try:
                values = self.numbers(column)
            except EmosightError:
                pass
            else:
                return values.astype(int) if np.all((values % 1 == 0) & (abs(values) < 2**53)) else values
        return [cell_text(cell) for cell in self.cells[column]]

    def _filled(self, column: Hashable) -> dict[Hashable, str]:
        cells = zip(self.cells.index, self.labels(column), strict=True)
        return {row: cell.replace("\u2212", "-") for row, cell in cells if cell not in _MISSING}

    def _spread(self, values: Mapping[Hashable, float]) -> np.ndarray:
        return np.array([values.get(row, math.nan) for row in self.cells.index], dtype=float)
