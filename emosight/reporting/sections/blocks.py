"""What a section of the report is made of. Every string is plain text, never markup."""

from dataclasses import dataclass

import altair as alt
import pandas as pd


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its PNG and SVG files."""
    title: str
    caption: str
    chart: alt.TopLevelMixin


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its CSV export."""
    title: str
    caption: str
    rows: pd.DataFrame


Block = Figure | Table
