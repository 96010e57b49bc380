"""Writes and scores any handful of a grid's cells in one batch, and keeps them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.provenance import stamp
from emosight.core.store import Store
from emosight.core.stored_rows import StoredRows, Tables, side_by_side
from emosight.engine.model import Model
from emosight.engine.work import Row
from emosight.study.decoding import texts_of
from emosight.study.judging.scores import score
from emosight.study.steering.grid import Grid, key_of

Trial = tuple[int, float, str]
"""One generation: its layer, signed dose and prompt."""

_KEY = ["layer", "dose", "prompt"]
_COLUMNS = {"layer": int, "dose": float, "prompt": object, "text": object, "score": float, "coherent": bool}
BASELINE: dict[str, Any] = {"layer": -1, "dose": 0.0}


class Trials:
    def __init__(
        self, model: Model, grid: Grid, encoded: list[Row], scoring: dict[str, Any], store: Store
    ) -> None:
        """`scoring` holds the settings of `score`, with loaded scorers."""
        self.model, self.grid, self.encoded, self.scoring = model, grid, encoded, scoring
        self._versioned = all(scorer.version is not None for scorer in scoring["scorers"])
        self.stored = StoredRows(store, self._recall)
        self.known: dict[Trial, str] = self.stored.known["texts"]
        self.used: dict[Trial, tuple[float, bool]] = {}
        """What has been asked for, in order, with its score and whether it is coherent."""

    def measure(self, wanted: pd.DataFrame) -> pd.DataFrame:
        """`wanted`, rows of layer, signed dose and prompt, with `score`, `baseline_score` and `coherent`."""
        trials = list(wanted[_KEY].itertuples(index=False, name=None))
        baselines = list(map(_baseline, trials))
        needed = baselines + trials
        self.stored.get("texts", needed, self._write)
        self.used.update(
            zip(needed, self.stored.get("scores", needed, self._score, keep=self._versioned), strict=True)
        )
        found = pd.DataFrame(
            [(*trial, *self.used[trial]) for trial in trials], columns=[*_KEY, "score", "coherent"]
        )
        return found.assign(baseline_score=[self.used[trial][0] for trial in baselines])

    def dataset(self) -> xr.Dataset:
        """The trials that were asked for."""
        columns = zip(
            *((*trial, self.known[trial], *found) for trial, found in self.used.items()), strict=True
        )
        return xr.Dataset(
            {
                f"trial_{name}": ("trial", np.array(values, kind))
                for (name, kind), values in zip(_COLUMNS.items(), columns, strict=True)
            }
        )

    def _write(self, trials: list[Trial]) -> Iterator[dict[Trial, str]]:
        keys = [key_of(self.grid.axes["direction"][0], *trial) for trial in trials]
        work = self.grid.work(self.model, keys, self.encoded)
        for rows, results in self.model.run(work, "Generating", journal=self.stored.store.folder):
            yield dict(zip([trials[row] for row in rows], texts_of(self.model, results), strict=True))

    def _score(self, trials: list[Trial]) -> Iterator[dict[Trial, tuple[float, bool]]]:
        columns = {
            "prompt": [prompt for _, _, prompt in trials],
            "text": [self.known[trial] for trial in trials],
            "baseline_text": [self.known[_baseline(trial)] for trial in trials],
        }
        runs = xr.Dataset({name: ("trial", np.array(values, object)) for name, values in columns.items()})
        runs = stamp(
            runs.set_coords("prompt"), "sweep", self.model.provenance, sweep=self.grid.settings.model_dump()
        )
        found = score(runs, model=self.model, **self.scoring)
        yield dict(zip(trials, side_by_side(found["score"].mean("scorer"), found["coherent"]), strict=True))

    def _recall(self, tuned: xr.Dataset) -> Tables:
        rows = list(side_by_side(*(tuned[f"trial_{name}"] for name in _COLUMNS)))
        yield "texts", ((row[:3], row[3]) for row in rows)
        if self._versioned:
            yield "scores", ((row[:3], row[4:]) for row in rows)


def _baseline(trial: Trial) -> Trial:
    return BASELINE["layer"], BASELINE["dose"], trial[2]
