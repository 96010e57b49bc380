"""The keys and values of rows whose prompts are of like length, and attention over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from emosight.engine.hardware import runs_triton

Keeper = Callable[[int, Tensor, Tensor], None]
"""Takes a block's number, and the keys and values of a pass over prompts, as (token, head, width)."""


class Shelf(ABC):
    """Each row has a slot for each of its tokens. The slots between a prompt and the new tokens are masked."""

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, steps: int) -> None:
        self.rows = rows
        self._used = int(lengths.max())
        self._full = self._used + steps
        slot = torch.arange(self._full)
        padding = (slot >= torch.from_numpy(lengths)[:, None, None, None]) & (slot < self._used)
        self._mask = torch.where(padding, -torch.inf, 0)

    @abstractmethod
    def keeper(self, rows: slice, lanes: Tensor) -> Keeper:
        """For a pass in which `lanes` lists the tokens of these rows' prompts."""

    def advance(self) -> None:
        """Open the slot of the next token."""
        self._used += 1

    @abstractmethod
    def attend(self, block: int, queries: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """One new token a row. `queries` are (row, key head, group, width), so that the cache is read once."""

    def retain(self, alive: np.ndarray) -> None:
        """Drop the other rows, by moving the last ones into their places."""
        keep = alive[self.rows]
        count = int(keep.sum())
        holes, movers = np.flatnonzero(~keep[:count]), count + np.flatnonzero(keep[count:])
        self.rows[holes] = self.rows[movers]
        self.rows = self.rows[:count]
        to, source = (torch.from_numpy(x).to(self._mask.device) for x in (holes, movers))

        def compact(x: Tensor) -> Tensor:
            x[to.to(x.device)] = x[source.to(x.device)]
            return x[:count]

        self._mask = compact(self._mask)
        self._change_rows(compact)

    @abstractmethod
    def _change_rows(self, change: Callable[[Tensor], Tensor]) -> None: ...


class DenseShelf(Shelf):
    """Keys and values are (row, key head, slot, width), for fused attention kernels."""

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, steps: int) -> None:
        super().__init__(rows, lengths, steps)
        self._blocks: dict[int, list[Tensor]] = {}

    def keeper(self, rows: slice, lanes: Tensor) -> Keeper:
        def keep(block: int, keys: Tensor, values: Tensor) -> None:
            if block not in self._blocks:
                shape = (len(self.rows), keys.shape[1], self._full, keys.shape[2])
                self._blocks[block] = [values.new_zeros(shape), values.new_zeros(shape)]
                self._mask = self._mask.to(values)
            for stored, new in zip(self._blocks[block], (keys, values), strict=True):
                stored[rows, :, : lanes.shape[1]] = along(new, lanes.to(new.device))

        return keep

    def attend(self, block: int, queries: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        (keys, values), used = self._blocks[block], self._used
        keys[:, :, used - 1], values[:, :, used - 1] = key, value
        mask = self._mask.to(keys.device)
        if runs_triton(keys.device):
            from emosight.engine.fast import kernels

            if kernels.can_attend(*queries.shape[2:]):
                return kernels.attend(queries, keys, values, mask, used, scale)
        seen = (keys[:, :, :used], values[:, :, :used], mask[..., :used])
        return scaled_dot_product_attention(queries, *seen, scale=scale)

    def _change_rows(self, change: Callable[[Tensor], Tensor]) -> None:
        for pair in self._blocks.values():
            pair[:] = map(change, pair)


def along(x: Tensor, lanes: Tensor) -> Tensor:
    """(token, head, width) to (lane, head, position, width)."""
    return x.index_select(0, lanes.flatten()).unflatten(0, lanes.shape).transpose(1, 2)
