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


def mix(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Attention with the query heads folded onto their key head, so that keys and values are read once."""
    if keys.device.type == "cpu" and keys.shape[0] * keys.shape[1] > 32:
        # On many short, contiguous blocks, this is twice as fast as the CPU's fused kernel.
        return torch.add(mask, queries @ keys.mT, alpha=scale).softmax(-1) @ values
    return scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
