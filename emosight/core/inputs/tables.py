"""The one reader for users' tables: it finds the header, and gives the rows below it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from emosight.core.errors import EmosightError, choose
from emosight.core.files import as_path
from emosight.core.inputs import formats
from emosight.core.inputs.cells import Table, cell_text, name_key, tidy
from emosight.core.limits import MAX_FILE_BYTES, MAX_TEXTS, require_within
from emosight.core.settings.inputs import TableSettings

_HEADER_WITHIN = 50
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_UNREADABLE = {".xls", ".xlsb", ".ods", ".numbers", ".docx", ".rtf", ".pdf", ".parquet", ".nc", ".zip", ".gz"}
_UNNAMED = re.compile(r"(unnamed: \d+(\.\d+)?)?")
_INDEX_NAMES = {"", "index", "#", "row"}


@dataclass(frozen=True)
class Columns:
    """The names by which a header is known."""

    main: Sequence[str]
    """One of these must be there. The lines of a plain text file go under the first."""
    others: Sequence[str] = ()

    def count_in(self, row: Sequence[Any]) -> int:
        known = {name_key(name) for name in (*self.main, *self.others)}
        return len(known & {name_key(cell) for cell in row})

    def likeness(self, row: Sequence[Any]) -> tuple[int, int]:
        """Highest for the header: the row with the most known names or, where none is known, the widest."""
        known = self.count_in(row)
        return known, 0 if known else sum(bool(cell_text(cell)) for cell in row)

    def main_in(self, row: Sequence[Any]) -> bool:
        return Columns(self.main).count_in(row) > 0


def read_table(path: str | Path, columns: Columns, settings: TableSettings) -> Table:
    """Read CSV, TSV, xlsx, JSON Lines or plain lines, by the file's extension."""
    path = as_path(path)
    content, suffix = _content(path), path.suffix.lower()
    if suffix in _UNREADABLE:
        raise EmosightError(f"{path}: {suffix} files cannot be read. Save it as CSV or xlsx.")
    if suffix in (".xlsx", ".xlsm"):
        name, rows = _sheet(formats.workbook_rows(content, path), columns, settings.sheet, path)
        return _table(f"{path}, sheet {name!r}", rows, columns)
    text = formats.decode(content, settings.encoding, path)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*\{\s*"[^"\n]*"\s*:', text):
        return _table(str(path), formats.json_rows(text, path, columns.main[0], tidy), columns, header=0)
    delimiter = _delimiter(text, columns, certain=suffix in (".csv", ".tsv", ".tab"))
    if delimiter:
        return _table(str(path), formats.delimited_rows(text, delimiter, path), columns, delimiter)
    lines: formats.Rows = {number: [line] for number, line in formats.numbered_lines(text)}
    if not columns.main_in(next(iter(lines.values()), [])):
        lines = {0: [columns.main[0]]} | lines
    return _table(str(path), lines, columns, header=min(lines))


def _content(path: Path) -> bytes:
    try:
        require_within(MAX_FILE_BYTES, path.stat().st_size, str(path), "bytes")
        return path.read_bytes()
    except OSError as error:
        raise EmosightError(f"Cannot read {path}: {error.strerror}.") from error


def _delimiter(text: str, columns: Columns, certain: bool) -> str | None:
    """The delimiter that brings out the header. Unless `certain` of a table, None for plain lines."""
    splits = [
        (next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)), delimiter, line)
        for _, line in islice(formats.numbered_lines(text), _HEADER_WITHIN)
        for delimiter in _DELIMITERS
    ]
    if not splits:
        return None
    row, delimiter, line = max(splits, key=lambda split: columns.likeness(split[0]))
    if certain:
        return delimiter if len(row) > 1 else _NO_DELIMITER
    # A sentence may well start with "Text, ", but then it goes on with a space.
    is_header = columns.count_in(row) > (f"{delimiter} " in line)
    return delimiter if len(row) > 1 and is_header else None


def _sheet(
    sheets: dict[str, formats.Rows], columns: Columns, wanted: str | None, path: Path
) -> tuple[str, formats.Rows]:
    if wanted is not None:
        return wanted, choose(f"sheet in {path}:", wanted, sheets)
    headers = {name: rows[_header(rows, columns)] for name, rows in sheets.items() if rows}
    fitting = [name for name, header in headers.items() if columns.main_in(header)]
    if len(fitting) > 1:
        raise EmosightError(f"{path} has several sheets to read: {fitting}. Name one with the sheet option.")
    name = [*fitting, *headers, *sheets][0]
    return name, sheets[name]


def _header(rows: formats.Rows, columns: Columns) -> int:
    return max(islice(rows, _HEADER_WITHIN), key=lambda number: columns.likeness(rows[number]))


def _table(
    source: str, rows: formats.Rows, columns: Columns, delimiter: str | None = None, header: int | None = None
) -> Table:
    rows = {number: row for number, row in rows.items() if any(map(cell_text, row))}
    if not rows:
        raise EmosightError(f"{source} is empty.")
    header = _header(rows, columns) if header is None else header
    names = ["" if _UNNAMED.fullmatch(name) else name for name in map(tidy, rows[header])]
    Table(source, pd.DataFrame(columns=list(filter(None, names)))).column(*columns.main)
    # Files that were joined repeat their header.
    body = {n: row for n, row in rows.items() if n > header and (len(names) == 1 or row != rows[header])}
    if not body:
        raise EmosightError(f"{source} is empty{': it has no rows below its header' * bool(header)}.")
    require_within(MAX_TEXTS, len(body), source, "rows")
    width = max(position for position, name in enumerate(names, 1) if name)
    for number, row in body.items():
        # Editors strip trailing tabs, but a missing comma is a broken row.
        if any(map(cell_text, row[len(names) :])) or (len(row) < width and delimiter != "\t"):
            advice = f" A text that holds {delimiter!r} needs quotes around it." * (len(row) > width)
            raise EmosightError(
                f"{source}, row {number}: expected {width} cells, but got {len(row)}.{advice}"
            )
    padded = [(row + [None] * len(names))[: len(names)] for row in body.values()]
    cells = pd.DataFrame(padded, list(body), dtype=object)
    return Table(source, _named(cells, names, source), decimal_commas=delimiter == ";")


def _named(cells: pd.DataFrame, names: list[str], source: str) -> pd.DataFrame:
    """`cells` under their names, less empty columns without a name and leading columns of row numbers."""
    kept: dict[int, str] = {}
    for position, name in enumerate(names):
        may_be_index = name in _INDEX_NAMES and not kept
        if may_be_index and all(cell_text(cell).isdigit() for cell in cells[position]):
            continue
        if name or any(map(cell_text, cells[position])):
            kept[position] = name or f"column {position + 1}"
    if repeated := [name for name, count in Counter(kept.values()).items() if count > 1]:
        raise EmosightError(f"{source} has two columns called {repeated[0]!r}. Rename or remove one.")
    return cells[list(kept)].rename(columns=kept)
