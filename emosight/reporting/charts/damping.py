"""What suppression removes and costs."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.intervals import interval_of
from emosight.analysis.steering.changes import COHERENT
from emosight.analysis.steering.profiles import primary_scorer
from emosight.core.provenance import require
from emosight.reporting import theme
from emosight.reporting.charts import marks, views
from emosight.reporting.tables import tidy

_COSTS = {
    "model_perplexity_ratio": "Suppressed model, on ordinary text",
    "text_perplexity_ratio": "Suppressed replies, by the unsuppressed model",
}


def suppression(suppressed: xr.Dataset, *, scorer: str | None = None) -> alt.TopLevelMixin:
    """The affect that each range of layers removes for each sign of prompt, beside the controls."""
    require(suppressed, "the result of suppression", "removed")
    view = views.pick(suppressed, "scorer", scorer or primary_scorer(suppressed, suppressed.direction.item()))
    rows = _rows(interval_of(view, "removed").assign(affect=view.affect, coherence=view.coherence))
    own, y = rows.kind == "own", _ranges()
    rows[["low", "high"]] = rows[["low", "high"]].where(own)
    rows["layers"] = rows.layers.where(own, rows.layers + ", controls")
    dots = marks.dots_with_intervals(
        y,
        "Affect removed (all of it at the tick)",
        color=marks.colour("shade", [*theme.SIGNS, ""], theme.SIGNS | {"": theme.NEUTRAL}).legend(None),
        tooltip=marks.tooltip(rows, "kind", "layers", "estimate", "low", "high", "coherence"),
    )
    whole = alt.Chart().mark_tick(color=theme.INK, thickness=2).encode(x="affect:Q", y=y)
    broken = alt.Chart().mark_text(text="×", fontSize=22, color=theme.INK).encode(x="estimate:Q", y=y)
    chart = alt.layer(
        dots,
        whole.transform_filter("datum.kind == 'own'"),
        broken.transform_filter(f"datum.kind == 'own' && datum.coherence < {COHERENT - 1e-9}"),
        data=rows.assign(shade=rows.prompts.where(own, ""), panel=rows.prompts + " prompts"),
    )
    panels = chart.properties(width=theme.PANEL_WIDTH, height=alt.Step(28))
    return theme.styled(
        panels.facet(column=alt.Column("panel:N", title=None), title=views.heading(view, "Suppression"))
    )


def suppression_cost(suppressed: xr.Dataset) -> alt.TopLevelMixin:
    """By how much each range of layers multiplies perplexity."""
    require(suppressed, "the result of suppression", *_COSTS)
    own = suppressed.isel(arm=suppressed.kind.values == "own")
    rows = pd.concat(_rows(interval_of(own, name)).assign(cost=title) for name, title in _COSTS.items())
    x = alt.X("estimate:Q", title="Perplexity, as a multiple of the baseline's").scale(
        type="log", nice=False, padding=10
    )
    base = alt.Chart().encode(
        y=_ranges(),
        yOffset="prompts:N",
        color=marks.colour("prompts", rows.prompts, theme.SIGNS | {"none": theme.INK}, "Prompts").legend(
            values=sorted(set(rows.prompts) - {"none"})
        ),
        tooltip=marks.tooltip(rows, "layers", "estimate", "low", "high"),
    )
    chart = alt.layer(
        marks.reference_line(x=1),
        base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", title=x["title"]), x2="high:Q"),
        base.mark_circle(size=70, opacity=1).encode(x),
        data=rows,
    )
    panels = chart.properties(width=theme.PANEL_WIDTH, height=max(120, 36 * own.sizes["arm"]))
    return theme.styled(
        panels.facet(column=alt.Column("cost:N", title=None)).resolve_scale(yOffset="independent")
    )


def _rows(intervals: xr.Dataset) -> pd.DataFrame:
    rows = tidy(intervals)
    return rows.assign(prompts=rows.sign.map(theme.SIGN_NAMES) if "sign" in rows else "none")


def _ranges() -> alt.Y:
    return alt.Y("layers:N", title="Layers", sort=alt.EncodingSortField("arm", op="min"))
