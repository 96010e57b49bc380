"""A readout's accuracy, and the texts that it followed: token by token, and across the circumplex."""

from collections.abc import Iterator
from textwrap import shorten
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.errors import EmosightError, choose
from emosight.core.provenance import require, settings_of
from emosight.core.text import printable
from emosight.reporting import theme
from emosight.reporting.charts import marks
from emosight.reporting.tables import tidy

SPREADS = 5
"""Single tokens range far wider than whole texts. Colours end this many of the ratings' deviations out."""
TINT = 0.7
"""The deepest colour that dark text stays legible on."""
MOST_TEXTS, MOST_TOKENS, MOST_POINTS = len(theme.SERIES), 600, 1000
_COLUMNS, _LINE_HEIGHT = 84, 20


def colour_range(one_target: xr.Dataset) -> list[float]:
    centre, spread = float(one_target.get("centre", 0)), float(one_target.get("spread", 1))
    return [centre - SPREADS * spread, centre, centre + SPREADS * spread]


def readout_accuracy(readout: xr.Dataset) -> alt.TopLevelMixin:
    """Each layer's r over the folds, with the chosen one ringed, and held-out readings against the ratings."""
    require(readout, "a readout from fit_readout", "score", "prediction", "rating")
    readout = readout if "target" in readout.dims else readout.expand_dims("target")
    rows = tidy(readout[["score", "low", "high", "layer"]])
    x, colour = marks.layer_axis("tried_layer"), marks.colour("target", rows.target)
    y = alt.Y("score:Q", title="Pearson r over the folds", axis=alt.Axis(), scale=alt.Scale(domainMax=1))
    tooltip = ["target:N", alt.Tooltip("tried_layer:Q", title="layer"), alt.Tooltip("score:Q", format=".3f")]
    ring = alt.Chart().transform_filter("datum.layer == datum.tried_layer").mark_point(size=160, opacity=1)
    by_layer = alt.layer(
        marks.line_with_band(x, y, colour, tooltip=tooltip), ring.encode(x=x, y=y, color=colour), data=rows
    )
    side = {"width": theme.PANEL_HEIGHT, "height": theme.PANEL_HEIGHT}
    panels = [by_layer, *(_against_ratings(readout.sel(target=t), colour) for t in readout["target"].values)]
    return theme.styled(alt.concat(*(panel.properties(**side) for panel in panels), columns=3))


def _against_ratings(one: xr.Dataset, colour: alt.Color) -> alt.LayerChart | alt.FacetChart:
    rows = tidy(one[["prediction", "rating", "tested"]]).dropna()
    where = "Test split" if rows.tested.any() else "Held-out folds"
    rows = rows[rows.tested == rows.tested.any()][["target", "prediction", "rating"]]
    rows = rows.sample(min(len(rows), MOST_POINTS), random_state=0).round(3)
    ends = [float(end(rows[["prediction", "rating"]].to_numpy())) for end in (np.min, np.max)]
    scale = alt.Scale(domain=ends, zero=False)
    axes = {
        "x": alt.X("rating:Q", title=f"Rated {printable(one['target'].item())}", scale=scale),
        "y": alt.Y("prediction:Q", title="Readout", scale=scale),
    }
    equal = alt.Chart(pd.DataFrame({"rating": ends, "prediction": ends}))
    return alt.layer(
        alt.Chart(rows).mark_circle(size=16, opacity=0.35).encode(color=colour, **axes),
        equal.mark_line(color=theme.REFERENCE, strokeDash=[4, 3], strokeWidth=1).encode(**axes),
        title=where,
    )


def token_heatmap(monitored: xr.Dataset, *, target: str | None = None) -> alt.TopLevelMixin:
    """The texts, with each token coloured by its value of `target`, and underlined if it was flagged."""
    shown, title = _shown(monitored)
    names = {str(name): name for name in shown["target"].values}
    one = shown.sel(target=choose("target", target or next(iter(names)), names))
    rows = pd.DataFrame(_typeset(one))
    lines = int(rows.line.max()) + 1
    base = alt.Chart().encode(
        x=alt.X("left:Q", axis=None, scale=alt.Scale(domain=[0, _COLUMNS], nice=False)),
        y=alt.Y("line:O", axis=None, scale=alt.Scale(domain=list(range(lines)), paddingInner=0.15)),
    )
    tokens = base.transform_filter("isValid(datum.right)")
    scale = alt.Scale(domain=colour_range(one), range=list(theme.DIVERGING), interpolate="rgb", clamp=True)
    chart = alt.layer(
        tokens.mark_rect(opacity=TINT, invalid="show").encode(
            x2="right:Q",
            color=alt.Color("value:Q", scale=scale, title=printable(one["target"].item()).capitalize()),
            tooltip=["token:N", *(alt.Tooltip(f"{name}:Q", format=".2f") for name in ("value", "running"))],
        ),
        tokens.transform_filter("datum.flagged")
        .mark_rule(color=theme.INK, strokeWidth=1.5, yOffset=0.4 * _LINE_HEIGHT)
        .encode(x2="right:Q"),
        tokens.transform_calculate(left="(datum.left + datum.right) / 2")
        .mark_text(font="'DejaVu Sans Mono', Menlo, Consolas, monospace", fontSize=11, color=theme.INK)
        .encode(text="token:N"),
        base.transform_filter("!isValid(datum.right)")
        .mark_text(align="left", fontWeight="bold", fontSize=11, dy=3, color=theme.REFERENCE)
        .encode(text="token:N"),
        data=rows,
        title=title,
    )
    return theme.styled(
        chart.properties(width=theme.WIDTH, height=_LINE_HEIGHT * lines, usermeta=theme.TYPESET)
    )


def _typeset(one: xr.Dataset) -> Iterator[dict[str, Any]]:
    """Each text's heading and tokens, by line and character column. Lines break between words if they can."""
    line = -1
    for item, label in enumerate(one["label"].values):
        yield {"token": label, "line": (line := line + 1), "left": 0}
        own = tidy(one.isel(item=item, position=slice(int(one["n_tokens"][item]))))
        column, line = 0, line + 1
        for row in own.to_dict("records"):
            token = printable(row["token"]).replace("\n", "↵").replace("\t", " ")[:_COLUMNS]
            if column + len(token) > _COLUMNS - 8 * token.startswith(" "):
                column, line = 0, line + 1
            place = {
                "token": token.replace(" ", "\xa0"),
                "line": line,
                "left": column,
                "right": column + len(token),
            }
            yield {name: row[name] for name in ("value", "running", "flagged")} | place
            column, line = (0, line + 1) if "\n" in row["token"] else (column + len(token), line)


def circumplex_path(monitored: xr.Dataset) -> alt.TopLevelMixin:
    """Each text's running values of the first two targets, from `min_tokens` on. A dot marks its end."""
    shown, title = _shown(monitored)
    if shown.sizes["target"] < 2:
        raise EmosightError("A path needs a readout of two targets, such as valence and arousal.")
    first = np.minimum(settings_of(monitored, "monitor").get("min_tokens", 1), shown["n_tokens"]) - 1
    across, up = (shown.isel(target=i) for i in range(2))
    plane = {name: one["running"].variable for name, one in (("x", across), ("y", up))}
    rows = tidy(shown[["token", "label"]].assign(plane).assign(kept=shown["position"] >= first))
    rows = rows[rows.kept].dropna(subset="x")[["label", "position", "token", "x", "y"]]
    rows = rows.assign(token=rows.token.map(printable), last=~rows.label.duplicated(keep="last"))
    x, y = (
        axis(f"{field}:Q", title=f"Running {printable(one['target'].item())}").scale(zero=False, padding=12)
        for axis, field, one in ((alt.X, "x", across), (alt.Y, "y", up))
    )
    colour = marks.colour("label", shown["label"].values, {}).legend(
        orient="bottom", columns=1, labelLimit=theme.WIDTH
    )
    base = alt.Chart().encode(x, y, color=colour, tooltip=["label:N", "position:Q", "token:N"])
    chart = alt.layer(
        marks.reference_line(x=colour_range(across)[1]),
        marks.reference_line(y=colour_range(up)[1]),
        base.mark_line(strokeWidth=1.5, opacity=0.75, strokeJoin="round").encode(order="position:Q"),
        base.transform_filter("datum.last").mark_circle(size=130, opacity=1, stroke="white"),
        data=rows,
        title=title,
    )
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.WIDTH * 2 // 3))


def _shown(monitored: xr.Dataset) -> tuple[xr.Dataset, Any]:
    """As much as a chart can hold, along `item` and with a `label`, and a title if that is not all."""
    require(monitored, "monitored texts", "token", "value", "running", "flagged", "n_tokens", "text")
    found = monitored.rename_dims(prompt="item") if "prompt" in monitored.dims else monitored
    found = found.expand_dims([] if "target" in found.dims else ["target"])
    if "item" not in found.dims:
        per_text = ("token", "value", "running", "flagged", "n_tokens", "text")
        found = found.assign({name: found[name].expand_dims("item") for name in per_text})
    shown = found.isel(item=slice(MOST_TEXTS), position=slice(MOST_TOKENS))
    openings = np.atleast_1d(shown.get("prompt", shown["text"]))
    labels = [
        f"{i}. {shorten(printable(text), _COLUMNS, placeholder='…')}" for i, text in enumerate(openings, 1)
    ]
    limits = {"item": f"{MOST_TEXTS} texts", "position": f"{MOST_TOKENS} tokens of each text"}
    cut = [limit for dim, limit in limits.items() if shown.sizes[dim] < found.sizes[dim]]
    return shown.assign(label=("item", labels)), f"The first {' and '.join(cut)}" if cut else alt.Undefined
