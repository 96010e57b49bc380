"""What a sweep's findings are checked with: windows, controls, and the scorers' agreement."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis import changes
from emosight.analysis.agreement import correlations
from emosight.analysis.profiles import RULES, primary_scorer
from emosight.analysis.resampling import mean_interval
from emosight.core.provenance import require
from emosight.reporting import theme
from emosight.reporting.charts import steering_parts as parts

_ARMS = {
    "own": ("the direction", theme.GREEN),
    "resampled": ("resampled stimuli", theme.SKY),
    "prompting": ("asked in the prompt", theme.ORANGE),
    "shuffled": ("shuffled labels", theme.NEUTRAL),
    "random": ("random directions", theme.NEUTRAL),
    "noise floor": ("negligible dose", theme.REFERENCE),
}


def windows(
    windows: xr.Dataset, *, direction: str | None = None, scorer: str | None = None
) -> alt.TopLevelMixin:
    """Each sign's causal window at each dose, with its peak and the intervals of its edges."""
    require(windows, "the result of windows", "start", "end", "found")
    view = parts.one_view(windows, direction, scorer)
    rows = parts.signed(theme.tidy(view)).query("found")
    base = alt.Chart(rows).encode(
        y=alt.Y("alpha:O", title=parts.dose_title(view), sort="descending"),
        yOffset="steering:N",
        color=parts.by_sign(rows),
        tooltip=parts.tooltip(
            rows, "dose", "start", "peak", "end", "width", "start_is_bound", "end_is_bound"
        ),
    )
    chart = alt.layer(
        base.mark_rule(strokeWidth=1.5).encode(theme.layer_axis("start_low"), x2="end_high:Q"),
        base.mark_rule(strokeWidth=14, opacity=0.45).encode(theme.layer_axis("start"), x2="end:Q"),
        base.mark_point(shape="diamond", filled=True, size=110, opacity=1).encode(theme.layer_axis("peak")),
    )
    height = max(190, 44 * rows.alpha.nunique())
    return theme.styled(
        chart.properties(width=theme.WIDTH, height=height, title=parts.heading(view, "Windows"))
    )


def controls(
    controls: xr.Dataset, *, direction: str | None = None, scorer: str | None = None
) -> alt.TopLevelMixin:
    """The odd and even parts of the direction beside those of its controls, in each chosen cell."""
    require(controls, "the result of controls", "score", "kind")
    direction = direction or str(controls.target.data[0])
    parts.pick(xr.Dataset(coords={"direction": pd.unique(controls.target.data)}), "direction", direction)
    view = controls.isel(arm=controls.target == direction).assign_coords(direction=direction)
    view = parts.pick(view, "scorer", scorer or primary_scorer(view, direction))
    data = changes.checked(view)
    moved = changes.change(data)
    halves = {
        "Odd part": mean_interval(changes.odd_part(moved), RULES.confidence, changes.least_odd_jump(data))
    }
    if changes.two_sided(moved):
        halves["Even part"] = mean_interval(
            changes.even_part(moved), RULES.confidence, changes.least_jump(data)
        )
    rows = pd.concat(theme.tidy(half).assign(part=name) for name, half in halves.items())
    own = rows.query("kind == 'own'")
    places = {row.cell: f"{row.cell}: layer {row.layer}, dose {row.alpha:g}" for row in own.itertuples()}
    shades = dict(_ARMS.values())
    rows = rows.assign(arm=rows.kind.map(lambda kind: _ARMS[kind][0]), place=rows.cell.map(places))
    # A cloud of control directions is read as a whole, without an interval for each.
    rows[["low", "high"]] = rows[["low", "high"]].where(rows.kind.isin(["own", "prompting", "noise floor"]))
    dots = parts.dots_with_intervals(
        alt.Y("arm:N", sort=list(shades), title=None),
        parts.CHANGE,
        color=theme.colour("arm", rows.arm, shades).legend(None),
        tooltip=parts.tooltip(rows, "member", "estimate", "low", "high"),
    )
    chart = alt.layer(dots, data=rows).properties(width=theme.PANEL_WIDTH, height=alt.Step(24))
    panels = chart.facet(
        row=alt.Row("place:N", sort=list(places.values()), title=None).header(
            labelAngle=0, labelOrient="top"
        ),
        column=alt.Column("part:N", sort=list(halves), title=None),
        title=parts.heading(view, f"Controls on {view.sizes['prompt']} held-out prompts"),
    )
    return theme.styled(panels.resolve_scale(y="independent"))


def scorer_agreement(scored: xr.Dataset) -> alt.TopLevelMixin:
    """The correlation of each pair of scorers over the coherent texts."""
    rows = theme.tidy(correlations(scored)).query("scorer < other")
    rows = rows.assign(pair=rows.scorer.str.split("/").str[-1] + " and " + rows.other.str.split("/").str[-1])
    dots = parts.dots_with_intervals(
        alt.Y("pair:N", title=None, axis=alt.Axis(labelLimit=420)),
        "Pearson's r (95% interval over prompts)",
        tooltip=parts.tooltip(rows, "scorer", "other", "estimate", "low", "high"),
    )
    return theme.styled(alt.layer(dots, data=rows).properties(width=theme.PANEL_WIDTH, height=alt.Step(32)))
