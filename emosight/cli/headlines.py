"""The figures to read first in each kind of result: a title and a few rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.vectors import concepts_of, names_of
from emosight.reporting.tables import columns_of, tidy

Headline = tuple[str, pd.DataFrame]

_STEEPEST = 5
_MOST_LABELS = 5


def _best(rows: pd.DataFrame, by: pd.Series, each: list[str]) -> pd.DataFrame:
    """The row that is highest `by`, for each value of the columns `each`."""
    ranked = rows.loc[by.dropna().sort_values(ascending=False, kind="stable").index]
    keys = [name for name in each if name in rows]
    return (ranked.drop_duplicates(keys) if keys else ranked.head(1)).sort_values(keys)


def _table(title: str, *columns: str) -> Callable[[xr.Dataset], Headline]:
    return lambda result: (title, columns_of(result, *columns))


def _activations(acts: xr.Dataset) -> Headline:
    """What the reader made of the user's table."""
    labels = tidy(acts["stimulus"].reset_coords()).drop(columns=["stimulus", "text"], errors="ignore")
    rows = [(name, _values(column.dropna())) for name, column in labels.items()]
    return "The stimuli's columns", pd.DataFrame(rows, columns=["column", "values"])


def _values(column: pd.Series) -> str:
    counts, numeric = column.value_counts().sort_index(), column.dtype.kind in "iuf"
    if len(counts) <= _MOST_LABELS:
        return ", ".join(f"{value:{'g' * numeric}} ({count:,})" for value, count in counts.items())
    return f"{column.min():g} to {column.max():g}" if numeric else f"{len(counts):,} different"


def _probes(probes: xr.Dataset) -> Headline:
    rows = columns_of(probes, "score", "low", "high", "p_value")
    return "Best layers", _best(rows, rows["score"], ["target", "kind"])


def _directions(vectors: xr.DataArray) -> Headline:
    layers, norms = np.ravel(vectors["layer"]), np.ravel(vectors["norm"])
    rows = pd.Series(concepts_of(vectors), name="direction").value_counts(sort=False).sub(1)
    spans = {"layers": f"{layers.min()} to {layers.max()}", "norm": f"{norms.min():.4g} to {norms.max():.4g}"}
    return "Directions", rows.rename("controls").reset_index().assign(**spans)


def _geometry(geometry: xr.Dataset) -> Headline:
    rows = columns_of(geometry, "reliability", "cosine", "quadrant_accuracy")
    return "Most reliable layers", _best(rows, rows["reliability"], ["target"])


def _readout(readout: xr.Dataset) -> Headline:
    from emosight.analysis.readouts import accuracy_rows

    return "Pearson r with the ratings", accuracy_rows(readout)


def readings(read: xr.Dataset) -> pd.DataFrame:
    return read["value"].T.to_pandas().assign(text=read["text"].values)


def _monitored(found: xr.Dataset) -> Headline:
    last = found["running"].isel(position=(found["n_tokens"] - 1).clip(min=0))
    rows = last.T.to_pandas().assign(flagged=found["flagged"].sum("position"), text=found["text"])
    return "Each text's last running value, and its flagged tokens", rows


def _scan(scanned: xr.Dataset) -> Headline:
    rows = columns_of(scanned.mean("prompt"), "slope").sort_values("slope", ascending=False)
    several = len(names_of(scanned)) > 1
    return "Steepest layers", _best(rows, rows["slope"], ["direction"]) if several else rows.head(_STEEPEST)


def _tune(tuned: xr.Dataset) -> Headline:
    title = (
        f"Measured on {int(tuned['held_out'].sum()):,} held-out prompts, after {tuned.attrs['generations']:,} "
        f"of a full sweep's {tuned.attrs['grid_generations']:,} generations"
    )
    return title, columns_of(tuned, "layer", "alpha", "effect", "low", "high", "coherence")


def _sweep(runs: xr.Dataset) -> Headline:
    cells = runs[["n_tokens"]].assign(changed=runs["text"] != runs["baseline_text"])
    means = cells.mean(set(cells.dims) - {"direction", "alpha", "sign"})
    return "Share of texts that differ from their baselines", columns_of(means, "changed", "n_tokens")


def _scored(scored: xr.Dataset) -> Headline:
    names = ["score", "baseline_score", "coherent"]
    means = scored[names].mean(set(scored["score"].dims) - {"scorer", "direction", "sign"})
    return "Means over the grid", columns_of(means, *names)


def _effects(effects: xr.Dataset) -> Headline:
    from emosight.analysis.steering.changes import coherent_enough

    rows = columns_of(effects, "effect", "low", "high", "significant", "coherence")
    strength = rows["effect"] * rows["sign"] if "sign" in rows else rows["effect"].abs()
    best = _best(rows, strength.where(coherent_enough(rows["coherence"])), ["direction", "scorer", "sign"])
    return "Each sign's largest change in score among the coherent cells", best


def _controls(controls: xr.Dataset) -> Headline:
    from emosight.analysis.steering import changes

    rows = tidy(changes.odd_part(changes.change(changes.checked(controls))).mean("prompt"), "moved")
    by_kind = rows.groupby(["scorer", "target", "cell", "layer", "alpha", "kind"], sort=False, dropna=False)
    moved = by_kind["moved"].agg(arms="size", mean="mean", highest="max").reset_index()
    return "Change in score in the steered direction, on held-out prompts", moved


def _atlas(atlas: xr.Dataset) -> Headline:
    layer = atlas.attrs["shown_layer"]
    rows = (
        atlas["alignment"].sel(layer=layer).to_pandas().assign(tokens=top_tokens(atlas[{"rank": slice(5)}]))
    )
    return f"Cosines with the axes at layer {layer}, and top tokens", rows.reset_index()


def top_tokens(lens: xr.Dataset) -> pd.Series:
    quoted = lens["token"].to_series().map(repr)
    return quoted.groupby(level=list(lens["token"].dims[:-1]), sort=False).agg(" ".join).rename("top tokens")


def _suppression(found: xr.Dataset) -> Headline:
    removed = (f"removed{end}" for end in ("", "_low", "_high"))
    own = found.isel(arm=found["kind"].values == "own")
    rows = columns_of(own, "layers", "affect", *removed, "model_perplexity_ratio", "coherence")
    return "Affect removed", rows.drop(columns="arm")


HEADLINES: dict[str, Callable[[Any], Headline]] = {
    "activations": _activations,
    "probes": _probes,
    "directions": _directions,
    "geometry": _geometry,
    "readout": _readout,
    "readings": lambda read: ("Readings", readings(read)),
    "monitored": _monitored,
    "scan": _scan,
    "tune": _tune,
    "generations": _table("Texts", "text"),
    "sweep": _sweep,
    "scored": _scored,
    "scores": lambda scores: ("Scores", tidy(scores, "score")[["scorer", "score", "text"]]),
    "scorer_check": _table("AUC against the labels", "scorer", "auc", "low", "high"),
    "effects": _effects,
    "windows": _table(
        "Windows, in layers; none is found without a significant coherent cell",
        *("found", "peak", "start", "end", "height"),
    ),
    "controls": _controls,
    "ratings": _table("Effects by the raters", "effect", "low", "high", "n_prompts", "rater_agreement"),
    "stories": lambda told: (
        "Each emotion's first text",
        tidy(told).groupby("emotion").text.first().reset_index(),
    ),
    "atlas": _atlas,
    "atlas_profile": _scored,
    "lens": lambda lens: ("The logit lens", top_tokens(lens).reset_index()),
    "suppression": _suppression,
    "behaviour": _table(
        "Change in the matching answer's probability", "effect", "low", "high", "significant", "answered"
    ),
}
