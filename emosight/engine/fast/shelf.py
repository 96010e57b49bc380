"""The keys and values of rows whose prompts are of like length, and attention over them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad, scaled_dot_product_attention

from emosight.engine.hardware import runs_triton


class Shelf:
    """Tensors are (row, key head, slot, width). The slots between a prompt and the new tokens are masked."""

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, steps: int) -> None:
        self.rows = rows
        self._used = int(lengths.max())
        self._full = self._used + steps
        self._slots = self._room()
        in_prompt = torch.arange(self._slots) < torch.from_numpy(lengths)[:, None, None, None]
        self._mask = torch.where(in_prompt, 0, -torch.inf)
        self._blocks: dict[int, list[Tensor]] = {}

    def fill(self, rows: slice, block: int, keys: Tensor, values: Tensor) -> None:
        if block not in self._blocks:
            self._blocks[block] = self._empty(values)
            self._mask = self._mask.to(values)
        for stored, new in zip(self._blocks[block], (keys, values), strict=True):
            stored[rows, :, : new.shape[2]] = new

    def advance(self) -> None:
        """Open the slot of the next token."""
        if self._used == self._slots:
            self._slots = self._room()
            self._mask = pad(self._mask, (0, self._slots - self._used), value=-torch.inf)
            for block in list(self._blocks):
                self.fill(slice(None), block, *self._blocks.pop(block))
        self._mask[..., self._used] = 0
        self._used += 1

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """One new token a row. Query heads are folded onto their key head, so that the cache is read once."""
        keys, values = self._blocks[block]
        keys[:, :, self._used - 1], values[:, :, self._used - 1] = key, value
        return self._mix(query.unflatten(1, (keys.shape[1], -1)), keys, values, scale).flatten(1, 2)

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
        for pair in self._blocks.values():
            pair[:] = map(compact, pair)

    def _room(self) -> int:
        return self._full

    def _empty(self, like: Tensor) -> list[Tensor]:
        return [like.new_zeros(len(self.rows), like.shape[1], self._slots, like.shape[3]) for _ in range(2)]

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        mask, used = self._mask.to(keys.device), self._used
        if runs_triton(keys.device):
            from emosight.engine.fast import kernels

            if kernels.can_attend(*queries.shape[2:]):
                return kernels.attend(queries, keys, values, mask, used, scale)
        seen = (keys[:, :, :used], values[:, :, :used], mask[..., :used])
        return scaled_dot_product_attention(queries, *seen, scale=scale)


class SummingShelf(Shelf):
    """For x86 CPUs, where both of attention's products run fastest as weighted sums of a table's rows.

    That is `embedding_bag`, which streams through memory without repacking it. The keys lie transposed for it.
    """

    _bags: tuple[Tensor, ...] = ()

    def advance(self) -> None:
        super().advance()
        self._bags = ()

    def _room(self) -> int:
        """The keys' empty slots are read too, so they are added as they are needed."""
        slots = self._used + max(64, self._used // 4)
        return slots if slots + 16 < self._full else self._full

    def _empty(self, like: Tensor) -> list[Tensor]:
        rows, heads, width = len(self.rows), like.shape[1], like.shape[3]
        # NumPy asks for huge pages, which are touched for the first time ten times as fast.
        memory = np.empty((2, rows, heads, self._slots * width * like.itemsize), np.uint8)
        keys, values = torch.from_numpy(memory).view(like.dtype).zero_()
        return [keys.unflatten(-1, (width, -1)).mT, values.unflatten(-1, (-1, width))]

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        rows, heads, group, width = queries.shape
        slots, used = self._slots, self._used
        if not self._bags:
            head = torch.arange(rows * heads, dtype=torch.int32).repeat_interleave(group)[:, None]
            self._bags = tuple(
                head * n + torch.arange(m, dtype=torch.int32) for n, m in ((width, width), (slots, used))
            )
        scores = _sums(keys.mT, self._bags[0], queries).view(rows, heads, group, slots)
        weights = scores[..., :used].float().mul_(scale).add_(self._mask[..., :used].float()).softmax(-1)
        return _sums(values, self._bags[1], weights.to(values.dtype)).view_as(queries)


def _sums(table: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(
        bags, table.flatten(0, 2), mode="sum", per_sample_weights=weights.reshape(bags.shape)
    )


def shelf_for(device: torch.device) -> type[Shelf]:
    on_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return SummingShelf if on_x86 else Shelf
