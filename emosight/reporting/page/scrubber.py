"""The explorer's circumplex, with a slider that runs through the layers."""

import altair as alt
import xarray as xr

from emosight.analysis.geometry import clearest_layer
from emosight.reporting import theme
from emosight.reporting.charts.geometry import LABELLINGS, points, scatter

_SIDE = 400


def scrubber(geometry: xr.Dataset) -> alt.LayerChart:
    geometry = geometry.sortby("layer")
    layers, names = geometry.layer.to_numpy().tolist(), list(LABELLINGS.values())
    slider = alt.binding_range(min=0, max=len(layers) - 1, step=1, name="Layer")
    position = alt.param("position", layers.index(clearest_layer(geometry)), slider)
    labelling = alt.param("labelling", names[0], alt.binding_radio(options=names, name="Show"))

    # One row holds a text's place at every layer, so that the page holds each text once.
    rows = points(geometry)
    paths = rows.groupby(["labels", rows.groupby(["labels", "layer"]).cumcount()], sort=False)
    rows = paths.first().assign(xs=paths.x.agg(list), ys=paths.y.agg(list)).reset_index("labels")
    shown, total = len(rows) // len(names), geometry.sizes["stimulus"]
    title = alt.Title(
        alt.ExprRef(f"'Layer ' + {layers}[position] + ', ' + lower(labelling)"),
        subtitle=[f"Showing a random sample of {shown} of the {total:,} stimuli"] * (shown < total),
    )
    return theme.styled(
        scatter(geometry, rows.reset_index(drop=True), 70)
        .transform_filter("datum.labels == labelling")
        .transform_calculate(x="datum.xs[position]", y="datum.ys[position]")
        .add_params(position, labelling)
        .properties(width=_SIDE, height=_SIDE, title=title)
    )
