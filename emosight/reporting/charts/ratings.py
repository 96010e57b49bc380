"""People's ratings beside the scorers."""

import altair as alt
import pandas as pd
import xarray as xr

from emosight.core.provenance import require, settings_of
from emosight.core.settings.base import CONFIDENCE
from emosight.core.text import printable
from emosight.reporting import theme
from emosight.reporting.charts import marks
from emosight.reporting.tables import tidy

PEOPLE = "Raters"


def _rows(ratings: xr.Dataset) -> pd.DataFrame:
    """The effect and its interval for each judge and sign, with the raters first."""
    require(ratings, "ratings", "effect", "scorer_effect")
    by_people = tidy(ratings[["effect", "low", "high"]]).assign(judge=PEOPLE)
    names = {"scorer_effect": "effect", "scorer_effect_low": "low", "scorer_effect_high": "high"}
    by_scorers = tidy(ratings[list(names)]).rename(columns=names | {"scorer": "judge"})
    rows = pd.concat([by_people, by_scorers]).dropna(subset="effect")
    return rows.assign(sign=rows.sign.map(theme.SIGN_NAMES), judge=rows.judge.map(printable))


def rated_effect(ratings: xr.Dataset) -> alt.TopLevelMixin:
    """The effect of each sign by people's ratings, beside each scorer's on the same texts."""
    rows = _rows(ratings)
    level = settings_of(ratings, "ratings").get("confidence", CONFIDENCE)
    title = f"Change from baseline, on a scale of −1 to 1 ({level:.0%} interval)"
    dots = marks.dots_with_intervals(
        alt.Y("judge:N", sort=list(rows.judge.unique()), title=None, axis=alt.Axis(labelLimit=300)),
        title,
        "effect",
        yOffset="sign:N",
        color=marks.colour("sign", rows.sign, theme.SIGNS, "Steering"),
        tooltip=marks.tooltip(rows, "judge", "sign", "effect", "low", "high"),
    )
    chart = alt.layer(dots, data=rows).properties(width=theme.WIDTH, height=48 * rows.judge.nunique())
    if "direction" in ratings.dims:
        return theme.styled(chart.facet(row=alt.Row("direction:N", title="Steered direction")))
    return theme.styled(chart)
