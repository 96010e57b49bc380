"""Keys and values of the rows that are still being written."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from emosight.engine.fast.attention import attend_to_cache

_GROWTH = 64
"""Slots added at a time: attention on a CPU reads the empty ones too."""


class Shelf:
    """The cache of rows whose prompts are of like length. The slots between a prompt and the new tokens are masked."""

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, steps: int) -> None:
        self.rows = rows
        self.used = int(lengths.max())
        self._full = self.used + steps
        self._slots = min(self._full, self.used + _GROWTH)
        self._mask = torch.where(
            torch.arange(self._slots) < torch.from_numpy(lengths)[:, None], 0, -torch.inf
        )
        self._blocks: dict[int, list[Tensor]] = {}

    def fill(self, rows: slice, block: int, keys: Tensor, values: Tensor) -> None:
        if block not in self._blocks:
            shape = (len(self.rows), keys.shape[1], self._slots, keys.shape[3])
            self._blocks[block] = [values.new_zeros(shape), values.new_zeros(shape)]
            self._mask = self._mask.to(values)
        for stored, new in zip(self._blocks[block], (keys, values), strict=True):
            stored[rows, :, : new.shape[2]] = new

    def advance(self) -> None:
        """Open the slot of the next token."""
        if self.used == self._slots:
            more = min(self._full - self._slots, _GROWTH)
            self._slots += more
            self._mask = torch.nn.functional.pad(self._mask, (0, more), value=-torch.inf)
            for pair in self._blocks.values():
                pair[:] = [torch.nn.functional.pad(stored, (0, 0, 0, more)) for stored in pair]
        self._mask[:, self.used] = 0
        self.used += 1

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = self._blocks[block]
        keys[:, :, self.used - 1], values[:, :, self.used - 1] = key, value
        return attend_to_cache(
            query, keys, values, self._mask.to(keys.device)[:, None, None], self.used, scale
        )

    def retain(self, alive: np.ndarray) -> None:
        """Drop the other rows, by moving the last ones into their places."""
        keep = alive[self.rows]
        count = int(keep.sum())
        holes, movers = np.flatnonzero(~keep[:count]), count + np.flatnonzero(keep[count:])
        self.rows[holes] = self.rows[movers]
        self.rows = self.rows[:count]
        to, source = (torch.from_numpy(x).to(self._mask.device) for x in (holes, movers))

        def compact(x: Tensor) -> Tensor:
            return x.index_copy_(0, to.to(x.device), x.index_select(0, source.to(x.device)))[:count]

        self._mask = compact(self._mask)
        for pair in self._blocks.values():
            pair[:] = map(compact, pair)


class Cache:
    """Shelves side by side, so that short prompts are not padded to the longest."""

    def __init__(self, lengths: Sequence[int], steps: int) -> None:
        """`lengths` are the prompts', in ascending order."""
        # A further shelf costs about as much as reading this many slots.
        allowance = max(3000, 12 * len(lengths))
        edges, padding = [0], 0
        for i in range(1, len(lengths)):
            padding += (i - edges[-1]) * (lengths[i] - lengths[i - 1])
            if padding > allowance:
                edges, padding = [*edges, i], 0
        spans = pairwise([*edges, len(lengths)])
        self.shelves = [Shelf(np.arange(a, b), np.array(lengths[a:b]), steps) for a, b in spans]

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([shelf.rows for shelf in self.shelves])

    def retain(self, alive: np.ndarray) -> None:
        self.shelves = [shelf for shelf in self.shelves if alive[shelf.rows].any()]
        for shelf in self.shelves:
            shelf.retain(alive)

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if len(self.shelves) == 1:
            return self.shelves[0].attend(block, query, key, value, scale)
        sizes = [len(shelf.rows) for shelf in self.shelves]
        pieces = zip(self.shelves, query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
        return torch.cat([shelf.attend(block, q, k, v, scale) for shelf, q, k, v in pieces])
