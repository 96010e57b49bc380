"""A sweep's effects by dose and by layer. Each chart takes the result of `effects`."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.steering.profiles import with_axes
from emosight.core.provenance import require
from emosight.reporting import theme
from emosight.reporting.charts import marks, views
from emosight.reporting.sweeps.featured import featured_cell
from emosight.reporting.tables import tidy

_DETAILS = ("layer", "dose", "relative_dose", "absolute", "effect", "low", "high", "significant", "coherence")
_PARTS = {views.ODD: theme.GREEN, views.EVEN: theme.ORANGE}


def dose_response(
    effects: xr.Dataset, *, layer: int | None = None, direction: str | None = None, scorer: str | None = None
) -> alt.TopLevelMixin:
    """Score against dose at one layer, by default the featured: beside the baseline, and as a change."""
    view = _view(effects, direction, scorer)
    view = views.pick(view, "layer", featured_cell(_rows(view))[0] if layer is None else layer)
    # Both signs' lines start from the baseline.
    start = view.isel(alpha=[0]).drop_vars("relative_dose", errors="ignore").assign_coords(alpha=[0.0])
    at_zero = _rows(start).assign(effect=0.0, low=0.0, high=0.0, significant=False, coherence=1.0)
    for end in ("", "_low", "_high"):
        at_zero[f"absolute{end}"] = at_zero[f"baseline{end}"]
    rows = pd.concat([at_zero, _rows(view).query("alpha > 0")])
    x = alt.X("dose:Q", title=views.dose_title(view))
    return _level_and_change(rows, x, views.heading(view, f"Dose response at layer {view.layer.item()}"))


def layer_profile(
    effects: xr.Dataset,
    *,
    alpha: float | None = None,
    direction: str | None = None,
    scorer: str | None = None,
) -> alt.TopLevelMixin:
    """Score against layer at one dose, by default the featured: beside the baseline, and as a change."""
    view = _at_dose(_view(effects, direction, scorer), alpha)
    title = views.heading(view, f"Layer profile at dose {view.alpha.item():g}")
    return _level_and_change(_rows(view), marks.layer_axis(), title)


def asymmetry(
    effects: xr.Dataset,
    *,
    alpha: float | None = None,
    direction: str | None = None,
    scorer: str | None = None,
) -> alt.TopLevelMixin:
    """The odd and even parts of the change by layer at one dose; for a sweep of one layer, by dose."""
    require(effects, "the effects of a sweep of both signs", "odd", "even")
    view = _view(effects, direction, scorer)
    if view.sizes["layer"] == 1 and alpha is None:
        x, where = alt.X("alpha:Q", title=views.dose_title(view)), f"layer {view.layer.item()}"
    else:
        view = _at_dose(view, alpha)
        x, where = marks.layer_axis(), f"dose {view.alpha.item():g}"
    tables = []
    for name, label in zip(("odd", "even"), _PARTS, strict=True):
        names = {name: "effect"} | {f"{name}_{end}": end for end in ("low", "high", "significant")}
        part = view[list(names)].rename(names).assign(coherence=view.coherence.min("sign"))
        tables.append(tidy(part).assign(part=label))
    rows, y = pd.concat(tables), alt.Y("effect:Q", title=views.CHANGE)
    lines = marks.line_with_band(
        x, y, marks.colour("part", _PARTS, _PARTS), tooltip=marks.tooltip(rows, "part", *_DETAILS)
    )
    chart = alt.layer(marks.reference_line(y=0), lines, *marks.broken_cells(rows, x, y), data=rows)
    title = views.heading(view, f"The two parts of the change at {where}")
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.HEIGHT, title=title))


def coherence(effects: xr.Dataset, *, direction: str | None = None) -> alt.TopLevelMixin:
    """The share of coherent texts in each cell."""
    view = _view(effects, direction, None)
    rows = views.signed(tidy(view[["coherence"]])).drop_duplicates(["layer", "dose"])
    x = alt.X("layer:O", title="Layer (block index)", axis=alt.Axis(labelOverlap=True))
    y = alt.Y("dose:O", title=views.dose_title(view), sort="descending", axis=alt.Axis(format="+~g"))
    shade = alt.Color(
        "coherence:Q", title="Coherent texts", legend=alt.Legend(format=".0%", values=[0, 0.5, 1])
    )
    cells = alt.Chart().mark_rect(stroke="white")
    cells = cells.encode(x, y, shade.scale(domain=[0, 1], range=[theme.ORANGE, "#E3F1FA"], interpolate="rgb"))
    chart = alt.layer(
        cells.encode(tooltip=marks.tooltip(rows, *_DETAILS)), *marks.broken_cells(rows, x, y), data=rows
    )
    width = min(theme.WIDTH, max(theme.SMALL, 60 * rows.layer.nunique()))
    return theme.styled(chart.properties(width=width, height=max(190, 18 * rows.dose.nunique())))


def relative_dose(effects: xr.Dataset) -> alt.TopLevelMixin:
    """What each raw dose amounts to at each layer, as a share of the residual norm there."""
    require(effects, "the effects of a sweep", "relative_dose")
    view = _view(effects, None, None)
    rows = tidy(view.relative_dose.reset_coords(drop=True), "share").query("alpha > 0")
    chart = (
        alt.Chart(rows, width=theme.WIDTH, height=theme.HEIGHT)
        .mark_line(point=True)
        .encode(
            x=marks.layer_axis(),
            y=alt.Y("share:Q", title="Relative dose (× residual norm)").scale(type="log"),
            color=alt.Color("alpha:O", title="Raw dose").scale(scheme="cividis"),
            tooltip=marks.tooltip(rows, "layer", "alpha", "share"),
        )
    )
    return theme.styled(chart)


def _view(effects: xr.Dataset, direction: str | None, scorer: str | None) -> xr.Dataset:
    require(effects, "the result of effects", "effect", "absolute", "layer", "alpha", "sign")
    return with_axes(views.one_view(effects, direction, scorer), "layer")


def _at_dose(view: xr.Dataset, alpha: float | None) -> xr.Dataset:
    return views.pick(view, "alpha", featured_cell(_rows(view))[1] if alpha is None else alpha)


def _rows(view: xr.Dataset) -> pd.DataFrame:
    return views.signed(tidy(view[[name for name in view if not str(name).startswith(("odd", "even"))]]))


def _level_and_change(rows: pd.DataFrame, x: alt.X, title: alt.Title) -> alt.TopLevelMixin:
    colour, details = marks.by_sign(rows), marks.tooltip(rows, *_DETAILS)
    level = alt.Y("absolute:Q", title="Score (baseline dashed)", scale=alt.Scale(domain=[-1, 1]))
    change = alt.Y("effect:Q", title=views.CHANGE)
    once = alt.Chart().transform_aggregate(low="min(baseline_low)", high="max(baseline_high)")
    panels = (
        alt.layer(
            once.mark_rule(color=theme.REFERENCE, strokeWidth=3).encode(
                x=alt.value(1.5), y=alt.Y("low:Q", title=level["title"]), y2="high:Q"
            ),
            marks.reference_line(y=float(rows.baseline.iloc[0])),
            marks.line_with_band(x, level, colour, low="absolute_low", high="absolute_high", tooltip=details),
            *marks.broken_cells(rows, x, level),
        ),
        alt.layer(
            marks.reference_line(y=0),
            marks.line_with_band(x, change, colour, tooltip=details),
            *marks.broken_cells(rows, x, change),
        ),
    )
    sized = [panel.properties(width=theme.PANEL_WIDTH, height=theme.HEIGHT) for panel in panels]
    return theme.styled(alt.hconcat(*sized, data=rows, title=title))
