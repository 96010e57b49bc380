"""Generations over a grid of layers, doses and signs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.inputs.prompts import as_prompts
from emosight.core.interventions import point_of
from emosight.core.provenance import digest, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.engine import GRID_SETTINGS, SweepSettings
from emosight.core.store import Store, model_identity
from emosight.core.stored_rows import StoredRows, Tables, side_by_side
from emosight.core.vectors import fingerprints, unit_vectors
from emosight.engine.model import Model, require_model
from emosight.engine.work import Pool, Row
from emosight.study.cost import Cost, cost_of
from emosight.study.decoding import texts_of, with_chat_settled
from emosight.study.extraction import typical_norm
from emosight.study.steering.grid import Grid, Key, Written, generations_in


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
    unused = GRID_SETTINGS | ({"seed"} if settings.temperature is None else set())
    identity = (
        model_identity(model.provenance)
        | settings.model_dump(exclude=unused)
        | fingerprints(grid.vectors, settings.unit)
    )
    with Store(out, "sweep", identity, overwrite) as store:
        stored = StoredRows(store, _recall)

        def write(keys: list[Key]) -> Iterator[dict[Key, Written]]:
            for rows, results in model.run(
                grid.work(model, keys, encoded), "Generating", journal=store.folder
            ):
                written = zip(texts_of(model, results), results["n_tokens"], strict=True)
                yield dict(zip([keys[row] for row in rows], written, strict=True))

        result = grid.dataset(
            dict(zip(grid.generations, stored.get("texts", grid.generations, write), strict=True))
        )
        result["site_norm"] = "layer", _site_norm(model, grid, encoded, stored)
        result = result.assign_coords(relative_dose=_relative_dose(result, grid))
        used = settings.model_dump() | {"layers": grid.axes["layer"].tolist()}
        result = stamp(result, "sweep", grid.vectors.attrs | model.provenance, sweep=used)
        return stored.finish(result)


def plan_sweep(model: Model, prompts: Any, n_directions: int = 1, **options: Any) -> Cost:
    """Check the settings against the model, and say what `sweep` will take."""
    blank = np.ones((n_directions, model.depth, model.hidden), np.float32)
    coords = {"norm": ("layer", np.ones(model.depth))}
    directions = xr.DataArray(blank, coords, dims=("direction", "layer", "hidden"))
    grid, encoded = _prepare(model, directions, prompts, options, model.description)
    cost = cost_of(model, grid.work(model, grid.generations, encoded))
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


def _recall(runs: xr.Dataset) -> Tables:
    yield "texts", generations_in(runs)
    if "site_norm" in runs:
        prompts = _prompts_key(runs["prompt"].values)
        yield (
            "norms",
            (((layer, prompts), norm) for layer, norm in side_by_side(runs["layer"], runs["site_norm"])),
        )


def _prompts_key(prompts: np.ndarray) -> str:
    return digest(sorted(prompts.ravel().tolist()))


def _site_norm(model: Model, grid: Grid, encoded: list[Row], stored: StoredRows) -> np.ndarray:
    """The norm that the unsteered prompts have where the doses are added."""
    prompts = _prompts_key(grid.axes["prompt"])

    def measure(keys: list[tuple[int, str]]) -> Iterator[dict[tuple[int, str], float]]:
        work = Pool(rows=encoded, points=tuple(point_of(layer, grid.settings.site) for layer, _ in keys))
        norms = typical_norm(model.gather(work, "Measuring norms")["norm"].T, encoded)
        yield dict(zip(keys, norms, strict=True))

    keys = [(layer, prompts) for layer in grid.axes["layer"].tolist()]
    return np.array(stored.get("norms", keys, measure, keep=False), np.float32)


def _relative_dose(result: xr.Dataset, grid: Grid) -> xr.Variable:
    """Each dose as a multiple of the norm: the directions' where it applies, or else the prompts'."""
    if grid.settings.unit == "relative":
        norm = xr.ones_like(result["site_norm"])
    elif grid.settings.site == "output" and "norm" in grid.vectors.coords:
        norm = grid.vectors["norm"]
    else:
        norm = result["site_norm"]
    return (result["alpha"].variable / norm.variable).transpose(..., "layer", "alpha").to_base_variable()
