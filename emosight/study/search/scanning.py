"""Where steering should work, from gradients: every layer in one backward pass, and nothing generated."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.inputs.prompts import as_prompts
from emosight.core.interventions import point_of
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.search import Continuations, ScanSettings
from emosight.core.store import Store, model_identity
from emosight.core.stored_rows import StoredRows, Tables, side_by_side
from emosight.core.vectors import (
    concepts_of,
    dose_scales,
    fingerprints,
    name_array,
    names_of,
    naming,
    unit_vectors,
)
from emosight.engine.model import Model, require_model
from emosight.engine.work import Row, Slope
from emosight.study.decoding import with_chat_settled
from emosight.study.likelihood import continued
from emosight.study.search.continuations import built_in

DIMS = ("direction", "layer", "prompt")
Key = tuple[str, int, str]


@takes(ScanSettings)
def scan(
    model: Model,
    directions: xr.DataArray,
    prompts: Any,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """`slope(layer, prompt)`: what a dose of 1 would do, were the model linear.

    It is the rise in the mean log-probability of the contrast's high continuations less that of its low
    ones, in nats. It ranks layers; only generating shows how strong a dose they bear.
    """
    model = require_model(model).on(client)
    settings = with_chat_settled(model, ScanSettings.parse(options))
    vectors = unit_vectors(directions, settings.layers, model.provenance, model.hidden)
    prompts = as_prompts(prompts)
    axes = {
        "direction": np.array(names_of(vectors), object),
        "layer": vectors["layer"].values,
        "prompt": np.array(prompts, object),
    }
    contrasts = dict(zip(axes["direction"], contrasts_of(vectors, settings), strict=True))
    pushes = vectors.values * dose_scales(vectors, settings.unit)[..., None].astype(np.float32)
    points = tuple(map(point_of, axes["layer"]))
    rows = {contrast: _rows(model, prompts, contrast, settings.chat) for contrast in set(contrasts.values())}
    model.check()
    described = {name: contrast.model_dump() for name, contrast in contrasts.items()}
    identity = (
        model_identity(model.provenance)
        | settings.model_dump(exclude={"layers", "contrast"})
        | fingerprints(vectors, settings.unit)
        | {f"the contrast of direction {name!r}": texts for name, texts in described.items()}
    )
    with Store(out, "scan", identity, overwrite) as store:
        stored, found = StoredRows(store, _recall), []
        for name, along in zip(contrasts, pushes.reshape(-1, len(points), model.hidden), strict=True):
            keys = list(product([name], axes["layer"].tolist(), prompts))
            work = Slope(rows=rows[contrasts[name]], vectors=along, points=points)
            found += stored.get("slopes", keys, partial(_slopes, model, work, axes, store.folder))
        result = xr.Dataset({"slope": (DIMS, np.reshape(found, [len(axis) for axis in axes.values()]))}, axes)
        result = result if "direction" in vectors.dims else result.squeeze("direction", drop=True)
        result = result.assign_coords(naming(vectors))
        used = settings.model_dump() | {"layers": axes["layer"].tolist(), "contrasts": described}
        result = stamp(result, "scan", vectors.attrs | model.provenance, scan=used)
        return stored.finish(result)


def contrasts_of(vectors: xr.DataArray, settings: ScanSettings) -> list[Continuations]:
    return [settings.contrast or built_in(concept) for concept in concepts_of(vectors)]


def _rows(model: Model, prompts: list[str], contrast: Continuations, chat: bool) -> list[Row]:
    """Each prompt with each continuation, weighted so that they sum to the contrast."""
    ends = ((contrast.high, 1), (contrast.low, -1))
    weighted = [(text.strip(), sign / len(texts)) for texts, sign in ends for text in texts]
    numbers, openings, texts, weights = zip(
        *(
            (number, prompt, text if chat or prompt[-1].isspace() else f" {text}", weight)
            for number, prompt in enumerate(prompts)
            for text, weight in weighted
        ),
        strict=True,
    )
    rows = continued(model, openings, texts, chat)
    for row, prompt in zip(rows, openings, strict=True):
        model.tokenizer.require_fit(prompt, row.start, row.stop - row.start)
    return [row._replace(stream=n, weight=w) for row, n, w in zip(rows, numbers, weights, strict=True)]


def _by_prompt(model: Model, work: Slope, journal: Path | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Prompts' numbers and their slopes, as soon as all of their rows are in."""
    streams = np.array([row.stream for row in work.rows], int)
    waiting = np.bincount(streams)
    totals = np.zeros((len(waiting), len(work.points)))
    for rows, results in model.run(work, "Scanning", journal=journal):
        np.add.at(totals, streams[rows], results["slope"])
        np.subtract.at(waiting, streams[rows], 1)
        if len(finished := np.intersect1d(streams[rows], np.flatnonzero(waiting == 0))):
            yield finished, totals[finished]


def _slopes(
    model: Model, work: Slope, axes: dict[str, Any], journal: Path | None, missing: list[Key]
) -> Iterator[dict[Key, float]]:
    """Of one direction. A prompt that lacks one layer is scanned at all of them."""
    name, lacking = missing[0][0], {prompt for _, _, prompt in missing}
    to_do = work.take([i for i, row in enumerate(work.rows) if axes["prompt"][row.stream] in lacking])
    for numbers, slopes in _by_prompt(model, to_do, journal):
        keys = product([name], axes["layer"].tolist(), axes["prompt"][numbers])
        yield dict(zip(keys, slopes.T.flat, strict=True))


def _recall(scanned: xr.Dataset) -> Tables:
    rows = side_by_side(name_array(scanned), scanned["layer"], scanned["prompt"], scanned["slope"])
    yield "slopes", ((row[:3], row[3]) for row in rows)
