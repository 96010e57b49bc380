"""How steering moves the answers to two-choice questions."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.core.provenance import require
from emosight.core.text import printable
from emosight.reporting import theme
from emosight.reporting.charts import marks, views
from emosight.reporting.tables import tidy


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
