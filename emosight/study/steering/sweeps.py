"""Generations over a grid of layers, doses and signs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.inputs.prompts import as_prompts
from emosight.core.interventions import point_of
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.engine import SweepSettings
from emosight.core.store import Store, model_identity
from emosight.core.vectors import fingerprints, unit_vectors
from emosight.engine.model import Model, require_model
from emosight.engine.work import Pool, Row
from emosight.study.cost import Cost, cost_of
from emosight.study.extraction import typical_norm
from emosight.study.generation import decoding, texts_of, with_chat_settled
from emosight.study.steering.grid import KEY, Grid, generations_in

_GRID_SETTINGS = {"layers", "alphas", "signs", "samples"}


@takes(SweepSettings)
def sweep(
    model: Model,
    directions: xr.DataArray,
    prompts: Any,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Steer at each layer, dose and sign: `text(layer, prompt, alpha, sign)` and `baseline_text(prompt)`.

    With `out`, work is stored as it completes, and the same call again does only what is missing.
    """
    model = require_model(model).on(client)
    grid, encoded = _prepare(model, directions, prompts, options, model.provenance)
    settings = grid.settings
    model.check()
    unused = _GRID_SETTINGS | ({"seed"} if settings.temperature is None else set())
    identity = (
        model_identity(model.provenance)
        | settings.model_dump(exclude=unused)
        | fingerprints(grid.vectors, settings.unit)
    )
    with Store(out, "sweep", identity, overwrite) as store:
        wanted, done = grid.generations, _finished(store, grid)
        missing = wanted[wanted.merge(done, how="left", on=KEY)["n_tokens"].isna().to_numpy()]
        work = decoding(model, grid.rows(missing, encoded), grid.table, settings)
        for rows, results in model.run(work, "Generating", journal=store.folder):
            columns = {name: missing[name].to_numpy()[rows] for name in KEY}
            columns |= {"text": texts_of(model, results), "n_tokens": results["n_tokens"]}
            store.add(xr.Dataset({name: ("row", values) for name, values in columns.items()}))

        done = _finished(store, grid)
        result = grid.dataset(done).assign(site_norm=("layer", _site_norm(model, grid, encoded, store)))
        result = result.assign_coords(relative_dose=_relative_dose(result, grid))
        used = settings.model_dump() | {"layers": grid.axes["layer"].tolist()}
        result = stamp(result, "sweep", grid.vectors.attrs | model.provenance, sweep=used)
        return store.finish(result, holds_all=len(done) == len(wanted))


def plan_sweep(model: Model, prompts: Any, n_directions: int = 1, **options: Any) -> Cost:
    """Check the settings against the model, and say what `sweep` will take."""
    blank = np.ones((n_directions, model.depth, model.hidden), np.float32)
    coords = {"norm": ("layer", np.ones(model.depth))}
    directions = xr.DataArray(blank, coords, dims=("direction", "layer", "hidden"))
    grid, encoded = _prepare(model, directions, prompts, options, model.description)
    work = decoding(model, grid.rows(grid.generations, encoded), grid.table, grid.settings)
    cost = cost_of(model, work)
    return cost + Cost(requests=min(cost.requests, 1))  # One more measures the prompts' norms.


def _prepare(
    model: Model, directions: Any, prompts: Any, options: dict[str, Any], about: dict[str, Any]
) -> tuple[Grid, list[Row]]:
    settings = with_chat_settled(model, SweepSettings.parse(options))
    vectors = unit_vectors(directions, settings.layers, about, model.hidden)
    prompts = as_prompts(prompts)
    return Grid(vectors, prompts, settings), model.tokenizer.encode(
        prompts, settings.chat, settings.max_new_tokens
    )


def _finished(store: Store, grid: Grid) -> pd.DataFrame:
    tables = [generations_in(part) for part in store.parts()]
    return pd.concat(tables).drop_duplicates(KEY) if tables else grid.baselines[:0].assign(n_tokens=0)


def _site_norm(model: Model, grid: Grid, encoded: list[Row], store: Store) -> np.ndarray:
    """The norm that the unsteered prompts have where the doses are added."""
    layers = grid.axes["layer"]
    for part in store.parts():
        if "site_norm" in part and {*part["prompt"].values} == {*grid.axes["prompt"]}:  # noqa: SIM102
            if np.isin(layers, part["layer"]).all():
                return part["site_norm"].sel(layer=layers).values
    work = Pool(rows=encoded, points=tuple(point_of(layer, grid.settings.site) for layer in layers))
    return typical_norm(model.gather(work, "Measuring norms")["norm"].T, encoded)


def _relative_dose(result: xr.Dataset, grid: Grid) -> xr.Variable:
    """Each dose as a multiple of the norm: the directions' where it applies, or else the prompts'."""
    if grid.settings.unit == "relative":
        norm = xr.ones_like(result["site_norm"])
    elif grid.settings.site == "output" and "norm" in grid.vectors.coords:
        norm = grid.vectors["norm"]
    else:
        norm = result["site_norm"]
    return (result["alpha"].variable / norm.variable).transpose(..., "layer", "alpha").to_base_variable()
