"""Each kind of file as numbered rows of cells, before anything is known about its header."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from emosight.core.errors import EmosightError
from emosight.core.limits import MAX_CELLS, MAX_FILE_BYTES, require_within

Rows = dict[int, list[Any]]

_QUOTED = re.compile(r'"(?:[^"]|"")*"')


def decode(content: bytes, encoding: str, path: Path) -> str:
    advice = "Save it as UTF-8, or name its encoding, such as cp1252 or utf-16, with the encoding option."
    try:
        text = content.decode(encoding)
    except LookupError:
        raise EmosightError(f"Unknown text encoding {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        row = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise EmosightError(f"{path}, row {row}: this is not {encoding.upper()} text. {advice}") from None
    if text.count("\0") > max(len(text) / 4, 2):
        raise EmosightError(f"{path} is not {encoding.upper()} text: it is full of NUL bytes. {advice}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    # Not splitlines(), which also breaks a text at form feeds and Unicode separators.
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def delimited_rows(text: str, delimiter: str, path: Path) -> Rows:
    if delimiter == "\t" and len({line.count("\t") for _, line in numbered_lines(text)}) == 1:
        # Many TSV files use no quoting, so a quote that opens a text must not swallow the rows below it.
        return {n: [_unquote(cell) for cell in line.split("\t")] for n, line in numbered_lines(text)}
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    rows: Rows = {}
    try:
        for row in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True):
            rows[len(rows) + 1] = row
    except csv.Error:
        raise EmosightError(
            f"{path}, row {len(rows) + 1}: a cell opens with a quote mark but does not end with one. "
            "Put the whole cell in quotes, and double the quotes inside it."
        ) from None
    return rows


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def json_rows(text: str, path: Path, bare: str, name_of: Callable[[str], str]) -> Rows:
    """JSON Lines or one array, with the keys as row 0. A record that is only a string goes under `bare`."""
    if text.lstrip().startswith("["):
        records = dict(enumerate(_parse_json(text, 1, path), 1))
    else:
        records = {number: _parse_json(line, number, path) for number, line in numbered_lines(text)}
    for number, record in records.items():
        record = {bare: record} if isinstance(record, str) else record
        if not isinstance(record, dict):
            raise EmosightError(f"{path}, row {number}: expected an object or a string, not {record!r:.60}.")
        records[number] = {name_of(key): value for key, value in record.items()}
        if len(records[number]) < len(record):
            raise EmosightError(f"{path}, row {number}: two keys differ only in case or spacing.")
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    require_within(MAX_CELLS, len(names) * len(records), str(path), "cells")
    return {0: names} | {number: [record.get(name) for name in names] for number, record in records.items()}


def _parse_json(text: str, first_row: int, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        row, cause = first_row + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise EmosightError(f"{path}, row {row}: this is not valid JSON Lines ({cause}).") from None


def workbook_rows(content: bytes, path: Path) -> dict[str, Rows]:
    """The rows of each sheet. A formula gives its stored value, or else its own text."""
    values = _load_workbook(content, path, data_only=True)
    sheets = {}
    for sheet in _load_workbook(content, path, data_only=False).worksheets:
        require_within(
            MAX_CELLS, sheet.max_row * sheet.max_column, f"{path}, sheet {sheet.title!r},", "cells"
        )
        stored = values[sheet.title]
        rows = {n: [_value(stored, cell) for cell in row] for n, row in enumerate(sheet.iter_rows(), 1)}
        for merged in sheet.merged_cells.ranges:  # a label merged over several rows belongs to each
            for number in range(merged.min_row, merged.max_row):
                rows[number + 1][merged.min_col - 1] = rows[number][merged.min_col - 1]
        sheets[sheet.title] = rows
    return sheets


def _value(stored: Any, cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "f":
        result = stored[cell.coordinate]
        if result.value is not None or result.data_type != "n":
            value = result.value
    return value.replace("_x000D_", "").replace("\r\n", "\n") if isinstance(value, str) else value


def _load_workbook(content: bytes, path: Path, data_only: bool) -> Any:
    import openpyxl  # slow to import, and most files are not workbooks

    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        require_within(MAX_FILE_BYTES, unpacked, f"{path}, unpacked,", "bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            return openpyxl.load_workbook(io.BytesIO(content), data_only=data_only)
    except EmosightError:
        raise
    except Exception as error:  # openpyxl lets through whatever the zip and XML parsers raise
        raise EmosightError(f"{path} is not an xlsx workbook, or is damaged or has a password.") from error
