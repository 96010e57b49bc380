"""Results as rows, and rows as CSV."""

from typing import Any

import pandas as pd
import xarray as xr

from emosight.core.text import printable

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def tidy(data: xr.Dataset | xr.DataArray, name: str = "value") -> pd.DataFrame:
    """One row for each cell, with every coordinate as a column. A DataArray's values go in column `name`."""
    table = data.to_dataset(name=name) if isinstance(data, xr.DataArray) else data
    return (table if table.dims else table.expand_dims("index")).to_dataframe().reset_index()


def columns_of(data: xr.Dataset, *names: str) -> pd.DataFrame:
    """Those of the named variables and coordinates that `data` has, after the dimensions that they run over."""
    held = [name for name in names if name in data.variables]
    chosen = data[held]
    return tidy(chosen)[list(dict.fromkeys([*chosen.dims, *held]))]


def to_csv(rows: pd.DataFrame) -> bytes:
    """UTF-8 with the mark that Excel needs, and no text that a spreadsheet would run as a formula."""
    return rows.map(_inert).rename(columns=_inert).to_csv(index=False).encode("utf-8-sig")


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
