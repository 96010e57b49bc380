"""Keys and values of the rows that are still being written."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from emosight.engine.fast.attention import mix
from emosight.engine.hardware import runs_triton


class Shelf:
    """The cache of rows whose prompts are of like length. The slots between a prompt and the new tokens are masked."""

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, steps: int, device: torch.device) -> None:
        self.rows = rows
        self.used = int(lengths.max())
        self._full = self.used + steps
        # Attention on a CPU reads the empty slots too, so there the cache grows as it fills.
        self._slots = self._grown() if device.type == "cpu" else self._full
        self._mask = torch.where(
            torch.arange(self._slots) < torch.from_numpy(lengths)[:, None], 0, -torch.inf
        )
        self._blocks: dict[int, list[Tensor]] = {}

    def _grown(self) -> int:
        """The CPU's kernels work in multiples of 32 slots."""
        slots = (self.used + max(8, self.used // 8)) // 32 * 32 + 32
        return slots if slots + 16 < self._full else self._full

    def fill(self, rows: slice, block: int, keys: Tensor, values: Tensor) -> None:
        if block not in self._blocks:
            shape = (len(self.rows), keys.shape[1], self._slots, keys.shape[3])
            self._blocks[block] = [_zeros(shape, values), _zeros(shape, values)]
            self._mask = self._mask.to(values)
        for stored, new in zip(self._blocks[block], (keys, values), strict=True):
            stored[rows, :, : new.shape[2]] = new

    def advance(self) -> None:
        """Open the slot of the next token."""
        if self.used == self._slots:
            more = self._grown() - self._slots
            self._slots += more
            self._mask = torch.nn.functional.pad(self._mask, (0, more), value=-torch.inf)
            for pair in self._blocks.values():
                for i, old in enumerate(pair):
                    pair[i] = _zeros((*old.shape[:2], self._slots, old.shape[3]), old)
                    pair[i][:, :, : self.used] = old
        self._mask[:, self.used] = 0
        self.used += 1

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = self._blocks[block]
        keys[:, :, self.used - 1], values[:, :, self.used - 1] = key, value
        folded, mask = query.unflatten(1, (keys.shape[1], -1)), self._mask.to(keys.device)[:, None, None]
        if runs_triton(keys.device):
            from emosight.engine.fast import kernels

            if kernels.can_attend(*folded.shape[2:]):
                return kernels.attend(folded, keys, values, mask, self.used, scale).flatten(1, 2)
        # Slicing would cost a CPU a copy, so there the mask hides the empty slots.
        seen = slice(None if keys.device.type == "cpu" else self.used)
        return mix(folded, keys[:, :, seen], values[:, :, seen], mask[..., seen], scale).flatten(1, 2)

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


def _zeros(shape: tuple[int, ...], like: Tensor) -> Tensor:
    if like.device.type != "cpu":
        return like.new_zeros(shape)
    # NumPy asks for huge pages, which are touched for the first time ten times as fast.
    return torch.from_numpy(np.zeros((*shape[:-1], shape[-1] * like.itemsize), np.uint8)).view(like.dtype)


class Cache:
    """Shelves side by side, so that short prompts are not padded to the longest."""

    def __init__(self, lengths: Sequence[int], steps: int, device: torch.device) -> None:
        """`lengths` are the prompts', in ascending order."""
        # A further shelf costs about as much as reading this many slots.
        allowance = max(3000, 12 * len(lengths))
        edges, padding = [0], 0
        for i in range(1, len(lengths)):
            padding += (i - edges[-1]) * (lengths[i] - lengths[i - 1])
            if padding > allowance:
                edges, padding = [*edges, i], 0
        spans = pairwise([*edges, len(lengths)])
        self.shelves = [Shelf(np.arange(a, b), np.array(lengths[a:b]), steps, device) for a, b in spans]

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
