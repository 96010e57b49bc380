"""The circumplex, how it forms, the angle between its axes, and the size of the residual stream."""

from functools import partial

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.geometry import clearest_layer
from emosight.core.errors import EmosightError
from emosight.core.provenance import require
from emosight.reporting import theme
from emosight.reporting.charts import marks
from emosight.reporting.tables import tidy

MOST_TEXTS = 400
PANELS = 8
REACH = 3
"""Standard deviations to each side. A text that lies further out is drawn at the edge."""
LABELLINGS = {"real": "Real labels", "shuffled": "Shuffled labels"}
_OTHER = "one axis only"


def circumplex(geometry: xr.Dataset, *, layer: int | None = None) -> alt.TopLevelMixin:
    """Held-out texts along both axes, beside the same with shuffled labels. By default, at the clearest layer."""
    require(geometry, "the geometry of two targets", "projection", "cosine")
    layer = clearest_layer(geometry) if layer is None else layer
    if layer not in geometry.layer:
        raise EmosightError(f"This geometry has no layer {layer}. It has {geometry.layer.values.tolist()}.")
    rows = points(geometry.sel(layer=[layer]))
    panel = scatter(geometry, rows, 40).properties(width=theme.PANEL_WIDTH, height=theme.PANEL_WIDTH)
    return theme.styled(panel.facet(column=alt.Column("labels:N", title=f"Layer {layer}")))


def emergence(geometry: xr.Dataset) -> alt.TopLevelMixin:
    """The circumplex at evenly spaced layers."""
    require(geometry, "the geometry of two targets", "projection", "cosine")
    shown = np.unique(np.linspace(0, geometry.sizes["layer"] - 1, PANELS).round().astype(int))
    rows = points(geometry.isel(layer=shown).sel(labels=["real"]))
    panel = scatter(geometry, rows, 14).properties(width=theme.SMALL, height=theme.SMALL)
    header = alt.Header(labelExpr="'Layer ' + datum.value")
    return theme.styled(panel.facet(alt.Facet("layer:O", title=None, header=header), columns=4, spacing=12))


def cosine(geometry: xr.Dataset) -> alt.TopLevelMixin:
    """The cosine between the axes by layer, over its shuffled-label null, and each axis's reliability."""
    require(geometry, "the geometry of two targets", "cosine", "reliability")
    names = ["cosine", "null_low", "null_high", *(f"corrected_cosine{end}" for end in ("", "_low", "_high"))]
    shades = {
        "as measured": theme.INK,
        "without sampling noise": theme.BLUE,
        "shuffled labels": theme.NEUTRAL,
    }
    measured, corrected, null = (
        alt.Chart()
        .transform_calculate(series=repr(name))
        .encode(x=marks.layer_axis(), color=marks.colour("series", shades, shades))
        for name in shades
    )
    y = partial(alt.Y, type="quantitative", title="Cosine between the axes", scale=alt.Scale(domain=[-1, 1]))
    tooltip = ["layer:N", *(alt.Tooltip(f"{name}:Q", format="+.2f") for name in names)]
    angle = alt.layer(
        null.mark_area(opacity=0.3).encode(y=y("null_low"), y2="null_high:Q"),
        corrected.mark_area(opacity=0.16).encode(y=y("corrected_cosine_low"), y2="corrected_cosine_high:Q"),
        marks.reference_line(y=0),
        corrected.mark_line().encode(y=y("corrected_cosine")),
        measured.mark_line(point=alt.OverlayMarkDef(size=22)).encode(y=y("cosine"), tooltip=tooltip),
        data=tidy(geometry[names]),
    )
    panels = (
        chart.properties(width=theme.PANEL_WIDTH, height=theme.HEIGHT)
        for chart in (angle, _reliability(geometry))
    )
    return theme.styled(alt.hconcat(*panels).resolve_scale(color="independent"))


def reliability(geometry: xr.Dataset) -> alt.TopLevelMixin:
    """The cosine between each target's directions from two halves of the stimuli, by layer."""
    require(geometry, "a geometry", "reliability")
    return theme.styled(_reliability(geometry).properties(width=theme.WIDTH, height=theme.HEIGHT))


def residual_norm(result: xr.Dataset | xr.DataArray) -> alt.TopLevelMixin:
    """The residual stream's typical norm by layer, from activations or anything made from them."""
    if "norm" not in getattr(result, "coords", ()):
        raise EmosightError(
            "Expected a result with the coordinate norm(layer), such as activations or directions."
        )
    rows = pd.DataFrame({name: np.atleast_1d(result[name]) for name in ("layer", "norm")})
    chart = alt.Chart(rows, width=theme.WIDTH, height=theme.HEIGHT).mark_line(
        point=alt.OverlayMarkDef(size=22)
    )
    ticks = _log_ticks(rows.norm.min(), rows.norm.max())
    y = alt.Y(
        "norm:Q",
        title="Median token norm (L2, log scale)",
        scale=alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False),
        axis=alt.Axis(values=ticks, format=",~g"),
    )
    return theme.styled(
        chart.encode(x=marks.layer_axis(), y=y, tooltip=["layer:N", alt.Tooltip("norm:Q", format=".4~r")])
    )


def points(geometry: xr.Dataset) -> pd.DataFrame:
    """A row for each labelling, layer and text: `x` and `y` in standard deviations, `quadrant` and `text`.

    Beyond `MOST_TEXTS` texts, a fixed sample of them.
    """
    plane = geometry[["projection", "side"]].isel(target=[0, 1])
    spread = plane.projection.std("stimulus")
    plane = plane.assign(projection=(plane.projection / spread.where(spread > 0, 1)).round(3))
    plane = plane.isel(
        stimulus=np.sort(np.random.default_rng(0).permutation(plane.sizes["stimulus"])[:MOST_TEXTS])
    )
    x, y = (plane.isel(target=i, drop=True) for i in (0, 1))
    quadrant = xr.apply_ufunc(
        _quadrant,
        x.side,
        y.side,
        kwargs={"names": list(plane.target.values)},
        vectorize=True,
        output_dtypes=[object],
    )
    rows = tidy(xr.Dataset({"x": x.projection, "y": y.projection, "quadrant": quadrant}))
    return rows.assign(labels=rows.labels.map(LABELLINGS)).filter(
        ["labels", "layer", "x", "y", "quadrant", "text"]
    )


def scatter(geometry: xr.Dataset, rows: pd.DataFrame, size: int) -> alt.LayerChart:
    """One panel of `points`, to facet or filter."""
    first, second = geometry.target.values[:2]
    scale, axis = alt.Scale(domain=[-REACH, REACH], clamp=True), alt.Axis(grid=False, tickCount=5)
    names = sorted(set(rows.quadrant))
    shades = theme.QUADRANTS | {_OTHER: "#D5D8DC"}
    dots = (
        alt.Chart()
        .mark_circle(size=size, opacity=0.85)
        .encode(
            x=alt.X("x:Q", title=f"{first} (SD)", scale=scale, axis=axis),
            y=alt.Y("y:Q", title=f"{second} (SD)", scale=scale, axis=axis),
            color=marks.colour("quadrant", names, shades).legend(columns=3),
            tooltip=[f"{name}:N" for name in ("text", "quadrant") if name in rows],
        )
    )
    return alt.LayerChart(data=rows, layer=[marks.reference_line(x=0), marks.reference_line(y=0), dots])


def _log_ticks(low: float, high: float) -> list[float]:
    """Steps of 1, 2 and 5, from just below `low` to just above `high`. Vega's own leave the top unlabelled."""
    ticks = np.outer(10.0 ** np.arange(-6, 10), [1, 2, 5]).ravel()
    return ticks[max(ticks.searchsorted(low) - 1, 0) : ticks.searchsorted(high, "right") + 1].tolist()


def _quadrant(x: float, y: float, names: list[str]) -> str:
    if not abs(x) == abs(y) == 1:
        return _OTHER if 1 in (abs(x), abs(y)) else "neutral" if 0 in (x, y) else "unlabelled"
    ends = (
        ("positive" if side > 0 else "negative")
        if name == "valence"
        else f"{'high' if side > 0 else 'low'} {name}"
        for name, side in zip(names, (x, y), strict=True)
    )
    return ", ".join(ends)


def _reliability(geometry: xr.Dataset) -> alt.Chart:
    rows = tidy(geometry.reliability, "reliability")
    return (
        alt.Chart(rows)
        .mark_line(point=alt.OverlayMarkDef(size=22))
        .encode(
            x=marks.layer_axis(),
            y=alt.Y("reliability:Q", title="Split-half reliability (cosine)", scale=alt.Scale(domainMax=1)),
            color=marks.colour("target", rows.target),
            tooltip=["target:N", "layer:N", alt.Tooltip("reliability:Q", format=".2f")],
        )
    )
