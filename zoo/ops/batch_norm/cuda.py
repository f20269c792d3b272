"""A batch norm on a GPU. One kernel writes a few partial sums, and every program of the next adds them up."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.launch import laid_out, launch
from zoo.ops._triton.tiles import column_sums, load, place, relu, store, tile_moments
from zoo.ops.batch_norm import Running
from zoo.ops.fusion import first_order

TILE, LANES, PARTS = 256, 16, 32
_PARTS = tl.constexpr(PARTS)


@triton.jit
def _add_parts(parts: tl.tensor, count: tl.tensor, in_chunk: tl.tensor, STEP: tl.constexpr) -> tl.tensor:
    part = tl.arange(0, _PARTS)[:, None]
    return column_sums(tl.load(parts + part * STEP, (part < count) & in_chunk, other=0.0).to(tl.float64))


@triton.jit
def _is_real(real: tl.tensor, row: tl.tensor, count: tl.tensor) -> tl.tensor:
    return tl.load(real + row, row < count, other=0) != 0


@triton.jit(do_not_specialize=["count", "parts"])
def sum_moments(
    feat: tl.tensor, real: tl.tensor, count: tl.tensor, moments: tl.tensor, parts: tl.tensor,
    DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    part, row, _, channel, in_chunk = place(count, DIM, TILE, LANES, LONG)
    rows = tl.zeros((1, LANES), tl.float64)
    sums, squares = tl.zeros_like(rows), tl.zeros_like(rows)
    for start in range(0, count, parts * TILE):
        live = _is_real(real, start + row, count) & in_chunk
        more_rows, more_sums, more_squares = tile_moments(load(feat + (start + row) * DIM + channel, live), live)
        rows, sums, squares = rows + more_rows, sums + more_sums, squares + more_squares
    tl.store(moments + part * 3 * DIM + channel, rows, in_chunk)
    tl.store(moments + (part * 3 + 1) * DIM + channel, sums, in_chunk)
    tl.store(moments + (part * 3 + 2) * DIM + channel, squares, in_chunk)


@triton.jit(do_not_specialize=["count", "parts"])
def normalise(
    feat: tl.tensor, real: tl.tensor, count: tl.tensor, moments: tl.tensor, parts: tl.tensor,
    weight: tl.tensor, bias: tl.tensor, running_mean: tl.tensor, running_var: tl.tensor, momentum: tl.tensor,
    eps: tl.tensor, out: tl.tensor, scale_out: tl.tensor, shift_out: tl.tensor, saved: tl.tensor,
    DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """``saved`` gets the mean, the inverse deviation, and the weight of a row in the statistics."""
    tile, row, in_tile, channel, in_chunk = place(count, DIM, TILE, LANES, LONG)
    rows = _add_parts(moments + channel, parts, in_chunk, 3 * DIM)
    enough, rows = rows > 1, tl.where(rows > 1, rows, rows + 2)
    exact_mean = _add_parts(moments + DIM + channel, parts, in_chunk, 3 * DIM) / rows
    exact_var = _add_parts(moments + 2 * DIM + channel, parts, in_chunk, 3 * DIM) / rows - exact_mean * exact_mean
    old_mean, old_var = load(running_mean + channel, in_chunk), load(running_var + channel, in_chunk)
    mean = tl.where(enough, exact_mean.to(tl.float32), old_mean)
    var = tl.where(enough, relu(exact_var.to(tl.float32)), old_var)
    inverse = 1 / tl.sqrt(var + eps)
    scale, shift = load(weight + channel, in_chunk) * inverse, load(bias + channel, in_chunk)
    live, cell = _is_real(real, row, count) & in_chunk, row * DIM + channel
    store(out + cell, tl.where(live, (load(feat + cell, live) - mean) * scale + shift, 0.0), in_tile & in_chunk)

    first, unbiased = in_chunk & (tile == 0), var * (rows / (rows - 1)).to(tl.float32)
    tl.debug_barrier()  # every warp has read the running statistics
    tl.store(running_mean + channel, (1 - momentum) * old_mean + momentum * mean, first & enough)
    tl.store(running_var + channel, (1 - momentum) * old_var + momentum * unbiased, first & enough)
    tl.store(scale_out + channel, scale, first)
    tl.store(shift_out + channel, shift - mean * scale, first)
    tl.store(saved + channel, mean, first)
    tl.store(saved + DIM + channel, inverse, first)
    tl.store(saved + 2 * DIM + channel, tl.where(enough, (1 / rows).to(tl.float32), 0.0), first)


@triton.jit(do_not_specialize=["count", "parts"])
def sum_gradients(
    feat: tl.tensor, real: tl.tensor, count: tl.tensor, out_grad: tl.tensor, saved: tl.tensor,
    scale_grad: tl.tensor, shift_grad: tl.tensor, parts: tl.tensor,
    DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    part, row, _, channel, in_chunk = place(count, DIM, TILE, LANES, LONG)
    mean, plain = load(saved + channel, in_chunk), tl.zeros((TILE, LANES), tl.float32)
    along = tl.zeros_like(plain)
    for start in range(0, count, parts * TILE):
        live, cell = _is_real(real, start + row, count) & in_chunk, (start + row) * DIM + channel
        grad = load(out_grad + cell, live)
        plain, along = plain + grad, along + grad * (load(feat + cell, live) - mean)
    from_shift = column_sums(plain).to(tl.float64)
    from_scale = column_sums(along).to(tl.float64) + from_shift * mean.to(tl.float64)
    tl.store(scale_grad + part * DIM + channel, from_scale, in_chunk)
    tl.store(shift_grad + part * DIM + channel, from_shift, in_chunk)


@triton.jit(do_not_specialize=["count", "parts"])
def normalise_backward(
    feat: tl.tensor, real: tl.tensor, count: tl.tensor, out_grad: tl.tensor, saved: tl.tensor,
    scale_grad: tl.tensor, shift_grad: tl.tensor, parts: tl.tensor, scale_out: tl.tensor,
    feat_grad: tl.tensor, moments_grad: tl.tensor, weight_grad: tl.tensor, bias_grad: tl.tensor,
    DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    tile, row, in_tile, channel, in_chunk = place(count, DIM, TILE, LANES, LONG)
    mean, inverse = load(saved + channel, in_chunk), load(saved + DIM + channel, in_chunk)
    row_weight, scale = load(saved + 2 * DIM + channel, in_chunk), load(scale_out + channel, in_chunk)
    exact_shift = _add_parts(shift_grad + channel, parts, in_chunk, DIM)
    exact_scale = _add_parts(scale_grad + channel, parts, in_chunk, DIM) - exact_shift * mean.to(tl.float64)
    from_shift, from_scale = exact_shift.to(tl.float32), exact_scale.to(tl.float32)
    level, slope = -from_shift * scale * row_weight, -from_scale * scale * inverse * inverse * row_weight
    live, cell = _is_real(real, row, count) & in_chunk, row * DIM + channel
    grad = load(out_grad + cell, live) * scale + level + slope * (load(feat + cell, live) - mean)
    store(feat_grad + cell, tl.where(live, grad, 0.0), in_tile & in_chunk)

    first = in_chunk & (tile == 0)
    tl.store(weight_grad + channel, from_scale * inverse, first)
    tl.store(bias_grad + channel, from_shift, first)
    tl.store(moments_grad + channel, tl.zeros((1, LANES), tl.float64), first)
    tl.store(moments_grad + DIM + channel, (level - slope * mean).to(tl.float64), first)
    tl.store(moments_grad + 2 * DIM + channel, (slope / 2).to(tl.float64), first)


def _launch(kernel: Any, tiles: int, dim: int, feat: Tensor, real: Tensor, *arguments: Any) -> None:
    grid = (max(tiles, 1) * triton.cdiv(dim, LANES),)
    launch(kernel, grid, feat, real, len(real), *arguments, DIM=dim, TILE=TILE, LANES=LANES)


class _Norm(torch.autograd.Function):
    """It takes either rows, or moments and no rows."""

    @staticmethod
    def forward(ctx: Any, feat: Tensor, real: Tensor, moments: Any, weight: Tensor, bias: Tensor, run: Running) -> Any:
        dim, tiles = len(weight), triton.cdiv(len(real), TILE)
        ctx.has_rows, parts = moments is None, min(max(tiles, 1), PARTS)
        if ctx.has_rows:
            moments = weight.new_empty(parts, 3, dim, dtype=torch.float64)
            _launch(sum_moments, parts, dim, feat, real, moments, parts)
        out, scale, shift, saved = (weight.new_empty(shape) for shape in (feat.shape, dim, dim, (3, dim)))
        _launch(
            normalise, tiles, dim, feat, real, moments, parts, laid_out(weight), laid_out(bias),
            run.mean, run.var, float(run.momentum), float(run.eps), out, scale, shift, saved,
        )  # fmt: skip
        ctx.save_for_backward(feat, real, saved, scale)
        return out if ctx.has_rows else (scale, shift)

    @staticmethod
    @first_order
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        feat, real, saved, scale = ctx.saved_tensors
        dim, tiles, grads = len(scale), triton.cdiv(len(real), TILE), [*map(laid_out, upstream)]
        parts = min(max(tiles, 1), PARTS)
        if ctx.has_rows:
            grads += [scale.new_empty(parts, dim, dtype=torch.float64) for _ in range(2)]
            _launch(sum_gradients, parts, dim, feat, real, grads[0], saved, *grads[1:], parts)
        feat_grad, *own = map(torch.empty_like, (feat, scale, scale))
        moments_grad = torch.empty_like(saved, dtype=torch.float64)
        _launch(
            normalise_backward, tiles, dim, feat, real, grads[0], saved, *grads[-2:], parts, scale,
            feat_grad, moments_grad, *own,
        )  # fmt: skip
        return (feat_grad, None, None, *own, None) if ctx.has_rows else (None, None, moments_grad, *own, None)


def batch_affine(moments: Tensor, weight: Tensor, bias: Tensor, running: Running) -> tuple[Tensor, Tensor]:
    no_rows = weight.new_empty(0, len(weight)), weight.new_empty(0, dtype=torch.uint8)
    return _Norm.apply(*no_rows, laid_out(moments.double()), weight, bias, running)


def batch_norm(feat: Tensor, real: Tensor, weight: Tensor, bias: Tensor, running: Running) -> Tensor:
    return _Norm.apply(laid_out(feat), laid_out(real).view(torch.uint8), None, weight, bias, running)
