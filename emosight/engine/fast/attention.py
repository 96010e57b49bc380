"""Attention for batches in which each token is a row of its own, through transformers' extension point."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "emosight"


class Context(Protocol):
    """Knows which tokens each token of a pass may see. Tensors are (token, head, width)."""

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor: ...


def _forward(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    context: Context,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    return context.attend(module.layer_idx, query[:, :, 0], key[:, :, 0], value[:, :, 0], scaling)[
        :, None
    ], None


AttentionInterface.register(NAME, _forward)


def attend_to_cache(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, used: int, scale: float
) -> Tensor:
    """One new token a row. Query heads are folded onto their key head, so that the cache is read once."""
    rows, key_heads, slots, width = keys.shape
    folded = query.reshape(rows, key_heads, -1, width)
    if keys.device.type == "cpu" and rows * key_heads > 32:
        # Twice as fast as the fused kernel here, but only on whole, contiguous blocks: unused slots are masked.
        scores = torch.add(mask, (keys @ folded.mT).mT, alpha=scale)
        return (scores.softmax(-1) @ values).view(rows, -1, width)
    seen = (keys[:, :, :used], values[:, :, :used], mask[..., :used])
    return scaled_dot_product_attention(folded, *seen, scale=scale).reshape(rows, -1, width)
