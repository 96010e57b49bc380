"""A faster stand-in for a model's RMS norms on a GPU."""

from typing import Any

from torch import Tensor, nn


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
