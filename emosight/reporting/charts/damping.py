"""What suppression removes and costs, and how steering moves answers."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.intervals import interval_of
from emosight.analysis.steering.changes import COHERENT
from emosight.analysis.steering.profiles import primary_scorer
from emosight.core.provenance import require
from emosight.core.text import printable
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


def behaviour(asked: xr.Dataset, *, direction: str | None = None) -> alt.TopLevelMixin:
    """The change in the matching answer's probability at each dose and layer, beside the random directions'."""
    require(asked, "the result of behaviour", "effect", "control_effect")
    view = views.pick(asked, "direction", direction or asked.direction.values[0])
    cells = views.signed(tidy(view[["effect", "low", "high"]]))
    unsteered = cells.drop_duplicates("layer").assign(dose=0.0, effect=0.0, low=0.0, high=0.0)
    controls = view.control_effect.isel(control=slice(2000 // view.sizes["layer"]))
    random = views.signed(tidy(controls, "random").assign(alpha=float(view.alpha.max())))
    rows = pd.concat([cells, unsteered, random])
    x = alt.X("dose:Q", title=views.dose_title(view)).scale(padding=12, nice=False)
    y = alt.Y("effect:Q", title="Change in the matching answer's probability")
    chart = alt.layer(
        marks.reference_line(y=0),
        alt.Chart().mark_circle(color=theme.NEUTRAL).encode(x, alt.Y("random:Q", title=y["title"])),
        marks.line_with_band(
            x, y, tooltip=marks.tooltip(rows, "dose", "effect", "low", "high")
        ).transform_filter("isValid(datum.effect)"),
        data=rows.assign(place="Layer " + rows.layer.astype(str)),
    )
    panels = chart.properties(width=theme.PANEL_WIDTH, height=theme.HEIGHT)
    title = f"Steering {printable(view.direction.item())} (random directions in grey)"
    return theme.styled(panels.facet(alt.Facet("place:N", title=None, sort=None), columns=2, title=title))


def _rows(intervals: xr.Dataset) -> pd.DataFrame:
    rows = tidy(intervals)
    return rows.assign(prompts=rows.sign.map(theme.SIGN_NAMES) if "sign" in rows else "none")


def _ranges() -> alt.Y:
    return alt.Y("layers:N", title="Layers", sort=alt.EncodingSortField("arm", op="min"))
