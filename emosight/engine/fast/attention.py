"""Attention for batches in which each token is a row of its own, through transformers' extension point."""

from typing import Any, Protocol

from torch import Tensor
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
