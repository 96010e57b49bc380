"""The axes, colours and marks that charts are built from."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import altair as alt
import pandas as pd

from emosight.analysis.steering.changes import COHERENT, coherent_enough
from emosight.reporting import theme


def colour(
    field: str, names: Iterable[str], palette: Mapping[str, str] = theme.TARGETS, title: str | None = None
) -> alt.Color:
    """Colour by `field`. Of the `names` that occur, those in `palette` keep their colours there."""
    present = list(dict.fromkeys(map(str, names)))
    colours = {name: shade for name, shade in palette.items() if name in present}
    spare = [shade for shade in theme.SERIES if shade not in colours.values()]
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
    return once.mark_rule(color=theme.REFERENCE, strokeDash=[4, 3]).encode(**at)


def by_sign(rows: pd.DataFrame) -> alt.Color:
    return colour("steering", rows.steering, theme.SIGNS, "Steering")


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
        reference_line(x=0),
        base.mark_rule(strokeWidth=2).encode(x=x("low:Q"), x2="high:Q"),
        base.mark_circle(size=70, opacity=1).encode(x=x(f"{value}:Q")),
    )
