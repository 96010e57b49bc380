"""A blinded sample of generations, as a spreadsheet for people to rate."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from openpyxl import Workbook
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation

from emosight.analysis.ratings.items import drawn, items_of, on_full_grid
from emosight.analysis.ratings.sheets import Scale
from emosight.core.errors import EmosightError
from emosight.core.files import as_path, replacing
from emosight.core.limits import require_within
from emosight.core.settings.base import takes
from emosight.core.settings.ratings import SheetSettings
from emosight.core.text import printable
from emosight.reporting.tables import to_csv

_ENDS = {"valence": ("very negative", "very positive"), "arousal": ("very calm", "very excited")}
_WIDTHS = {"A": 15, "B": 40, "C": 80, "D": 30}
_CELL_CHARACTERS = 32_767


@takes(SheetSettings)
def rating_sheet(scored: xr.Dataset, path: str | Path, *, overwrite: bool = False, **options: Any) -> Path:
    """Write steered texts and their baselines, shuffled and with no sign of which is which, as xlsx or CSV.

    Give each rater a copy, and read the filled copies with `ratings` and the same sweep.
    """
    settings, path = SheetSettings.parse(options), as_path(path)
    grid = on_full_grid(scored)
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise EmosightError(f"A rating sheet is an .xlsx or .csv file, which {path} is not.")
    if path.exists() and not overwrite:
        raise EmosightError(f"{path} exists, and may hold ratings. Choose another name, or overwrite it.")
    scale = _scale(grid, settings)
    items = items_of(drawn(grid, settings))
    items = items.iloc[np.random.default_rng(settings.seed).permutation(len(items))]
    rows = items[["prompt", "text"]].reset_index().assign(**{scale.heading: ""})
    with replacing(path) as temporary:
        if path.suffix.lower() == ".csv":
            temporary.write_bytes(to_csv(rows))
        else:
            _workbook(rows, scale).save(temporary)
    return path


def _scale(grid: xr.Dataset, settings: SheetSettings) -> Scale:
    names = [str(name) for name in grid.direction.to_numpy() if name] or ["valence"]
    usual = next((ends for name, ends in _ENDS.items() if name in names), (None, None))
    low, high = settings.low or usual[0], settings.high or usual[1]
    if not (low and high):
        raise EmosightError(
            f"Say what raters should judge for {names[0]!r}: name the scale's low and high ends."
        )
    return Scale(low, high, settings.points)


def _workbook(rows: pd.DataFrame, scale: Scale) -> Workbook:
    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "ratings", "A2"
    for number, row in enumerate([rows.columns, *rows.to_numpy()], 1):
        for column, text in enumerate(map(printable, row), 1):
            require_within(_CELL_CHARACTERS, len(text), "A text for an xlsx cell", "characters")
            cell = sheet.cell(number, column, text or None)
            cell.alignment, cell.font = Alignment(wrap_text=True, vertical="top"), Font(bold=number == 1)
            if text:
                cell.data_type, cell.quotePrefix = "s", True  # never a formula, even once it is edited
    for letter, width in _WIDTHS.items():
        sheet.column_dimensions[letter].width = width
    allowed = DataValidation("decimal", 1, scale.points, operator="between", allow_blank=True)
    allowed.showErrorMessage, allowed.error = True, f"Ratings run from 1 to {scale.points}."
    allowed.add(f"D2:D{len(rows) + 1}")
    sheet.add_data_validation(allowed)
    return book
