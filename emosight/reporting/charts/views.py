"""The slice of a result that a chart shows, and the words that name it."""

import re
from typing import Any

import altair as alt
import pandas as pd
import xarray as xr

from emosight.analysis.steering.profiles import primary_scorer, studied_directions, with_axes
from emosight.core.errors import EmosightError, suggestion
from emosight.core.provenance import settings_of
from emosight.reporting import theme

CHANGE = "Change in score from baseline"
ODD, EVEN = "in the steered direction (odd part)", "shared by both signs (even part)"


def pick(data: xr.Dataset, axis: str, value: Any) -> xr.Dataset:
    data = with_axes(data, axis)
    known = data[axis].data.tolist()
    if value not in known:
        raise EmosightError(f"This result has no {axis} {value!r}. {suggestion(value, known)}")
    return data.sel({axis: value})


def one_view(data: xr.Dataset, direction: str | None, scorer: str | None) -> xr.Dataset:
    """One direction by one scorer: by default the first direction, by the scorer that measures it."""
    data = with_axes(data, "direction", "scorer", "alpha", "sign")
    direction = direction or studied_directions(data)[0]
    return pick(pick(data, "direction", direction), "scorer", scorer or primary_scorer(data, direction))


def dose_title(data: xr.Dataset) -> str:
    raw = settings_of(data, "sweep").get("unit") == "raw"
    return "Raw dose (length of the added vector)" if raw else "Relative dose (× residual norm)"


def heading(data: xr.Dataset, text: str) -> alt.Title:
    return alt.Title(
        text, subtitle=f"Direction: {data.direction.item()}. Scorer: {short(data.scorer.item())}"
    )


def short(scorer: str) -> str:
    """A scorer's name without its model's owner or folder."""
    return re.sub(r"(^|@)[^:@]*/(?=.)", r"\1", scorer)


def signed(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(steering=rows.sign.map(theme.SIGN_NAMES), dose=rows.sign * rows.alpha + 0.0)
