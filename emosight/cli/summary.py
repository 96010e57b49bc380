"""A result in a few lines: what it is, and its headline figures."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from emosight.cli import terminal
from emosight.core.errors import EmosightError
from emosight.core.provenance import PACKAGES

MOST_ROWS = 24


def summarise(result: Any, path: Path, *, in_full: bool = False) -> None:
    kind = result.attrs.get("emosight_kind", "a result without provenance")
    model = f" of {result.attrs['model']}" if "model" in result.attrs else ""
    terminal.line(f"{path}: {kind}{model}", "bold")
    terminal.line(" × ".join(f"{dim} ({size:,})" for dim, size in result.sizes.items()))
    if in_full:
        _details(result)
    if kind == "verdicts":
        terminal.findings(rows_of(result))
    elif kind in HEADLINES and isinstance(result, xr.Dataset):
        _headline(result, kind)


def rows_of(data: xr.Dataset, *columns: str) -> pd.DataFrame:
    """One row for each cell of the named variables, or of all."""
    chosen = (
        data[[name for name in columns if name in data.variables]].reset_coords(drop=False)
        if columns
        else data
    )
    rows = chosen.to_dataframe().reset_index() if chosen.dims else chosen.expand_dims("_").to_dataframe()
    return (
        rows[[*chosen.dims, *(name for name in columns if name in rows and name not in chosen.dims)]]
        if columns
        else rows
    )


def _details(result: Any) -> None:
    attrs = result.attrs
    variables = result.data_vars if isinstance(result, xr.Dataset) else {result.name: result}
    by_dims: dict[str, list[str]] = {}
    for name, values in variables.items():
        by_dims.setdefault(", ".join(map(str, values.dims)), []).append(str(name))
    rows = [("variables", f"{', '.join(names)} ({dims})") for dims, names in by_dims.items()]
    rows += [
        (name, attrs[name]) for name in ("model_commit", "model_type", "dtype", "backend") if name in attrs
    ]
    for step, settings in json.loads(attrs.get("settings", "{}")).items():
        rows.append(
            (f"{step} settings", " ".join(f"{key}={json.dumps(value)}" for key, value in settings.items()))
        )
    if versions := [f"{name} {attrs[key]}" for name in PACKAGES if (key := f"{name}_version") in attrs]:
        rows.append(("versions", ", ".join(versions)))
    terminal.line()
    terminal.table(["", ""], rows, show_header=False)


def _headline(result: xr.Dataset, kind: str) -> None:
    title, tabulate = HEADLINES[kind]
    try:
        rows = tabulate(result)
    except (KeyError, EmosightError):
        return  # a user has cut the result down and stored it again
    more = f" (the first {MOST_ROWS} of {len(rows):,})" if len(rows) > MOST_ROWS else ""
    terminal.line(f"\n{title}{more}" + (": none" if rows.empty else ""), "bold")
    if "scorer" in rows and rows["scorer"].nunique() == 1:
        terminal.line(f"Scorer: {rows.pop('scorer').iloc[0]}")
    if not rows.empty:
        terminal.frame(rows.head(MOST_ROWS))


def _best(rows: pd.DataFrame, by: pd.Series, each: list[str]) -> pd.DataFrame:
    """The row that is highest `by`, for each value of the columns `each`."""
    ranked = rows.loc[by.dropna().sort_values(ascending=False, kind="stable").index]
    keys = [name for name in each if name in rows]
    return (ranked.drop_duplicates(keys) if keys else ranked.head(1)).sort_values(keys)


def _probes(probes: xr.Dataset) -> pd.DataFrame:
    rows = rows_of(probes, "score", "low", "high", "p_value")
    return _best(rows, rows["score"], ["target", "kind"])


def _effects(effects: xr.Dataset) -> pd.DataFrame:
    from emosight.analysis.steering.changes import COHERENT

    rows = rows_of(effects, "effect", "low", "high", "significant", "coherence")
    strength = rows["effect"] * rows["sign"] if "sign" in rows else rows["effect"].abs()
    return _best(rows, strength.where(rows["coherence"] >= COHERENT), ["direction", "scorer", "sign"])


def _scored(scored: xr.Dataset) -> pd.DataFrame:
    means = scored[["score", "baseline_score", "coherent"]].mean(
        set(scored.dims) - {"scorer", "direction", "sign"}
    )
    return rows_of(means, "score", "baseline_score", "coherent")


def _windows(windows: xr.Dataset) -> pd.DataFrame:
    return rows_of(windows, "found", "peak", "start", "end", "height")


def _controls(controls: xr.Dataset) -> pd.DataFrame:
    from emosight.analysis.steering import changes

    moved = changes.odd_part(changes.change(changes.checked(controls))).mean("prompt")
    rows = moved.to_dataframe("moved").reset_index()
    by_kind = rows.groupby(["scorer", "target", "cell", "layer", "alpha", "kind"], sort=False, dropna=False)
    return by_kind["moved"].agg(arms="size", mean="mean", highest="max").reset_index()


def _geometry(geometry: xr.Dataset) -> pd.DataFrame:
    rows = rows_of(geometry, "reliability", "cosine", "quadrant_accuracy")
    return _best(rows, rows["reliability"], ["target"])


def _ratings(ratings: xr.Dataset) -> pd.DataFrame:
    return rows_of(ratings, "effect", "low", "high", "n_prompts", "rater_agreement")


def _atlas(atlas: xr.Dataset) -> pd.DataFrame:
    shown = atlas.sel(layer=atlas.attrs["shown_layer"])
    rows = (
        shown["alignment"]
        .to_pandas()
        .assign(tokens=[" ".join(map(repr, row[:5])) for row in atlas["token"].values])
    )
    return rows.reset_index()


def _suppression(found: xr.Dataset) -> pd.DataFrame:
    columns = (
        "layers",
        "affect",
        "removed",
        "removed_low",
        "removed_high",
        "model_perplexity_ratio",
        "coherence",
    )
    return rows_of(found.isel(arm=found["kind"].values == "own"), *columns).drop(columns="arm")


def _behaviour(found: xr.Dataset) -> pd.DataFrame:
    return rows_of(found, "effect", "low", "high", "significant", "answered")


def _readout(readout: xr.Dataset) -> pd.DataFrame:
    from emosight.analysis.readouts import accuracy_rows

    return accuracy_rows(readout)


HEADLINES: dict[str, tuple[str, Callable[[xr.Dataset], pd.DataFrame]]] = {
    "probes": ("Best layers", _probes),
    "geometry": ("Most reliable layers", _geometry),
    "readout": ("Pearson r with the ratings", _readout),
    "scored": ("Means over the grid", _scored),
    "effects": ("Each sign's largest change in score among the coherent cells", _effects),
    "windows": ("Windows, in layers; none is found without a significant coherent cell", _windows),
    "controls": ("Change in score in the steered direction, on held-out prompts", _controls),
    "ratings": ("Effects by the raters", _ratings),
    "atlas": ("Cosines with the axes, and top tokens", _atlas),
    "suppression": ("Affect removed", _suppression),
    "behaviour": ("Change in the matching answer's probability", _behaviour),
}
