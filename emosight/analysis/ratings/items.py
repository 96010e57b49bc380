"""A sweep's texts as items to rate: their blind ids, and a stratified sample of them."""

import hashlib
import math

import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.errors import EmosightError, suggestion
from emosight.core.provenance import require
from emosight.core.settings.layers import resolve_layers
from emosight.core.settings.ratings import SheetSettings

CELL = ("direction", "alpha", "layer")
_OPTIONAL = {"direction": "", "sample": 0}
# Consonants only: no spreadsheet takes such an id for a number, a date or a word to correct.
_LETTERS = bytes(b"bcdfghjkmnpqrstvwxyz"[byte % 20] for byte in range(256))


def on_full_grid(runs: xr.Dataset) -> xr.Dataset:
    """A sweep with every dimension that a sweep can have, so that a selection from it keeps its ids."""
    require(runs, "a sweep", "text", "baseline_text")
    for dim in ("layer", "prompt", "alpha", "sign"):
        if dim not in runs.coords:
            raise EmosightError(f"Expected a sweep, but this one has no {dim!r} coordinate.")
    absent = {dim: value for dim, value in _OPTIONAL.items() if dim not in (*runs.coords, *runs.dims)}
    runs = runs.assign_coords(absent)
    return runs.expand_dims([dim for dim in (*CELL, "sign", "prompt", "sample") if dim not in runs.dims])


def pairs_of(grid: xr.Dataset) -> pd.DataFrame:
    """A row for each steered text, with its place in the grid, its baseline, and the ids of both.

    An id is a hash of the text and its place. It tells a rater nothing, and the sweep itself is the key.
    """
    pairs = grid[["text", "baseline_text"]].to_dataframe().reset_index()
    pairs = pairs[pairs.alpha > 0].reset_index(drop=True)
    start = pairs.prompt + "\n" + pairs["sample"].astype(str)
    places = zip(pairs.direction, pairs.layer, pairs.alpha, pairs.sign, strict=True)
    cells = [f"{direction} {int(layer)} {alpha:.6g} {int(sign)}" for direction, layer, alpha, sign in places]
    return pairs.assign(
        id=list(map(_id, cells, start, pairs.text)),
        baseline_id=list(map(_id, ["baseline"] * len(pairs), start, pairs.baseline_text)),
    )


def items_of(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each steered text and each baseline once, by id. A baseline has alpha 0, sign 0 and layer -1."""
    baselines = pairs.drop_duplicates("baseline_id")
    baselines = baselines.assign(
        id=baselines.baseline_id, text=baselines.baseline_text, direction="", alpha=0.0, sign=0, layer=-1
    )
    return pd.concat([pairs, baselines]).set_index("id")


def drawn(grid: xr.Dataset, settings: SheetSettings) -> pd.DataFrame:
    """Pairs spread evenly over the cells and the prompts, whatever their scores. Each has all its signs."""
    pairs = pairs_of(_narrowed(grid, settings))
    if pairs.empty:
        raise EmosightError("The sweep has no steered text to rate: it has no dose above 0.")
    random = np.random.default_rng(settings.seed)
    cell = pairs.groupby(list(CELL)).ngroup().to_numpy()
    start = pairs.groupby(["sample", "prompt"]).ngroup().to_numpy()
    cells, starts, prompts = cell.max() + 1, start.max() + 1, grid.sizes["prompt"]
    count = min(math.ceil(settings.pairs / grid.sizes["sign"]), cells * starts)
    # Equal steps through the cells, while the prompts take turns in a random order.
    chosen_cells = (np.arange(count) * cells + random.integers(cells)) // count
    turns = (np.arange(0, starts, prompts)[:, None] + random.permutation(prompts)).ravel()
    chosen = chosen_cells * starts + np.resize(turns, count)
    return pairs[np.isin(cell * starts + start, chosen)]


def _narrowed(grid: xr.Dataset, settings: SheetSettings) -> xr.Dataset:
    depth = int(grid.attrs.get("model_depth", grid.layer.max() + 1))
    wanted = {"layer": settings.layers and resolve_layers(settings.layers, depth), "alpha": settings.alphas}
    for dim, values in wanted.items():
        if values:
            kept = np.isclose(grid[dim].to_numpy()[:, None], values).any(axis=1)
            if not kept.any():
                known = suggestion("", grid[dim].to_numpy())
                raise EmosightError(f"The sweep has no {dim} {', '.join(map(str, values))}. {known}")
            grid = grid.isel({dim: kept})
    return grid


def _id(*parts: str) -> str:
    digest = hashlib.sha256("\n".join(parts).encode(errors="surrogatepass")).digest()
    return digest[:12].translate(_LETTERS).decode()
