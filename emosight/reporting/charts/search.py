"""A scan's ranking of the layers, and the cells that a search tried."""

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.steering.profiles import with_axes
from emosight.analysis.steering.resampling import mean_interval
from emosight.core.provenance import require, settings_of
from emosight.core.settings.base import CONFIDENCE
from emosight.core.text import printable
from emosight.reporting import theme
from emosight.reporting.charts import marks, views
from emosight.reporting.tables import tidy


def scan(scanned: xr.Dataset) -> alt.TopLevelMixin:
    """The mean slope at each layer with its 95% interval over prompts, for up to eight directions."""
    require(scanned, "the result of scan", "slope", "layer", "prompt")
    slope = with_axes(scanned, "direction", "layer", "prompt")["slope"][: len(theme.SERIES)]
    rows = pd.concat([tidy(mean_interval(one, CONFIDENCE).rename(estimate="slope")) for one in slope])
    rows = rows.assign(direction=rows.direction.map(printable))
    unit = settings_of(scanned, "scan").get("unit", "relative")
    lines = marks.line_with_band(
        marks.layer_axis(),
        alt.Y("slope:Q", title=f"Slope (nats per unit of {unit} dose)"),
        marks.colour("direction", rows.direction),
        tooltip=marks.tooltip(rows, "direction", "layer", "slope", "low", "high"),
    )
    chart = alt.layer(marks.reference_line(y=0), lines, data=rows)
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.HEIGHT))


def tune(tuned: xr.Dataset) -> alt.TopLevelMixin:
    """Each cell that was tried, on the prompts that chose: larger the longer it lasted, with the winners ringed."""
    require(tuned, "the result of tune", "layer", "alpha", "trial_score", "held_out")
    rows = _cells(tuned)
    layers = tuned["scanned_layer"].values
    x = marks.layer_axis().scale(domain=[int(layers.min()), int(layers.max())], padding=14, nice=False)
    unit = settings_of(tuned, "tune").get("unit", "relative")
    y = alt.Y(
        "dose:O", title=f"{unit.capitalize()} dose", sort="descending", axis=alt.Axis(format="+~g", grid=True)
    )
    reach = float(rows.effect.abs().max()) or 1.0
    scale = alt.Scale(domain=[-reach, 0, reach], range=list(theme.DIVERGING), interpolate="rgb")
    dots = alt.Chart().mark_circle(opacity=1, stroke=theme.NEUTRAL, strokeWidth=0.5)
    dots = dots.encode(
        x,
        y,
        color=alt.Color("effect:Q", title="Change in score", scale=scale).legend(gradientLength=110),
        size=alt.Size("prompts:Q", title="Prompts")
        .scale(range=[40, 200], zero=False)
        .legend(values=sorted(rows.prompts.unique().tolist()), format="d"),
        tooltip=marks.tooltip(rows, "layer", "dose", "effect", "prompts", "coherence"),
    )
    chosen = views.signed(tidy(tuned[["layer", "alpha"]]))
    rings = alt.Chart(chosen).mark_point(size=420, color=theme.INK, strokeWidth=2, opacity=1).encode(x, y)
    chart = alt.layer(dots, *marks.broken_cells(rows, x, y), rings, data=rows)
    return theme.styled(chart.properties(width=theme.WIDTH, height=max(190, 24 * rows.dose.nunique())))


def _cells(tuned: xr.Dataset) -> pd.DataFrame:
    columns = ("layer", "dose", "prompt", "score", "coherent")
    trials = pd.DataFrame({name: tuned[f"trial_{name}"].values for name in columns})
    trials = trials[~trials.prompt.map(tuned["held_out"].to_series()).astype(bool)]
    baseline = trials.prompt.map(trials[trials.dose == 0].set_index("prompt").score)
    steered = trials.assign(change=np.where(trials.coherent, trials.score - baseline, 0))[trials.dose != 0]
    return steered.groupby(["layer", "dose"], as_index=False).agg(
        effect=("change", "mean"), prompts=("change", "size"), coherence=("coherent", "mean")
    )
