"""The emotion atlas: its map, similarities, alignment, and what holds at each layer."""

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster import hierarchy

from emosight.analysis.atlas.profile import compared
from emosight.analysis.intervals import interval_of
from emosight.core.provenance import require
from emosight.core.text import printable
from emosight.reporting import theme
from emosight.reporting.charts import marks, views
from emosight.reporting.tables import tidy

MOST_COMPARED = 48
"""Emotions in the grid of similarities."""
_MAP_HEIGHT = 440
_LETTER_WIDTH, _LINE_HEIGHT = 5.6, 11
_VALENCES = [theme.VERMILION, theme.NEUTRAL, theme.BLUE]


def atlas_map(atlas: xr.Dataset, *, layer: int | None = None) -> alt.TopLevelMixin:
    """The emotions on their first two principal components."""
    shown = _at(atlas, layer)
    titles = [
        f"Component {n} ({share:.0%} of the variance)" for n, share in enumerate(shown.explained.values, 1)
    ]
    return _named_dots(shown, shown.position.values, titles)


def atlas_alignment(atlas: xr.Dataset, *, layer: int | None = None) -> alt.TopLevelMixin:
    """Each emotion's cosine with the valence and arousal directions."""
    shown = _at(atlas, layer)
    return _named_dots(shown, shown.alignment.values, [f"Cosine with {axis}" for axis in shown.axis.values])


def atlas_similarity(atlas: xr.Dataset, *, layer: int | None = None) -> alt.TopLevelMixin:
    """Cosines between emotions, with like ones side by side. Of more than 48, an even sample."""
    shown = _at(atlas, layer)
    order = hierarchy.leaves_list(hierarchy.linkage(shown.vector.values, "average", optimal_ordering=True))
    kept = shown.vector[
        order[np.linspace(0, len(order) - 1, min(len(order), MOST_COMPARED)).round().astype(int)]
    ]
    names = list(map(printable, kept.direction.values))
    rows = tidy(xr.DataArray(kept.values @ kept.values.T, {"emotion": names, "other": names}), "cosine")
    scale = alt.Scale(domain=[-1, 0, 1], range=list(theme.DIVERGING), interpolate="rgb")
    side = min(theme.WIDTH - 40, 30 * len(names))
    chart = (
        alt.Chart(rows, width=side, height=side)
        .mark_rect()
        .encode(
            alt.X("other:N", sort=names, title=None).axis(labelAngle=-90, labelFontSize=9),
            alt.Y("emotion:N", sort=names, title=None).axis(labelFontSize=9),
            alt.Color("cosine:Q", title="Cosine", scale=scale),
            tooltip=marks.tooltip(rows, "emotion", "other", "cosine"),
        )
    )
    return theme.styled(chart)


def atlas_accuracy(atlas: xr.Dataset) -> alt.TopLevelMixin:
    """How often a held-out text's nearest vector is its own emotion's, beside shuffled labels."""
    require(atlas, "an atlas", "accuracy", "shuffled_accuracy")
    rows = tidy(interval_of(atlas, "accuracy"))
    y = alt.Y("estimate:Q", title="Mean recall (shuffled labels dashed)", axis=alt.Axis(format="~%"))
    line = marks.line_with_band(
        marks.layer_axis(), y, tooltip=marks.tooltip(rows, "layer", "estimate", "low", "high")
    )
    chart = alt.layer(marks.reference_line(y=float(atlas.shuffled_accuracy.mean())), line, data=rows)
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.HEIGHT))


def atlas_ratings(atlas: xr.Dataset) -> alt.TopLevelMixin:
    """The correlation of the words' ratings with each component and axis, by layer, for up to four scales."""
    require(atlas, "an atlas", "correlation")
    rows = tidy(interval_of(atlas.isel(scale=slice(4)), "correlation")).dropna(subset="estimate")
    rows = rows.assign(scale=rows.scale.map(printable))
    palette = {f"{axis} axis": shade for axis, shade in theme.TARGETS.items()}
    lines = marks.line_with_band(
        marks.layer_axis(),
        alt.Y("estimate:Q", title="Pearson's r with the ratings", scale=alt.Scale(domain=[-1, 1])),
        marks.colour("measure", rows.measure, palette),
        tooltip=marks.tooltip(rows, "measure", "layer", "estimate", "low", "high"),
    )
    chart = alt.layer(marks.reference_line(y=0), lines, data=rows)
    panels = chart.properties(width=theme.PANEL_WIDTH, height=theme.HEIGHT)
    return theme.styled(panels.facet(alt.Facet("scale:N", title=None, sort=None), columns=2))


def atlas_profile(scored: xr.Dataset) -> alt.TopLevelMixin:
    """The odd part of steering with each emotion at each layer, beside the mean difference's."""
    require(scored, "the result of atlas_profile", "score", "toward")
    found = compared(scored).isel(direction=slice(len(theme.SERIES)))
    rows = tidy(interval_of(found, "odd").assign(coherence=found.coherence))
    rows["direction"] = rows.direction.map(printable) + np.where(rows.toward < 0, ", reversed", "")
    x, y = marks.layer_axis(), alt.Y("estimate:Q", title="Odd part of the change in score")
    palette = {rows.direction.iloc[0]: theme.TARGETS["valence"]}
    details = marks.tooltip(rows, "direction", "layer", "estimate", "low", "high", "coherence")
    lines = marks.line_with_band(x, y, marks.colour("direction", rows.direction, palette), tooltip=details)
    chart = alt.layer(marks.reference_line(y=0), lines, *marks.broken_cells(rows, x, y), data=rows)
    return theme.styled(chart.properties(width=theme.WIDTH, height=theme.HEIGHT))


def _at(atlas: xr.Dataset, layer: int | None) -> xr.Dataset:
    require(atlas, "an atlas", "vector", "position", "alignment")
    return views.pick(atlas, "layer", atlas.attrs["shown_layer"] if layer is None else layer)


def _named_dots(shown: xr.Dataset, places: np.ndarray, titles: list[str]) -> alt.TopLevelMixin:
    rows = pd.DataFrame(places, columns=["x", "y"]).assign(
        emotion=list(map(printable, shown.direction.values))
    )
    span = np.ptp(places, axis=0).clip(min=1e-6)
    low, high = places.min(axis=0) - 0.08 * span, places.max(axis=0) + 0.08 * span
    pixels = (places - low) / (high - low) * (theme.WIDTH, _MAP_HEIGHT)
    base = alt.Chart().encode(
        alt.X("x:Q", title=titles[0]).scale(domain=[low[0], high[0]], nice=False),
        alt.Y("y:Q", title=titles[1]).scale(domain=[low[1], high[1]], nice=False),
    )
    # By default, an emotion with no rating to take its colour from would be dropped.
    dots = base.mark_circle(size=45, opacity=0.85, invalid=None).encode(
        tooltip=marks.tooltip(rows, "emotion", "x", "y")
    )
    rated = shown.rating.sel(scale="valence") if "valence" in shown.scale else None
    if rated is not None and rated.count():
        rows["valence"] = rated.values
        scale = alt.Scale(range=_VALENCES, interpolate="rgb")
        shade = alt.Color("valence:Q", title="The word's valence", scale=scale)
        dots = dots.encode(
            color=alt.when("isValid(datum.valence)").then(shade).otherwise(alt.value(theme.INK))
        )
    named = rows.iloc[_with_room(pixels, rows.emotion.str.len().to_numpy() * _LETTER_WIDTH)]
    labels = (
        base.mark_text(dy=-8, fontSize=10, color=theme.INK).encode(text="emotion:N").properties(data=named)
    )
    return theme.styled(
        alt.layer(dots, labels, data=rows, width=theme.WIDTH, height=_MAP_HEIGHT, usermeta=theme.TYPESET)
    )


def _with_room(pixels: np.ndarray, widths: np.ndarray) -> list[int]:
    """The dots whose names fit without touching, from the outermost in."""
    kept: list[int] = []
    for dot in np.argsort(-np.linalg.norm(pixels - pixels.mean(axis=0), axis=1)):
        across, down = np.abs(pixels[kept] - pixels[dot]).T
        if ((across > (widths[kept] + widths[dot]) / 2) | (down > _LINE_HEIGHT)).all():
            kept.append(dot)
    return kept
