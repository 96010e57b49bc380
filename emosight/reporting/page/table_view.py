"""A table as the page shows it, with its CSV download."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from emosight.reporting.tables import to_csv

ROWS_SHOWN = 100


@dataclass(frozen=True)
class TableView:
    columns: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    """The first `ROWS_SHOWN` of `total`."""
    total: int
    csv: str
    """Every row, as a data URL."""


def view(rows: pd.DataFrame) -> TableView:
    return TableView(
        columns=[str(name) for name in rows.columns],
        numeric=[dtype.kind in "iuf" for dtype in rows.dtypes],
        rows=list(zip(*(_column(cells) for _, cells in rows.head(ROWS_SHOWN).items()), strict=True)),
        total=len(rows),
        csv=f"data:text/csv;charset=utf-8;base64,{b64encode(to_csv(rows)).decode()}",
    )


def _column(cells: pd.Series) -> list[str]:
    """Numbers line up: each has the decimals that its column needs, and at most three."""
    numbers = np.array([cell for cell in cells if isinstance(cell, float) and np.isfinite(cell)])
    most = 3 if (abs(numbers) < 10).all() else 1
    decimals = next((n for n in range(most) if np.allclose(numbers, numbers.round(n))), most)
    return [_shown(cell, decimals) for cell in cells]


def _shown(cell: Any, decimals: int) -> str:
    if pd.isna(cell):
        return "–"
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float | np.floating):
        return (
            f"{cell:.1g}" if 1e-9 < abs(float(cell)) < 10**-decimals else f"{cell:z,.{decimals}f}"
        ).replace("-", "−")
    return str(cell).replace("-", "−") if isinstance(cell, int) else str(cell)
