"""Runs rows of work that are known by their content, so that a store can give back those that it has."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.store import Store
from emosight.engine.model import Model
from emosight.engine.work import Generate, Likelihood, Results, Work
from emosight.study.generation import texts_of
from emosight.study.judging.measurements import SECONDS_BETWEEN_SAVES

KEY = "_key"
"""Ends the name of the variable that holds the keys of another's values."""


class StoredRows:
    """Each method gives `value` and `value_key` along `row`. A result that keeps both is a store's part too."""

    def __init__(self, model: Model, store: Store) -> None:
        self.model, self.store = model, store
        self.known: dict[int, Any] = {}
        self.used: set[int] = set()
        for part in store.parts():
            for name in map(str, part.data_vars):
                if name + KEY in part:
                    keys = part[name + KEY].transpose(*part[name].dims)
                    self.known.update(zip(keys.values.ravel().tolist(), part[name].values.flat, strict=True))

    @property
    def holds_all(self) -> bool:
        return self.known.keys() <= self.used

    def texts(self, work: Generate, label: str) -> xr.Dataset:
        return self._values(work, label, lambda results: texts_of(self.model, results), object)

    def log_probabilities(self, work: Likelihood, label: str) -> xr.Dataset:
        return self._values(work, label, lambda results: results["log_probability"], float)

    def _values(self, work: Work, label: str, read: Callable[[Results], Any], dtype: type) -> xr.Dataset:
        keys = _keys(work)
        self.used.update(keys)
        missing = list({key: row for row, key in enumerate(keys) if key not in self.known}.values())
        unsaved: list[int] = []
        saved_at = time.monotonic()
        try:
            for rows, results in self.model.run(work.take(missing), label, journal=self.store.folder):
                finished = [keys[missing[row]] for row in rows]
                self.known.update(zip(finished, read(results), strict=True))
                unsaved += finished
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    self.store.add(self._part(unsaved, dtype))
                    unsaved, saved_at = [], time.monotonic()
        finally:
            if unsaved:
                self.store.add(self._part(unsaved, dtype))
        return self._part(keys, dtype)

    def _part(self, keys: list[int], dtype: type) -> xr.Dataset:
        values: np.ndarray = np.array([self.known[key] for key in keys], dtype)
        return xr.Dataset({"value": ("row", values), f"value{KEY}": ("row", np.array(keys, np.int64))})


def laid_out(rows: xr.Dataset, name: str, places: Any, dims: Sequence[str]) -> dict[str, Any]:
    """The variable `name` and its keys, from an array of row numbers over `dims`."""
    return {name + end: (dims, rows[f"value{end}"].values[places]) for end in ("", KEY)}


def digest(*content: Any) -> int:
    return int.from_bytes(hashlib.sha256(repr(content).encode()).digest()[:8], signed=True)


def _keys(work: Work) -> list[int]:
    settings = repr(replace(work, rows=(), vectors=work.vectors[:0, :0]))
    vectors = [digest(vector.tobytes()) for vector in work.vectors]
    edits = {
        edits: digest(*(edit._replace(vector=vectors[edit.vector]) for edit in edits))
        for edits in {row.edits for row in work.rows}
    }
    return [digest(settings, row._replace(edits=()), edits[row.edits]) for row in work.rows]
