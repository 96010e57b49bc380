"""Stimuli to pooled activations."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.fitting.activations import DIMS
from emosight.core.errors import EmosightError
from emosight.core.inputs.stimuli import as_stimuli, stimulus_coords
from emosight.core.interventions import point_of
from emosight.core.netcdf import Stream
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.engine import ExtractSettings
from emosight.core.settings.layers import resolve_layers
from emosight.core.store import Store, model_identity
from emosight.engine.model import Model, require_model
from emosight.engine.work import Pool, Results, Row
from emosight.study.cost import Cost, cost_of

_STREAM_ABOVE_BYTES = 2**28


@takes(ExtractSettings)
def extract(
    model: Model,
    stimuli: Any,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Each block's output for each stimulus: `activation(pooling, layer, stimulus, hidden)`.

    With `out`, work is stored as it completes, and the same call again does only what is missing.
    """
    model = require_model(model).on(client)
    grid = _Grid(model, as_stimuli(stimuli), ExtractSettings.parse(options))
    model.check()
    identity = model_identity(model.provenance) | {"chat": grid.settings.chat}
    with Store(out, "activations", identity, overwrite) as store:
        done, holds_all = grid.survey(store)
        for texts, work in grid.missing(done):
            for rows, results in model.run(work, "Extracting", journal=store.folder):
                store.add(_part(texts[rows], work, results))

        result = grid.dataset(store)
        if out is not None and 4 * math.prod(grid.shape) > _STREAM_ABOVE_BYTES:
            stream = Stream("activation", DIMS, grid.shape, np.float32, grid.pieces(store))
            return store.finish(result, holds_all=holds_all, stream=stream)
        values = np.empty(grid.shape, np.float32)
        for index, piece in grid.pieces(store):
            values[index] = piece
        return store.finish(result.assign(activation=(DIMS, values)), holds_all=holds_all)


def plan_extract(model: Model, stimuli: Any, **options: Any) -> Cost:
    """Check the settings against the model, and say what `extract` will take."""
    grid = _Grid(model, as_stimuli(stimuli), ExtractSettings.parse(options))
    ((_, work),) = grid.missing(np.zeros((*grid.shape[:2], len(grid.texts)), bool))
    return replace(cost_of(model, work), disk=4 * math.prod(grid.shape))


def typical_norm(token_norms: np.ndarray, rows: list[Row]) -> np.ndarray:
    """The median over texts, the last axis, without those of one token."""
    counted = np.array([row.stop - row.start > 1 for row in rows])
    return np.median(token_norms[:, counted], axis=1) if counted.any() else np.full(len(token_norms), np.nan)


class _Grid:
    """The poolings, layers and distinct texts that a call asks for."""

    def __init__(self, model: Model, frame: pd.DataFrame, settings: ExtractSettings) -> None:
        self.model, self.frame, self.settings = model, frame, settings
        self.poolings = pd.Index(dict.fromkeys(settings.pooling), dtype=object)
        self.layers = pd.Index(resolve_layers(settings.layers or "all", model.depth))
        self.texts = pd.Index(dict.fromkeys(frame["text"]), dtype=object)
        self.text_of_stimulus = self.texts.get_indexer(frame["text"])
        self.rows = model.tokenizer.encode(list(self.texts), settings.chat)
        self.shape = (len(self.poolings), len(self.layers), len(frame), model.hidden)

    def survey(self, store: Store) -> tuple[np.ndarray, bool]:
        """Which cells are stored, and whether the grid takes in all that is."""
        done, holds_all = np.zeros((*self.shape[:2], len(self.texts)), bool), True
        for part in _parts(store):
            places = self._places(part)
            done[np.ix_(*(place[place >= 0] for place in places))] = True
            holds_all &= all((place >= 0).all() for place in places)
        return done, holds_all

    def missing(self, done: np.ndarray) -> Iterator[tuple[np.ndarray, Pool]]:
        """One piece of work for each set of texts that lack the same cells."""
        lacking = defaultdict(list)
        for text in np.flatnonzero(~done.all((0, 1))):
            gaps = ~done[:, :, text]
            lacking[tuple(map(any, gaps)), tuple(map(any, gaps.T))].append(text)
        for (poolings, layers), texts in lacking.items():
            yield (
                self.texts.to_numpy()[texts],
                Pool(
                    rows=[self.rows[text] for text in texts],
                    points=tuple(map(point_of, self.layers[list(layers)])),
                    poolings=tuple(self.poolings[list(poolings)]),
                ),
            )

    def pieces(self, store: Store) -> Iterator[tuple[Any, np.ndarray]]:
        """Each activation once, with its place in the result."""
        stimuli_of_text = pd.Series(self.text_of_stimulus).groupby(self.text_of_stimulus).indices
        filled = np.zeros(self.shape[:3], bool)
        for part in _parts(store):
            poolings, layers, texts = self._places(part)
            own_layers, activation = np.flatnonzero(layers >= 0), part["activation"].variable
            for j in np.flatnonzero(texts >= 0):
                block = activation[:, :, j].values
                for k, stimulus in product(np.flatnonzero(poolings >= 0), stimuli_of_text[texts[j]]):
                    new = own_layers[~filled[poolings[k], layers[own_layers], stimulus]]
                    filled[poolings[k], layers[new], stimulus] = True
                    if len(new):
                        yield (poolings[k], layers[new], stimulus), block[k, new]

    def dataset(self, store: Store) -> xr.Dataset:
        """All of the result but the activations."""
        # The spare last row and column take what lies outside the grid.
        norms = np.full((len(self.layers) + 1, len(self.texts) + 1), np.inf, np.float32)
        for part in _parts(store):
            # The first value stays: one that moved in its last bit would change every relative dose.
            places = np.ix_(*self._places(part)[1:])
            norms[places] = np.where(np.isinf(norms[places]), part["token_norm"].values, norms[places])
        norms = norms[:-1, self.text_of_stimulus]
        rows = [self.rows[text] for text in self.text_of_stimulus]
        coords = {
            "pooling": self.poolings.to_numpy(),
            "layer": self.layers.to_numpy(),
            "stimulus": np.arange(len(rows)),
            "norm": ("layer", typical_norm(norms, rows)),
            "n_tokens": ("stimulus", [row.stop - row.start for row in rows]),
        }
        result = xr.Dataset(
            {"token_norm": (("layer", "stimulus"), norms)},
            coords | stimulus_coords(self.frame),
            {"midpoint": json.dumps(self.frame.attrs["midpoint"])},
        )
        settings = self.settings.model_dump() | {"layers": self.layers.tolist()}
        return stamp(result, "activations", self.model.provenance, extract=settings)

    def _places(self, part: xr.Dataset) -> list[np.ndarray]:
        """Where the part's poolings, layers and texts lie in the grid; -1 outside it."""
        axes = {"pooling": self.poolings, "layer": self.layers, "text": self.texts}
        return [
            axis.get_indexer(pd.Index(part[name].values, dtype=axis.dtype)) for name, axis in axes.items()
        ]


def _parts(store: Store) -> Iterator[xr.Dataset]:
    for part in store.parts():
        if part.get("activation", part).dims != DIMS or "token_norm" not in part:
            raise EmosightError(
                f"{store.out} has been rearranged since extract wrote it. Choose another output."
            )
        yield part


def _part(texts: np.ndarray, work: Pool, results: Results) -> xr.Dataset:
    activation = np.stack([results[pooling].swapaxes(0, 1) for pooling in work.poolings])
    return xr.Dataset(
        {"activation": (DIMS, activation), "token_norm": (("layer", "stimulus"), results["norm"].T)},
        {"pooling": list(work.poolings), "layer": np.subtract(work.points, 1), "text": ("stimulus", texts)},
    )
