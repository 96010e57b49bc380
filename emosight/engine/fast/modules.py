"""Faster stand-ins for a model's linear layers and norms. They compute the same."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D


class PackedLinear(nn.Module):
    """Lays its weight out for the CPU's matrix kernels once, not at every call."""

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


class FusedNorm(nn.Module):
    """An RMS norm in one GPU kernel, in place of eight."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.plain = plain

    def forward(self, x: Tensor) -> Tensor:
        from emosight.engine.fast.kernels import rms_norm

        return (
            self.plain(x) if x.requires_grad else rms_norm(x, self.plain.weight, self.plain.variance_epsilon)
        )


def fuse_norms(module: Any) -> None:
    for path, child in list(module.named_modules()):
        if type(child).__name__.endswith("RMSNorm"):
            module.set_submodule(path, FusedNorm(child))


def can_pack(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def pack_products(module: Any) -> None:
    # Once it has freed a block this large, glibc reuses the logits' memory and no longer maps it afresh each step.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    for path, child in list(module.named_modules()):
        if type(child) in (nn.Linear, Conv1D):
            weight = child.weight.T if isinstance(child, Conv1D) else child.weight
            module.set_submodule(path, PackedLinear(weight, child.bias))
