"""The block of Llama and its kin on a CPU, in a third of the operations that transformers' takes."""

from typing import Any

import torch
from torch import Tensor, nn

from emosight.engine.fast.attention import Context
from emosight.engine.fast.products import Product

FAMILIES = {"llama", "mistral", "qwen2", "qwen3"}
_PIECE = 768
"""Tokens that go through the MLP at a time, so that its wide activations reuse the same memory."""


class FusedBlock(nn.Module):
    """Stands in for `plain`, which still runs where gradients are wanted. Each token is a row of its own."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.plain = plain
        attention, mlp = plain.self_attn, plain.mlp
        self._number, self._scale, self._width = attention.layer_idx, attention.scaling, attention.head_dim
        self._heads = [len(part.weight) // self._width for part in (attention.q_proj, attention.k_proj)]
        self._read = Product(attention.q_proj, attention.k_proj, attention.v_proj)
        self._write, self._gate, self._up, self._down = map(
            Product, (attention.o_proj, mlp.gate_proj, mlp.up_proj, mlp.down_proj)
        )
        self._epsilon = torch.tensor(plain.input_layernorm.variance_epsilon)
        self._gains = (plain.input_layernorm.weight, plain.post_attention_layernorm.weight)
        self._head_gains = None
        if hasattr(attention, "q_norm"):
            gains = torch.stack([attention.q_norm.weight, attention.k_norm.weight])
            self._head_gains = gains.repeat_interleave(torch.tensor(self._heads), 0)
        self._signs = torch.tensor([-1, 1], dtype=self._gains[0].dtype).repeat_interleave(self._width // 2)

    def forward(self, hidden: Tensor, **inputs: Any) -> Tensor:
        if hidden.requires_grad:
            return self.plain(hidden, **inputs)
        stream = self._attend(hidden[:, 0], inputs["context"], *inputs["position_embeddings"])
        if len(stream) <= _PIECE:
            return self._feed_forward(stream)[:, None]
        return torch.cat([self._feed_forward(piece) for piece in stream.split(_PIECE)])[:, None]

    def _attend(self, stream: Tensor, context: Context, cos: Tensor, sin: Tensor) -> Tensor:
        heads = self._read(self._normalise(stream, self._gains[0])).view(len(stream), -1, self._width)
        rotated, value = heads.split_with_sizes([sum(self._heads), self._heads[1]], 1)
        if self._head_gains is not None:
            rotated = self._normalise(rotated, self._head_gains)
        rotated = rotated.roll(self._width // 2, -1).mul_(sin * self._signs).addcmul_(rotated, cos)
        query, key = rotated.split_with_sizes(self._heads, 1)
        mixed = context.attend(self._number, query, key, value, self._scale)
        return self._write.plus(mixed.flatten(1), stream)

    def _feed_forward(self, stream: Tensor) -> Tensor:
        x = self._normalise(stream, self._gains[1])
        return self._down.plus(self._up.times(x, self._gate(x, "swish")), stream)

    def _normalise(self, x: Tensor, gain: Tensor) -> Tensor:
        exact = x.to(torch.float32, copy=True)
        length = torch.linalg.vector_norm(exact, dim=-1, keepdim=True)
        factor = torch.addcmul(self._epsilon, length, length, value=1 / x.shape[-1]).rsqrt_()
        return exact.mul_(factor).to(x.dtype).mul_(gain)


def fuse_blocks(module: Any, path: str) -> None:
    if module.config.model_type in FAMILIES and module.config.hidden_act == "silu":
        blocks = module.get_submodule(path)
        for number, block in enumerate(blocks):
            blocks[number] = FusedBlock(block)
