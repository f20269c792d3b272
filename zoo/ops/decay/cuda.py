"""The scaler on a GPU, in one launch forward and two backward."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.launch import laid_out, launch, total
from zoo.ops._triton.tiles import column_sums, load, place, relu
from zoo.ops.decay import reference


@triton.jit(do_not_specialize=["count"])
def decay_pairs(
    values: tl.tensor, line: tl.tensor, count: tl.tensor, out: tl.tensor, out_grad: tl.tensor,
    HEADS: tl.constexpr, BACKWARD: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """Write the factors, or the tile's part of the line's gradient."""
    tile, pair, in_tile, head, in_chunk = place(count, HEADS, TILE, LANES, LONG)
    metric = load(values + pair, in_tile)
    height = metric * load(line + head, in_chunk) + load(line + HEADS + head, in_chunk)
    factor = tl.exp(-relu(height))
    if BACKWARD:
        grad = tl.where(height > 0, -factor * load(out_grad + pair * HEADS + head, in_tile & in_chunk), 0.0)
        tl.store(out + tile * 2 * HEADS + head, column_sums(grad * metric), in_chunk)
        tl.store(out + (tile * 2 + 1) * HEADS + head, column_sums(grad), in_chunk)
    else:
        tl.store(out + pair * HEADS + head, factor, in_tile & in_chunk)


def _run(values: Tensor, line: Tensor, out_grad: Tensor | None) -> Tensor:
    heads, backward = line.shape[1], out_grad is not None
    tile = max(1, 2048 // (lanes := triton.next_power_of_2(heads)))
    tiles = triton.cdiv(len(values), tile)
    out = line.new_empty((tiles, 2, heads) if backward else (len(values), heads))
    arguments = *map(laid_out, (values, line)), len(values), out, laid_out(out_grad)
    launch(decay_pairs, (tiles,), *arguments, HEADS=heads, BACKWARD=backward, TILE=tile, LANES=lanes)
    return out


class _Decay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, line: Tensor) -> Tensor:
        ctx.save_for_backward(values, line)
        return _run(values, line, None)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        values, line = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative
            return None, torch.autograd.grad(reference(values, line), line, grad, create_graph=True)[0]
        return None, total(_run(values, line, grad))


decay = _Decay.apply
