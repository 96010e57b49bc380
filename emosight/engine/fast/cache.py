"""Keys and values of the rows that are still being written."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from emosight.engine.fast.shelf import DenseShelf, Shelf
from emosight.engine.fast.summing import SummingShelf


def shelf_for(device: torch.device) -> type[Shelf]:
    on_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return SummingShelf if on_x86 else DenseShelf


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
        self.shelves = [shelf_for(device)(np.arange(a, b), np.array(lengths[a:b]), steps) for a, b in spans]

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([shelf.rows for shelf in self.shelves])

    def retain(self, alive: np.ndarray) -> None:
        self.shelves = [shelf for shelf in self.shelves if alive[shelf.rows].any()]
        for shelf in self.shelves:
            shelf.retain(alive)

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        query = query.unflatten(1, (key.shape[1], -1))
        if len(self.shelves) == 1:
            return self.shelves[0].attend(block, query, key, value, scale).flatten(1, 2)
        sizes = [len(shelf.rows) for shelf in self.shelves]
        pieces = zip(self.shelves, query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
        return torch.cat([shelf.attend(block, q, k, v, scale) for shelf, q, k, v in pieces]).flatten(1, 2)
