"""Sweeps side by side. Each chart takes scored sweeps."""

from collections.abc import Mapping

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.steering import changes, comparisons
from emosight.analysis.steering.profiles import Profile, profiles
from emosight.core.errors import EmosightError
from emosight.reporting import theme
from emosight.reporting.charts import marks
from emosight.reporting.tables import tidy

_ODD = "Change in score in the steered direction"
_RAISED = "Change in score as the steered axis rises"


def calibrated(relative: xr.Dataset, raw: xr.Dataset) -> alt.TopLevelMixin:
    """The odd part by layer at a norm-calibrated dose, and at the raw dose that matches it best."""
    sweeps = {"relative": _first(relative), "raw": _first(raw)}
    doses = comparisons.matched_doses(*sweeps.values())
    lines = [_curve(sweep, doses[unit], f"{unit} dose {doses[unit]:g}") for unit, sweep in sweeps.items()]
    return _curves(pd.concat(lines), marks.layer_axis())


def architectures(models: Mapping[str, xr.Dataset]) -> alt.TopLevelMixin:
    """The odd part by relative depth for each named model, at its strongest coherent dose."""
    sweeps = {name: _first(scored) for name, scored in models.items()}
    lines = [_curve(one, one.best_dose, f"{name}, dose {one.best_dose:g}") for name, one in sweeps.items()]
    depth = alt.X("depth:Q", title="Relative depth", axis=alt.Axis(format=".0%")).scale(domain=[0, 1])
    return _curves(pd.concat(lines), depth)


def cross_effects(scored: xr.Dataset, controls: xr.Dataset | None = None) -> alt.TopLevelMixin:
    """Each steered axis's effect on each axis's scorer. With controls, a tick marks the scorer's cross-talk."""
    axes = profiles(scored)
    if len(axes) < 2:
        raise EmosightError("Cross effects need a sweep of two directions, and a scorer for each.")
    cross = comparisons.cross_effects(axes, controls)
    rows = tidy(cross)
    rows = rows.assign(panel=rows.scored + " score", row="steering " + rows.steered)
    y = alt.Y("row:N", title=None, sort=None)
    dots = marks.dots_with_intervals(
        y,
        _RAISED,
        "effect",
        color=marks.colour("steered", rows.steered).legend(None),
        tooltip=marks.tooltip(rows, "steered", "scored", "effect", "low", "high", "share", "net"),
    )
    if "expected" in cross:
        crossed = alt.Chart().transform_filter(alt.datum.steered != alt.datum.scored)
        dots += crossed.mark_tick(color=theme.INK, thickness=2, size=22).encode(
            alt.X("expected:Q", title=_RAISED), y
        )
    chart = alt.layer(dots, data=rows).properties(width=theme.PANEL_WIDTH, height=alt.Step(48))
    return theme.styled(chart.facet(column=alt.Column("panel:N", title=None, sort=list(rows.panel.unique()))))


def _first(scored: xr.Dataset) -> Profile:
    if not (found := profiles(changes.checked(scored).assign_attrs(scored.attrs))):
        raise EmosightError("Expected a scored sweep with a dose above 0.")
    return found[0]


def _curve(profile: Profile, alpha: float, name: str) -> pd.DataFrame:
    cells = profile.cells.assign(coherence=changes.coherence(profile.scores).min("sign"))
    rows = tidy(cells.sel(alpha=alpha))
    return rows.assign(sweep=name, depth=rows.layer / profile.last)


def _curves(rows: pd.DataFrame, x: alt.X) -> alt.TopLevelMixin:
    y = alt.Y("estimate:Q", title=_ODD)
    details = marks.tooltip(rows, "sweep", "layer", "relative_dose", "estimate", "low", "high", "coherence")
    colour = marks.colour("sweep", rows.sweep).legend(columns=2)
    lines = marks.line_with_band(x, y, colour, tooltip=details)
    chart = alt.layer(marks.reference_line(y=0), lines, *marks.broken_cells(rows, x, y), data=rows)
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.HEIGHT))
