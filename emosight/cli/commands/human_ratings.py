"""Ratings by people: the blinded sheet that goes out, and the filled ones that come back."""

from pathlib import Path
from typing import Any

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import check_output, output, writes
from emosight.core.settings.ratings import RatingSettings, SheetSettings


@command("rating-sheet scored.nc --pairs 60 -o sheet.xlsx")
@arguments.file("scored")
@flags("options", SheetSettings)
@output("sheet.xlsx or sheet.csv")
def rating_sheet(scored: Path, options: Options, out: Path, overwrite: bool) -> None:
    """Export a blinded sample of generations for people to rate."""
    from emosight.cli import terminal

    check_output(out, overwrite)
    terminal.line(es.rating_sheet(es.read(scored), out, overwrite=overwrite, **options))


@command("ratings scored.nc first.xlsx second.xlsx -o ratings.nc")
@arguments.file("scored")
@arguments.file("sheets", nargs=-1, required=True)
@flags("options", RatingSettings)
@writes("ratings")
def ratings(scored: Path, sheets: tuple[Path, ...], options: Options) -> Any:
    """Compare raters' filled sheets with the scorers.

    Give one sheet for each rater.
    """
    return es.ratings(es.read(scored), sheets, **options)
