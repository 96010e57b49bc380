"""One look for every chart: colour-blind-safe colours (Okabe and Ito's), sizes and type."""

from typing import Any, TypeVar

import altair as alt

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
TYPESET = {"typeset": True}
"""The `usermeta` of a chart whose words were placed for its width, which the page must then keep."""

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
