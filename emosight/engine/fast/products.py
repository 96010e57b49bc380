"""Matrix products on a CPU, with weights that are laid out for its kernels once, not at every call."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D


class Product:
    """Linear layers that read the same input, as one. The step that follows them can run in the same kernel."""

    def __init__(self, *layers: Any) -> None:
        self._layers = layers

    @cached_property
    def _packed(self) -> tuple[Tensor, Tensor | None]:
        weights, biases = zip(*((layer.weight, layer.bias) for layer in self._layers), strict=True)
        weight = torch.cat(weights) if weights[1:] else weights[0].contiguous()
        bias = None if biases[0] is None else torch.cat(biases)
        return torch.ops.mkldnn._reorder_linear_weight(weight, 256), bias

    def __call__(self, x: Tensor, activation: str = "none") -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(x, *self._packed, activation, [], "")

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(x, factor, *self._packed, "mul")

    def plus(self, x: Tensor, term: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(x, term, *self._packed, "add")


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self._product = Product(self)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:  # the packed kernel has no gradient
            return nn.functional.linear(x.contiguous(), self.weight, self.bias)
        return self._product(x)


def can_pack(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def pack_products(module: Any) -> None:
    for path, child in list(module.named_modules()):
        if type(child) in (nn.Linear, Conv1D):
            weight = child.weight.T if isinstance(child, Conv1D) else child.weight
            module.set_submodule(path, PackedLinear(weight, child.bias))
