"""Linear layers whose weights are laid out once for the CPU's matrix kernels, not again at every call."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self._packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:  # the packed kernel has no gradient
            return nn.functional.linear(x.contiguous(), self.weight, self.bias)
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 256)
        return torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")


def can_pack(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def pack_products(module: Any) -> None:
    for path, child in list(module.named_modules()):
        if type(child) in (nn.Linear, Conv1D):
            weight = child.weight.T if isinstance(child, Conv1D) else child.weight
            module.set_submodule(path, PackedLinear(weight, child.bias))
