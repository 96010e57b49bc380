"""Runs rows of work that are known by their content, for steps whose results are no plain grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.provenance import digest
from emosight.core.store import Store
from emosight.core.stored_rows import StoredRows, Tables, side_by_side
from emosight.engine.model import Model
from emosight.engine.work import Generate, Likelihood, Results, Work
from emosight.study.decoding import texts_of

KEY = "_key"
"""Ends the name of the variable that holds the keys of another's values."""


class KeyedWork(StoredRows):
    """Each method gives `value` and `value_key` along `row`. A result keeps both, as `laid_out` gives them."""

    def __init__(self, model: Model, store: Store) -> None:
        super().__init__(store, _recall)
        self.model = model

    def texts(self, work: Generate, label: str) -> xr.Dataset:
        return self._values(work, label, lambda results: texts_of(self.model, results), object)

    def log_probabilities(self, work: Likelihood, label: str) -> xr.Dataset:
        return self._values(work, label, lambda results: results["log_probability"], float)

    def _values(self, work: Work, label: str, read: Callable[[Results], Any], dtype: type) -> xr.Dataset:
        keys = _keys(work)
        numbers = {key: number for number, key in enumerate(keys)}

        def run(missing: list[int]) -> Iterator[dict[int, Any]]:
            to_do = work.take([numbers[key] for key in missing])
            for rows, results in self.model.run(to_do, label, journal=self.store.folder):
                yield dict(zip([missing[row] for row in rows], read(results), strict=True))

        values: np.ndarray = np.array(
            self.get("work", keys, run, small_batches=isinstance(work, Likelihood)), dtype
        )
        return xr.Dataset({"value": ("row", values), f"value{KEY}": ("row", np.array(keys, np.int64))})


def laid_out(rows: xr.Dataset, name: str, places: Any, dims: Sequence[str]) -> dict[str, Any]:
    """The variable `name` and its keys, from an array of row numbers over `dims`."""
    return {name + end: (dims, rows[f"value{end}"].values[places]) for end in ("", KEY)}


def _recall(result: xr.Dataset) -> Tables:
    for name in map(str, result.data_vars):
        if name + KEY in result:
            yield "work", side_by_side(result[name + KEY], result[name])


def _keys(work: Work) -> list[int]:
    settings = repr(replace(work, rows=(), vectors=work.vectors[:0, :0]))
    return [int(digest(settings, *content), 16) for content in work.contents()]
