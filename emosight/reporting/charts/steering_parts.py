"""What the charts of a sweep share: picking a slice of a result, and marks for its cells."""

import re
from functools import partial
from typing import Any

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.steering.changes import COHERENT, coherent_enough
from emosight.analysis.steering.profiles import primary_scorer, studied_directions, with_axes
from emosight.core.errors import EmosightError, suggestion
from emosight.core.provenance import settings_of
from emosight.reporting import theme

CHANGE = "Change in score from baseline"
ODD, EVEN = "in the steered direction (odd part)", "shared by both signs (even part)"


def pick(data: xr.Dataset, axis: str, value: Any) -> xr.Dataset:
    data = with_axes(data, axis)
    known = data[axis].data.tolist()
    if value not in known:
        raise EmosightError(f"This result has no {axis} {value!r}. {suggestion(value, known)}")
    return data.sel({axis: value})


def one_view(data: xr.Dataset, direction: str | None, scorer: str | None) -> xr.Dataset:
    """One direction by one scorer: by default the first direction, by the scorer that measures it."""
    data = with_axes(data, "direction", "scorer", "alpha", "sign")
    direction = direction or studied_directions(data)[0]
    return pick(pick(data, "direction", direction), "scorer", scorer or primary_scorer(data, direction))


def dose_title(data: xr.Dataset) -> str:
    raw = settings_of(data, "sweep").get("unit") == "raw"
    return "Raw dose (length of the added vector)" if raw else "Relative dose (× residual norm)"


def heading(data: xr.Dataset, text: str) -> alt.Title:
    return alt.Title(
        text, subtitle=f"Direction: {data.direction.item()}. Scorer: {short(data.scorer.item())}"
    )


def short(scorer: str) -> str:
    """A scorer's name without its model's owner or folder."""
    return re.sub(r"(^|@)[^:@]*/(?=.)", r"\1", scorer)


def signed(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(steering=rows.sign.map(theme.SIGN_NAMES), dose=rows.sign * rows.alpha + 0.0)


def by_sign(rows: pd.DataFrame) -> alt.Color:
    return theme.colour("steering", rows.steering, theme.SIGNS, "Steering")


def tooltip(rows: pd.DataFrame, *fields: str) -> list[alt.Tooltip]:
    """Of those `fields` that the rows have."""
    return [
        alt.Tooltip(f"{name}:Q", format=".3~f") if rows[name].dtype.kind == "f" else alt.Tooltip(f"{name}:N")
        for name in fields
        if name in rows
    ]


def broken_cells(rows: pd.DataFrame, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """A layer of crosses over the cells that are too incoherent for a finding, if there are any."""
    broken = rows[~coherent_enough(rows.coherence)].assign(mark=f"under {COHERENT:.0%} coherent")
    cross = alt.Shape("mark:N", title=None).scale(range=["M-1,-1L1,1M-1,1L1,-1"])
    marks = alt.Chart(broken).mark_point(color=theme.INK, size=60, strokeWidth=1.5, opacity=1)
    return [] if broken.empty else [marks.encode(x, y, cross)]


def dots_with_intervals(y: alt.Y, title: str, value: str = "estimate", **encoding: Any) -> Any:
    """A dot on a line from `low` to `high` in each row, beside a line at zero."""
    base = alt.Chart().encode(y=y, **encoding)
    x = partial(alt.X, title=title, axis=alt.Axis(tickCount=4))
    return alt.layer(
        theme.reference_line(x=0),
        base.mark_rule(strokeWidth=2).encode(x=x("low:Q"), x2="high:Q"),
        base.mark_circle(size=70, opacity=1).encode(x=x(f"{value}:Q")),
    )
