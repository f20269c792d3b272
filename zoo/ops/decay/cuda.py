"""The scaler on a GPU, in one launch forward and two backward."""

import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.launch import laid_out, launch, total
from zoo.ops._triton.tiles import column_sums, load, place, relu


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


def factors(values: Tensor, line: Tensor) -> Tensor:
    return _run(values, line, None)


def line_gradient(values: Tensor, line: Tensor, grad: Tensor) -> Tensor:
    return total(_run(values, line, grad))
