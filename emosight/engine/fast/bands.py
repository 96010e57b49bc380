"""Causal attention along a token tree's lanes, one band of positions at a time."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class Band:
    """The tokens at some positions. A token is computed in the first lane that has it, and in no other."""

    def __init__(self, lanes: np.ndarray, lane: np.ndarray, position: np.ndarray, span: range) -> None:
        """`lane` and `position` give each token's first place."""
        self._span = span
        self._tokens = np.flatnonzero((position >= span.start) & (position < span.stop))
        needed, self._lane = np.unique(lane[self._tokens], return_inverse=True)
        self._lanes, self._position = lanes[needed, : span.stop], position[self._tokens] - span.start
        self._tensors: tuple[Tensor, ...] = ()

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, out: Tensor) -> None:
        """Fill in its tokens that have forked by now. `query` and `out` are (token, key head, group, width)."""
        count = int(np.searchsorted(self._tokens, len(query)))
        if not count:
            return
        heads, group, width = query.shape[1:]
        lanes = self._lane[:count].max() + 1
        self._tensors = tuple(x.to(query.device) for x in self._tensors or self._lay_out(query))
        seen, asking, source, target, mask = self._tensors

        def gather(x: Tensor, rows: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, rows[:lanes].flatten()).view(lanes, heads, -1, width)

        mixed = _mix(gather(query, asking), gather(key, seen), gather(value, seen), mask, scale)
        computed = mixed.reshape(-1, group, width).index_select(0, source[:count].flatten())
        out.view(-1, group, width).index_copy_(0, target[:count].flatten(), computed)

    def _lay_out(self, query: Tensor) -> tuple[Tensor, ...]:
        """Row numbers in tensors whose token and head axes are flattened together, and the causal mask."""
        heads, group = query.shape[1:3]
        head, span = np.arange(heads), self._span
        seen = self._lanes[:, None] * heads + head[:, None]
        source = (self._lane[:, None] * heads + head) * len(span) + self._position[:, None]
        numbers = (seen, seen[..., span.start :].copy(), source, self._tokens[:, None] * heads + head)
        mask = torch.full((len(span), span.stop), -torch.inf, dtype=query.dtype).triu(span.start + 1)
        return *map(torch.from_numpy, numbers), mask.repeat_interleave(group, 0)


def _mix(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Attention with the query heads folded onto their key head, so that keys and values are read once."""
    if keys.device.type == "cpu" and keys.shape[0] * keys.shape[1] > 32:
        # On many short, contiguous blocks, this is twice as fast as the CPU's fused kernel.
        weights = torch.add(mask.float(), queries @ keys.mT, alpha=scale).softmax(-1)
        return weights.to(values.dtype) @ values
    return scaled_dot_product_attention(queries, keys, values, mask, scale=scale)


def cut(lanes: np.ndarray, lane: np.ndarray, position: np.ndarray, longest: int) -> list[Band]:
    """The first band ends where most lanes stop sharing their opening, so those lanes skip it."""
    width = lanes.shape[1]
    first_own = np.full(len(lanes), width)
    np.minimum.at(first_own, lane, position)
    skipped = np.array([(first_own >= edge).sum() * edge for edge in range(width)])
    opening = int(skipped.argmax()) if skipped.max() > lanes.size / 5 else 0
    edges = [*range(0, opening, longest), *range(opening, width, longest), width]
    return [Band(lanes, lane, position, range(a, b)) for a, b in pairwise(edges)]
