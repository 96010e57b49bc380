"""Writes and scores any handful of a grid's cells in one batch, and keeps them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.provenance import stamp
from emosight.core.store import Store
from emosight.engine.model import Model
from emosight.engine.work import Row
from emosight.study.generation import decoding, texts_of
from emosight.study.judging.scores import score
from emosight.study.steering.grid import KEY, Grid

_KEY = ["layer", "dose", "prompt"]
_COLUMNS = {"layer": int, "dose": float, "prompt": object, "text": object, "score": float, "coherent": bool}
BASELINE: dict[str, Any] = {"layer": -1, "dose": 0.0}


class Trials:
    """A trial is one generation, named as in a sweep's grid. Its score is NaN until it has been scored."""

    def __init__(
        self, model: Model, grid: Grid, encoded: list[Row], scoring: dict[str, Any], store: Store
    ) -> None:
        """`scoring` holds the settings of `score`, with loaded scorers."""
        self.model, self.grid, self.encoded, self.scoring, self.store = model, grid, encoded, scoring, store
        self.used = pd.MultiIndex.from_tuples([], names=_KEY)
        """What has been asked for, in order."""
        self.known = _table(_dataset(pd.DataFrame(columns=list(_COLUMNS))))
        for part in store.parts():
            self._learn(_table(part))
        if any(scorer.version is None for scorer in scoring["scorers"]):
            self.known["score"] = np.nan

    def measure(self, wanted: pd.DataFrame) -> pd.DataFrame:
        """`wanted`, rows of layer, signed dose and prompt, with `score`, `baseline_score` and `coherent`."""
        keys, baselines = (
            pd.MultiIndex.from_frame(rows[_KEY]) for rows in (wanted, wanted.assign(**BASELINE))
        )
        needed = baselines.append(keys).unique()
        self.used = self.used.append(needed).unique()
        self._write(needed[~needed.isin(self.known.index)].to_frame(index=False))
        self._score(needed[self.known.loc[needed, "score"].isna().to_numpy()])
        found = self.known.loc[keys, ["score", "coherent"]].reset_index()
        return found.assign(baseline_score=self.known.loc[baselines, "score"].to_numpy())

    def dataset(self) -> xr.Dataset:
        """The trials that were asked for."""
        return _dataset(self.known.loc[self.used].reset_index())

    def _write(self, missing: pd.DataFrame) -> None:
        keys = missing.assign(
            direction=np.where(missing["dose"] == 0, "", self.grid.axes["direction"][0]), sample=0
        )
        work = decoding(
            self.model, self.grid.rows(keys[KEY], self.encoded), self.grid.table, self.grid.settings
        )
        for rows, results in self.model.run(work, "Generating", journal=self.store.folder):
            self._keep(
                missing.iloc[rows].assign(text=texts_of(self.model, results), score=np.nan, coherent=False)
            )

    def _score(self, keys: pd.MultiIndex) -> None:
        if keys.empty:
            return
        trials = self.known.loc[keys].reset_index()
        baselines = self.known.loc[pd.MultiIndex.from_frame(trials.assign(**BASELINE)[_KEY])]
        columns = {"prompt": trials["prompt"], "text": trials["text"], "baseline_text": baselines["text"]}
        runs = xr.Dataset({name: ("trial", values.to_numpy(object)) for name, values in columns.items()})
        runs = stamp(
            runs.set_coords("prompt"), "sweep", self.model.provenance, sweep=self.grid.settings.model_dump()
        )
        found = score(runs, model=self.model, **self.scoring)
        self._keep(
            trials.assign(score=found["score"].mean("scorer").values, coherent=found["coherent"].values)
        )

    def _keep(self, trials: pd.DataFrame) -> None:
        part = _dataset(trials)
        self.store.add(part)
        self._learn(_table(part))

    def _learn(self, trials: pd.DataFrame) -> None:
        """Stored parts come in any order, so a scored trial wins over an unscored one."""
        both = pd.concat([self.known, trials]).sort_values("score", key=pd.isna, kind="stable")
        self.known = both[~both.index.duplicated()]


def _dataset(trials: pd.DataFrame) -> xr.Dataset:
    return xr.Dataset(
        {f"trial_{name}": ("trial", trials[name].to_numpy(kind)) for name, kind in _COLUMNS.items()}
    )


def _table(part: xr.Dataset) -> pd.DataFrame:
    columns = {name: pd.Series(part[f"trial_{name}"].values, dtype=kind) for name, kind in _COLUMNS.items()}
    return pd.DataFrame(columns).set_index(_KEY)
