"""Triton kernels for the two steps that PyTorch's own leave far below a GPU's memory bandwidth."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit(do_not_specialize=["count"])
def _normalise(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    epsilon: tl.tensor,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, PADDED)[None, :]
    inside = (row < count) & (column < WIDTH)
    values = tl.load(x + row * WIDTH + column, inside, 0.0).to(tl.float32)
    values *= tl.rsqrt(tl.sum(values * values, 1)[:, None] / WIDTH + epsilon)
    scaled = values.to(out.dtype.element_ty) * tl.load(weight + column, column < WIDTH)
    tl.store(out + row * WIDTH + column, scaled, inside)


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    x, width = x.contiguous(), x.shape[-1]
    out, count, padded = torch.empty_like(x), x.numel() // width, triton.next_power_of_2(width)
    rows = max(1, 2048 // padded)
    with torch.cuda.device(x.device):
        _normalise[(triton.cdiv(count, rows),)](x, weight, out, count, epsilon, width, padded, rows)
    return out


@triton.jit(do_not_specialize=["slots", "used"])
def _attend(
    query: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    mask: tl.tensor,
    out: tl.tensor,
    slots: tl.tensor,
    used: tl.tensor,
    scale: tl.tensor,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """One program for each row and key head, with a running softmax over tiles of slots."""
    head = tl.program_id(0).to(tl.int64)
    member, column = tl.arange(0, 16)[:, None], tl.arange(0, WIDTH)[None, :]
    place = (head * GROUP + member) * WIDTH + column
    q = tl.load(query + place, member < GROUP, 0.0)
    best, total = tl.full([16], -float("inf"), tl.float32), tl.zeros([16], tl.float32)
    mixed = tl.zeros([16, WIDTH], tl.float32)
    for first in range(0, used, TILE):
        slot = first + tl.arange(0, TILE)
        stored = (head * slots + slot[:, None]) * WIDTH + column
        k = tl.load(keys + stored, slot[:, None] < used, 0.0)
        v = tl.load(values + stored, slot[:, None] < used, 0.0)
        hidden = tl.load(mask + head // HEADS * slots + slot, slot < used, -float("inf"))
        scores = tl.dot(q, tl.trans(k), input_precision="ieee") * scale + hidden[None, :]
        new_best = tl.maximum(best, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_best[:, None]), tl.exp(best - new_best)
        total, best = total * fade + tl.sum(weights, 1), new_best
        mixed = mixed * fade[:, None] + tl.dot(weights.to(v.dtype), v, input_precision="ieee")
    tl.store(out + place, mixed / total[:, None], member < GROUP)


def can_attend(group: int, width: int) -> bool:
    return group <= 16 and width in (16, 32, 64, 128)


def attend(folded: Tensor, keys: Tensor, values: Tensor, mask: Tensor, used: int, scale: float) -> Tensor:
    rows, heads, group, width = folded.shape
    folded = folded.contiguous()
    out = torch.empty_like(folded)
    with torch.cuda.device(keys.device):
        sizes = (keys.shape[2], used, scale, heads, group, width, 32)
        _attend[(rows * heads,)](folded, keys, values, mask, out, *sizes, num_warps=2, num_stages=2)
    return out
