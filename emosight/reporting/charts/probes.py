"""Probes: their scores by layer, their transfer, their nonlinear gain, and their course over training."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.probes.comparisons import best_cell, main_kind, nonlinear_kinds
from emosight.analysis.probes.kinds import KINDS
from emosight.core.errors import choose
from emosight.core.provenance import require
from emosight.reporting import theme
from emosight.reporting.charts import marks
from emosight.reporting.tables import tidy

POOLINGS = {"last": "Last token", "mean": "Mean over tokens"}
LINES = {"best surface baseline": [6, 3], "shuffled labels": [1, 2]}


def probe_accuracy(probes: xr.Dataset, *, kind: str | None = None) -> alt.TopLevelMixin:
    """Each target's held-out score by layer, with its interval, its best surface baseline and its null."""
    one, score = _one_kind(probes, kind)
    names = [name for name in ("score", "low", "high", "p_value", "chance") if name in one]
    beside = (
        {"best surface baseline": one.baseline.max("surface"), "shuffled labels": one.null}
        if "null" in one
        else {}
    )
    rows = _rows(one[names].assign(beside))
    colour = marks.colour("target", rows.target)
    levels = (
        alt.Chart()
        .transform_aggregate(rows="count()", groupby=["target", *LINES])
        .transform_fold(list(LINES), as_=["line", "level"])
        .mark_rule(strokeWidth=1.5)
        .encode(
            y=score("level:Q"),
            color=colour,
            strokeDash=alt.StrokeDash("line:N", title=None).scale(
                domain=list(LINES), range=list(LINES.values())
            ),
        )
    )
    curves = marks.line_with_band(
        marks.layer_axis(), score("score:Q"), colour, tooltip=marks.tooltip(rows, "target", "layer", *names)
    )
    return _by_pooling(alt.layer(_chance(score), levels, curves, data=rows), rows)


def transfer(probes: xr.Dataset, *, kind: str | None = None) -> alt.TopLevelMixin:
    """The best layer's score on each type of stimulus when the probe was trained on the other types."""
    require(probes, "probes of stimuli of two types or more", "transfer")
    one, score = _one_kind(probes, kind)
    rows = _rows(one[["transfer", "transfer_low", "transfer_high", "transfer_layer", "chance"]]).dropna(
        subset="transfer"
    )
    base = alt.Chart().encode(
        x=alt.X("type:N", title="Type left out of training"),
        xOffset="target:N",
        color=marks.colour("target", rows.target),
    )
    tooltip = marks.tooltip(
        rows, "target", "type", "transfer_layer", "transfer", "transfer_low", "transfer_high"
    )
    chart = alt.layer(
        _chance(score),
        base.mark_rule(strokeWidth=2).encode(y=score("transfer_low:Q"), y2="transfer_high:Q"),
        base.mark_circle(size=70, opacity=1).encode(y=score("transfer:Q"), tooltip=tooltip),
        data=rows,
    )
    return _by_pooling(chart, rows)


def nonlinear_gain(probes: xr.Dataset) -> alt.TopLevelMixin:
    """What each nonlinear kind of probe adds to the linear probe's accuracy, by layer."""
    require(probes, "probes of kind rbf or mlp", "gain")
    names = ["gain", "gain_low", "gain_high"]
    rows = _rows(probes[names].sel(kind=nonlinear_kinds(probes)))
    curves = marks.line_with_band(
        marks.layer_axis(),
        alt.Y("gain:Q", title="Gain in accuracy over linear", axis=alt.Axis(format=".0%")),
        marks.colour("kind", rows.kind, {}, "Probe"),
        low="gain_low",
        high="gain_high",
        tooltip=marks.tooltip(rows, "kind", "layer", *names),
    )
    chart = alt.layer(marks.reference_line(y=0), curves, data=rows)
    return _by_pooling(chart, rows, row=alt.Row("target:N", title=None, sort=list(probes.target.values)))


def checkpoints(probes: Mapping[str, xr.Dataset]) -> alt.TopLevelMixin:
    """Each target's best score at each checkpoint, from probes by the checkpoint's name, in training order."""
    found = []
    for name, result in probes.items():
        one, score = _one_kind(result, None)
        for target in one.target.values:
            best = best_cell(one.sel(target=target))
            cell = {key: best[key].item() for key in ("target", "pooling", "layer", "score", "low", "high")}
            found.append({"checkpoint": name, **cell, "baseline": float(best.baseline.max())})
    rows = pd.DataFrame(found)
    x = alt.X("checkpoint:O", title="Checkpoint", sort=list(probes), axis=alt.Axis(labelAngle=-30))
    colour = marks.colour("target", rows.target)
    tooltip = marks.tooltip(
        rows, "checkpoint", "target", "pooling", "layer", "score", "low", "high", "baseline"
    )
    chart = alt.layer(
        alt.Chart()
        .mark_line(strokeDash=[6, 3], strokeWidth=1.5)
        .encode(x=x, y=score("baseline:Q"), color=colour),
        marks.line_with_band(x, score("score:Q"), colour, tooltip=tooltip),
        data=rows,
    )
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.HEIGHT))


def _one_kind(probes: xr.Dataset, kind: str | None) -> tuple[xr.Dataset, Callable[[str], alt.Y]]:
    """The probes of that kind, and the axis for their scores."""
    require(probes, "probes", "score", "low", "high")
    probes = probes.expand_dims([dim for dim in ("target", "kind", "pooling") if dim not in probes.dims])
    name = kind or main_kind(probes)
    one = choose("kind of probe", name, {str(k): probes.sel(kind=k) for k in probes.kind.values})
    title, style = ("Held-out Pearson r", ".1f") if KINDS[name].rated else ("Held-out accuracy", ".0%")
    return one, partial(
        alt.Y, title=title, axis=alt.Axis(format=style), scale=alt.Scale(zero=False, domainMax=1)
    )


def _chance(score: Callable[[str], alt.Y]) -> alt.LayerChart:
    level = alt.Chart().transform_aggregate(chance="max(chance)").encode(y=score("chance:Q"))
    label = level.mark_text(text="chance", align="left", dy=-7, color=theme.REFERENCE).encode(x=alt.value(4))
    return alt.LayerChart(layer=[level.mark_rule(color=theme.REFERENCE), label])


def _rows(data: xr.Dataset) -> pd.DataFrame:
    rows = tidy(data)
    return rows.assign(pooling=rows.pooling.replace(POOLINGS))


def _by_pooling(chart: Any, rows: pd.DataFrame, **facets: Any) -> alt.TopLevelMixin:
    alone = rows.pooling.nunique() == 1
    panel = chart.properties(
        width=theme.WIDTH if alone else theme.PANEL_WIDTH,
        height=theme.PANEL_HEIGHT if facets else theme.HEIGHT,
    )
    return theme.styled(panel.facet(column=alt.Column("pooling:N", title=None), **facets))
