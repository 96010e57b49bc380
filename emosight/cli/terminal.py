"""Printing to stdout. Every string is shown as it is: never as markup, and never as an escape code."""

import json
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click
import pandas as pd
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from emosight.core.text import printable

PIPED_WIDTH = 160
_INDENT = " " * len("contradicted  ")
_STYLES = {"supported": "bold green", "contradicted": "bold red", "inconclusive": "bold yellow"}


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)


def line(text: object = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def table(headings: Sequence[object], rows: Iterable[Sequence[object]], **look: Any) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, **look)
    for heading in headings:
        grid.add_column(Text(printable(heading)), overflow="fold", ratio=1)
    for row in rows:
        grid.add_row(*(Text(_cell(value)) for value in row))
    _console().print(grid)


def frame(rows: pd.DataFrame) -> None:
    table(list(rows.columns), rows.itertuples(index=False))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if pd.isna(value) else f"{value:.3g}" if abs(value) < 1000 else f"{value:,.0f}"
    return printable(value)


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has null where a table has NaN."""
    return json.loads(rows.to_json(orient="records", double_precision=15))


def print_json(content: Any) -> None:
    click.echo(json.dumps(content, indent=2))


def findings(verdicts: pd.DataFrame) -> None:
    """Each verdict with its evidence, under the name of its subfolder."""
    if verdicts.empty:
        line("These results bear on no claim.")
    for study, rows in verdicts.groupby("study", sort=False):
        line(f"\n{study}" if study else "", "bold underline")
        for row in rows.itertuples():
            outcome = str(row.verdict).ljust(len(_INDENT)), _STYLES.get(str(row.verdict), "")
            _console().print(Text.assemble(outcome, (_hanging(row.statement), "bold")), soft_wrap=True)
            line(_INDENT + _hanging(row.evidence))


def _hanging(text: object) -> str:
    """Wrapped to a terminal's width, and left as one line for a pipe."""
    if not sys.stdout.isatty():
        return printable(text)
    width = max(_console().width - len(_INDENT), 20)
    return f"\n{_INDENT}".join(textwrap.wrap(printable(text), width))


def costs(needed: pd.DataFrame) -> None:
    counts = {name: needed[name].map("{:,}".format) for name in ("generations", "tokens", "requests")}
    sizes = {name: needed[name].map(decimal) for name in ("memory", "disk")}
    frame(needed.assign(**counts, **sizes).rename(columns={"requests": "NDIF requests"}))
