"""What a sweep's findings are checked with: windows, controls, and the scorers' agreement."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.agreement import correlations
from emosight.analysis.steering.profiles import RULES, primary_scorer
from emosight.analysis.steering.resampling import mean_interval
from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.provenance import require
from emosight.reporting import theme
from emosight.reporting.charts import marks, views
from emosight.reporting.tables import tidy

_ARMS = {
    "own": ("the direction", theme.GREEN),
    "resampled": ("resampled stimuli", theme.SKY),
    "prompting": ("asked in the prompt", theme.ORANGE),
    "shuffled": ("shuffled labels", theme.NEUTRAL),
    "random": ("random directions", theme.NEUTRAL),
    "noise floor": ("negligible dose", theme.REFERENCE),
}
_CELLS = {"peak": "Peak effect", "uneven": "Where the signs differ most", "late": "Lowest late effect"}
_NO_WINDOW = "no window: no coherent layer has a significant effect"


def windows(
    windows: xr.Dataset, *, direction: str | None = None, scorer: str | None = None
) -> alt.TopLevelMixin:
    """Each sign's causal window at each dose, with its peak and the intervals of its edges, or a note of none."""
    require(windows, "the result of windows", "start", "end", "found")
    view = views.one_view(windows, direction, scorer)
    rows = views.signed(tidy(view))
    rows = rows.assign(note=rows.steering + ", " + _NO_WINDOW)
    base = alt.Chart().encode(
        y=alt.Y("alpha:O", title=views.dose_title(view), sort="descending"),
        yOffset=alt.YOffset("steering:N").scale(domain=sorted(set(rows.steering), reverse=True)),
        color=marks.by_sign(rows),
    )
    found = base.transform_filter("datum.found").encode(
        tooltip=marks.tooltip(rows, "dose", "start", "peak", "end", "width", "start_is_bound", "end_is_bound")
    )
    chart = alt.layer(
        found.mark_rule(strokeWidth=1.5).encode(marks.layer_axis("start_low"), x2="end_high:Q"),
        found.mark_rule(strokeWidth=14, opacity=0.45).encode(marks.layer_axis("start"), x2="end:Q"),
        found.mark_point(shape="diamond", filled=True, size=110, opacity=1).encode(marks.layer_axis("peak")),
        base.transform_filter("!datum.found")
        .mark_text(align="left", fontStyle="italic")
        .encode(x=alt.value(8), text="note:N"),
        data=rows,
    )
    height = max(190, 44 * rows.alpha.nunique())
    return theme.styled(
        chart.properties(width=theme.WIDTH, height=height, title=views.heading(view, "Windows"))
    )


def controls(
    controls: xr.Dataset, *, direction: str | None = None, scorer: str | None = None
) -> alt.TopLevelMixin:
    """The odd and even parts of the direction beside those of its controls, in each chosen cell."""
    require(controls, "the result of controls", "score", "kind")
    direction = direction or str(controls.target.data[0])
    views.pick(xr.Dataset(coords={"direction": pd.unique(controls.target.data)}), "direction", direction)
    view = controls.isel(arm=controls.target == direction).assign_coords(direction=direction)
    view = views.pick(view, "scorer", scorer or primary_scorer(view, direction))
    data = changes.checked(view)
    moved = changes.change(data)
    halves = {views.ODD: mean_interval(changes.odd_part(moved), RULES.confidence, changes.odd_scale(data))}
    if changes.two_sided(moved):
        halves[views.EVEN] = mean_interval(
            changes.even_part(moved), RULES.confidence, changes.change_scale(data)
        )
    rows = pd.concat(tidy(half).assign(part=name) for name, half in halves.items())
    shades = dict(_ARMS.values())
    rows = rows.assign(arm=rows.kind.map(lambda kind: _ARMS[kind][0]))
    # A cloud of control directions is read as a whole, without an interval for each.
    rows[["low", "high"]] = rows[["low", "high"]].where(rows.kind.isin(["own", "prompting", "noise floor"]))
    cells = []
    for own in rows.query("kind == 'own'").drop_duplicates("cell").itertuples():
        arms = rows[rows.cell == own.cell]
        dots = marks.dots_with_intervals(
            alt.Y("arm:N", title=None).scale(domain=[arm for arm in shades if arm in set(arms.arm)]),
            views.CHANGE,
            color=marks.colour("arm", rows.arm, shades).legend(None),
            tooltip=marks.tooltip(rows, "member", "estimate", "low", "high"),
        )
        panel = alt.layer(dots, data=arms).properties(width=theme.PANEL_WIDTH, height=alt.Step(24))
        place = f"{_CELLS[str(own.cell)]}: layer {own.layer}, dose {own.alpha:g}"
        cells.append(panel.facet(column=alt.Column("part:N", sort=list(halves), title=place)))
    title = views.heading(view, f"Controls on {view.sizes['prompt']} held-out prompts")
    return theme.styled(alt.vconcat(*cells, title=title))


def scorer_agreement(scored: xr.Dataset) -> alt.TopLevelMixin:
    """The correlation of each pair of scorers over the coherent texts."""
    rows = tidy(correlations(scored)).query("scorer < other")
    rows = rows.assign(pair=rows.scorer.map(views.short) + " and " + rows.other.map(views.short))
    dots = marks.dots_with_intervals(
        alt.Y("pair:N", title=None, axis=alt.Axis(labelLimit=420)),
        f"Pearson's r ({INTERVAL} over prompts)",
        tooltip=marks.tooltip(rows, "scorer", "other", "estimate", "low", "high"),
    )
    chart = alt.layer(dots, data=rows).encode(x=alt.X().scale(domain=[-1, 1]))
    return theme.styled(chart.properties(width=theme.PANEL_WIDTH, height=alt.Step(32)))
