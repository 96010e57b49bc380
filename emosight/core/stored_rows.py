"""Values by their keys, each worked out once: what makes a step go on after an interruption, and grow."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.store import Store

SECONDS_BETWEEN_SAVES = 3

Tables = Iterable[tuple[str, Iterable[tuple[Any, Any]]]]
"""Each table's name, with its keys and their values."""


class StoredRows:
    """Named tables in a store. A key is a string, a number or a tuple of those, and a value is what JSON holds."""

    def __init__(self, store: Store, recall: Callable[[xr.Dataset], Tables]) -> None:
        """`recall` gives back the rows that are laid out in an earlier result."""
        self.store = store
        self.known: dict[str, dict[Any, Any]] = defaultdict(dict)
        for part in store.parts():
            for table, rows in _unpacked(part) if "stored_rows" in part else recall(part):
                for key, value in rows:
                    self.known[table].setdefault(key, value)
        self._unasked = {table: set(rows) for table, rows in self.known.items()}

    def get(
        self,
        table: str,
        keys: Sequence[Any],
        compute: Callable[[list[Any]], Iterable[Mapping[Any, Any]]],
        *,
        small_batches: bool = False,
        keep: bool = True,
    ) -> list[Any]:
        """The value of each key. `compute` is given those that are missing, if any, and yields them in batches.

        Each batch is stored at once, and `small_batches` every few seconds. Without `keep`, none is: such
        values last only as long as a result holds them.
        """
        known = self.known[table]
        self._unasked[table] = self._unasked.get(table, set()).difference(keys) if keep else set()
        if missing := [key for key in dict.fromkeys(keys) if key not in known]:
            unsaved: dict[Any, Any] = {}
            saved_at = time.monotonic()
            try:
                for batch in compute(missing):
                    new = {key: value for key, value in batch.items() if key not in known}
                    known.update(new)
                    unsaved.update(new if keep else {})
                    if not small_batches or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                        self._save(table, unsaved)
                        saved_at = time.monotonic()
            finally:
                self._save(table, unsaved)
        return [known[key] for key in keys]

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        """Store the result, which holds all rows that were asked for. The others stay for a later call."""
        return self.store.finish(result, holds_all=not any(self._unasked.values()))

    def _save(self, table: str, unsaved: dict[Any, Any]) -> None:
        rows = list(unsaved.items())
        unsaved.clear()
        if rows and self.store.out:
            packed = json.dumps([table, rows], default=lambda number: number.item())
            self.store.add(xr.Dataset({"stored_rows": ((), np.array(packed, object))}))


def _unpacked(part: xr.Dataset) -> Tables:
    table, rows = json.loads(part["stored_rows"].item())
    yield table, ((tuple(key) if isinstance(key, list) else key, value) for key, value in rows)


def side_by_side(*arrays: xr.DataArray) -> Iterator[tuple[Any, ...]]:
    """The values of all at each place of the last, however a user may have selected or transposed them."""
    sizes = arrays[-1].sizes
    return zip(*(array.variable.set_dims(sizes).values.ravel().tolist() for array in arrays), strict=True)
