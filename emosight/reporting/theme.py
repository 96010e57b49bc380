"""One look for every chart: colour-blind-safe colours (Okabe and Ito's), sizes, and shared building blocks."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import altair as alt
import pandas as pd
import xarray as xr

Chart = TypeVar("Chart", bound=alt.TopLevelMixin)

BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, INK = "#E69F00", "#56B4E9", "#22272E"
NEUTRAL = "#9AA0A6"
"""Neutral texts, nulls and controls."""
REFERENCE = "#5F6368"
"""Lines that are no result: zero, chance, a baseline, a threshold."""

SERIES = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, NEUTRAL)
SIGN_NAMES = {-1: "negative (−)", 1: "positive (+)"}
SIGNS = {SIGN_NAMES[-1]: VERMILION, SIGN_NAMES[1]: BLUE}
TARGETS = {"valence": GREEN, "arousal": PURPLE}
QUADRANTS = {
    "positive, high arousal": BLUE,
    "positive, low arousal": SKY,
    "negative, high arousal": VERMILION,
    "negative, low arousal": ORANGE,
    "neutral": NEUTRAL,
}
DIVERGING = (VERMILION, "#F7F7F5", BLUE)
"""From a negative change, through none, to a positive one."""

WIDTH, HEIGHT = 560, 260
"""A chart by itself."""
PANEL_WIDTH, PANEL_HEIGHT = 300, 200
"""One of two or three panels in a row."""
SMALL = 150
"""The side of one small multiple."""

_TEXT = {"labelColor": "#444B54", "labelFontSize": 11, "titleColor": INK, "titleFontSize": 12}
CONFIG = {
    "font": "Helvetica, Arial, 'Liberation Sans', sans-serif",
    "background": "white",
    "padding": 8,
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "axis": _TEXT
    | {
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": "#ECEEF0",
        "domainColor": "#C4C8CD",
        "tickColor": "#C4C8CD",
    },
    "axisX": {"labelAngle": 0},
    "legend": _TEXT | {"orient": "top", "titleOrient": "left", "labelLimit": 260, "symbolOpacity": 1},
    "header": _TEXT | {"labelFontSize": 12, "labelFontWeight": "bold", "titleFontWeight": "normal"},
    "title": {"anchor": "start", "color": INK, "fontSize": 13, "subtitleColor": REFERENCE, "offset": 10},
    "mark": {"color": BLUE},
    "line": {"strokeWidth": 2},
    "range": {"category": list(SERIES), "diverging": list(DIVERGING), "heatmap": {"scheme": "cividis"}},
}


def styled(chart: Chart) -> Chart:
    """A copy of a finished chart in the theme. Altair's own theme stays as the user set it."""
    themed: Any = chart.copy(deep=False)
    themed.config = CONFIG
    return themed


def tidy(data: xr.Dataset | xr.DataArray, name: str = "value") -> pd.DataFrame:
    """One row for each cell, with every coordinate as a column. A DataArray's values go in column `name`."""
    table = data.to_dataset(name=name) if isinstance(data, xr.DataArray) else data
    return (table if table.dims else table.expand_dims("index")).to_dataframe().reset_index()


def colour(
    field: str, names: Iterable[str], palette: Mapping[str, str] = TARGETS, title: str | None = None
) -> alt.Color:
    """Colour by `field`. Of the `names` that occur, those in `palette` keep their colours there."""
    present = list(dict.fromkeys(map(str, names)))
    colours = {name: shade for name, shade in palette.items() if name in present}
    spare = [shade for shade in SERIES if shade not in colours.values()]
    others = [name for name in present if name not in colours]
    colours |= {name: spare[i % len(spare)] for i, name in enumerate(others)}
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    legend = alt.Undefined if colours else None
    return alt.Color(field=field, type="nominal", scale=scale, title=title, legend=legend)


def layer_axis(field: str = "layer") -> alt.X:
    return alt.X(
        field=field,
        type="quantitative",
        title="Layer (block index)",
        axis=alt.Axis(format="d", tickMinStep=1, grid=False),
        scale=alt.Scale(zero=False, nice=False, padding=8),
    )


def line_with_band(
    x: alt.X, y: alt.Y, color: alt.Color | None = None, *, low: str = "low", high: str = "high", **line: Any
) -> alt.LayerChart:
    """A line with points over its interval band. `line` adds encodings to the line, such as a tooltip.

    It has no data of its own: give it some with `alt.layer(..., data=rows)`, which can then be faceted.
    """
    base = alt.Chart().encode(x=x, color=alt.Undefined if color is None else color)
    edge = alt.Y(field=low, type="quantitative", **{key: y[key] for key in ("title", "scale", "axis")})
    band = base.mark_area(opacity=0.16).encode(y=edge, y2=alt.Y2(field=high))
    return alt.LayerChart(layer=[band, base.mark_line(point=alt.OverlayMarkDef(size=22)).encode(y=y, **line)])


def reference_line(*, x: float | None = None, y: float | None = None) -> alt.Chart:
    """A dashed line at one value of either axis, to layer under data."""
    at = {"y": alt.datum(y)} if x is None else {"x": alt.datum(x)}
    # Aggregated to one row, or the line would be drawn once for each row of the layer's data.
    once = alt.Chart().transform_aggregate(rows="count()")
    return once.mark_rule(color=REFERENCE, strokeDash=[4, 3]).encode(**at)
