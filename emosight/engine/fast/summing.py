"""A shelf for x86 CPUs, where both of attention's products run fastest as weighted sums of a table's rows."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from emosight.engine.fast.shelf import Keeper, Shelf, along


class SummingShelf(Shelf):
    """The sums are `embedding_bag`, which streams through memory without repacking it.

    Keys lie transposed for it: (row, head, width, slot). Values are (token, head, width), each token once however
    many rows see it, and `_tokens` says which token is in each row's slots.
    """

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, steps: int) -> None:
        super().__init__(rows, lengths, steps)
        self._slots = self._room()
        self._read: dict[int, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        self._keys: dict[int, Tensor] = {}
        self._values: dict[int, Tensor] = {}
        self._tokens = torch.zeros(len(rows), self._full, dtype=torch.int32)
        self._newest = slice(0, 0)
        self._bags: tuple[_Bags, ...] = ()

    def keeper(self, rows: slice, lanes: Tensor) -> Keeper:
        seen, lanes = lanes.unique(return_inverse=True)
        first = self._add_tokens(len(seen)).start
        self._tokens[rows, : self._used] = first + lanes[:, -1:]
        self._tokens[rows, : lanes.shape[1]] = first + lanes

        def keep(block: int, keys: Tensor, values: Tensor) -> None:
            self._read[block].append((keys.index_select(0, seen), values.index_select(0, seen)))

        return keep

    def advance(self) -> None:
        for block in list(self._read):
            self._make_tables(block)
        if self._used == self._slots:
            self._slots = self._room()
            for block, keys in self._keys.items():
                self._keys[block] = pad(keys, (0, self._slots - self._used))
        tokens = self._add_tokens(len(self.rows))
        self._tokens[:, self._used] = torch.arange(tokens.start, tokens.stop)
        self._bags = ()
        super().advance()

    def attend(self, block: int, queries: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values, used = self._keys[block], self._values[block], self._used
        keys[..., used - 1], values[self._newest] = key, value
        by_width, by_slot = self._bags = self._bags or self._lay_out(*queries.shape)
        weights = torch.add(self._mask[..., :used], by_width.sum(keys, queries)[..., :used], alpha=scale)
        return by_slot.sum(values, weights.softmax(-1).to(values.dtype))

    def _make_tables(self, block: int) -> None:
        """Once all prompts are read, so that the tables take over the memory that reading them used."""
        keys, values = map(torch.cat, zip(*self._read.pop(block), strict=True))
        rows = len(self.rows)
        self._keys[block] = keys.new_zeros(rows, *keys.shape[1:], self._slots)
        self._keys[block][..., : self._used] = along(keys, self._tokens[:, : self._used]).mT
        self._values[block] = values.new_empty(
            len(values) + rows * (self._full - self._used), *values.shape[1:]
        )
        self._values[block][: len(values)] = values

    def _lay_out(self, rows: int, heads: int, group: int, width: int) -> tuple["_Bags", ...]:
        by_width = torch.arange(rows * heads * width, dtype=torch.int32).view(rows, heads, width)
        by_slot = (
            self._tokens[:, None, : self._used] * heads + torch.arange(heads, dtype=torch.int32)[:, None]
        )
        return _Bags(by_width, group), _Bags(by_slot, group)

    def _add_tokens(self, count: int) -> slice:
        self._newest = slice(self._newest.stop, self._newest.stop + count)
        return self._newest

    def _room(self) -> int:
        """The keys' empty slots are read too, so they are added as they are needed."""
        slots = self._used + max(64, self._used // 4)
        return slots if slots + 16 < self._full else self._full

    def _change_rows(self, change: Callable[[Tensor], Tensor]) -> None:
        self._tokens = change(self._tokens)
        self._keys = {block: change(keys) for block, keys in self._keys.items()}


class _Bags:
    def __init__(self, members: Tensor, group: int) -> None:
        """`members` is (row, key head, member), and each query head in a group has those."""
        self._members = members[:, :, None].expand(-1, -1, group, -1).flatten()
        self._starts = torch.arange(0, len(self._members), members.shape[-1], dtype=torch.int32)

    def sum(self, table: Tensor, weights: Tensor) -> Tensor:
        sums = torch.embedding_bag(
            table.flatten(0, -2), self._members, self._starts, per_sample_weights=weights.flatten()
        )
        return sums[0].view(*weights.shape[:3], -1)
