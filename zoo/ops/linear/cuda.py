"""Linear maps of many narrow rows on a GPU, with what comes before and after them in the same pass."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton import cdiv

from zoo.ops._triton.launch import Tiling, laid_out, lanes_for, launch, total
from zoo.ops._triton.tiles import add_product, column_sums, drop, load, offset, place, relu, store, tile_moments
from zoo.ops.linear.rows import Gradients, Rows

FORWARD, BACKWARD = Tiling(), Tiling()
PROGRAMS = 400
"""About this many share a weight's gradient, and each writes its own sum."""
PLAIN, SHIFTED, SLOPED = range(3)
NO_NORM, MOMENTS, RMS, CENTRED = range(4)
_SHIFTED, _SLOPED, _MOMENTS, _RMS, _CENTRED = map(tl.constexpr, (SHIFTED, SLOPED, MOMENTS, RMS, CENTRED))


@triton.jit
def _factor(
    affine: tl.tensor, level: tl.tensor, row: tl.tensor, in_tile: tl.tensor, channel: tl.tensor,
    WIDTH: tl.constexpr, KIND: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    factor = load(affine + channel, channel < WIDTH)
    if KIND == _SLOPED:
        factor = factor + load(affine + WIDTH + channel, channel < WIDTH) * load(level + row, in_tile)
    return factor


@triton.jit
def read_rows(
    values: tl.tensor, affine: tl.tensor, level: tl.tensor, seed: tl.tensor,
    row: tl.tensor, in_tile: tl.tensor, channel: tl.tensor,
    WIDTH: tl.constexpr, STRIDE: tl.constexpr, KIND: tl.constexpr, CUT: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """A tile of :class:`Rows`."""
    x = drop(load(values + row * STRIDE + channel, in_tile & (channel < WIDTH)), seed, row, channel, CUT)
    if KIND > 0:
        x *= _factor(affine, level, row, in_tile, channel, WIDTH, KIND)
    if KIND == _SHIFTED:
        x += load(affine + WIDTH + channel, channel < WIDTH)
    return x


@triton.jit
def _weight_cells(
    output: tl.tensor, given: tl.tensor, INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, BLOCK: tl.constexpr
) -> tuple:
    """Where a weight's entries lie, and which there are. A narrower one holds the blocks of a block-diagonal matrix."""
    cell, there = output * INPUTS + given, (output < OUTPUTS) & (given < INPUTS)
    if BLOCK < INPUTS:
        cell, there = output * BLOCK + given % BLOCK, there & (output // BLOCK == given // BLOCK)
    return cell, there


@triton.jit(do_not_specialize=["count"])
def project_rows(
    values: tl.tensor, affine: tl.tensor, level: tl.tensor, seed: tl.tensor, count: tl.tensor,
    weight: tl.tensor, bias: tl.tensor, share: tl.tensor, residual: tl.tensor, residual_affine: tl.tensor,
    real: tl.tensor, eps: tl.tensor, out: tl.tensor, statistics: tl.tensor,
    INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, BLOCK: tl.constexpr, STRIDE: tl.constexpr,
    KIND: tl.constexpr, CUT: tl.constexpr,
    BIASED: tl.constexpr, RELU: tl.constexpr, SHARED: tl.constexpr, RESIDUAL: tl.constexpr, NORM: tl.constexpr,
    TERMS: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, DEPTH: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """``statistics`` gets the moments of the tile's real rows, or what a row norm has multiplied by."""
    tile, row, in_tile, channel, in_chunk = place(count, OUTPUTS, TILE, LANES, LONG)
    result = tl.zeros((TILE, LANES), tl.float32)
    for start in range(0, INPUTS, DEPTH):
        column = start + tl.arange(0, DEPTH)
        x = read_rows(values, affine, level, seed, row, in_tile, column[None, :], INPUTS, STRIDE, KIND, CUT)
        cell, there = _weight_cells(channel, column[:, None], INPUTS, OUTPUTS, BLOCK)
        result = add_product(result, x, load(weight + cell, there), TERMS)
    if BIASED:
        result += load(bias + channel, in_chunk)
    if RELU:
        result = relu(result)
    if SHARED:
        result *= tl.load(share)
    if RESIDUAL >= 0:
        result += read_rows(
            residual, residual_affine, level, seed, row, in_tile, channel, OUTPUTS, OUTPUTS, RESIDUAL, 0
        )
    if NORM >= _RMS:  # then the chunk is the whole row
        if NORM == _CENTRED:
            result = tl.where(in_chunk, result - tl.sum(result, 1)[:, None] / OUTPUTS, 0.0)
        inverse_size = 1 / tl.sqrt(tl.sum(result * result, 1)[:, None] / OUTPUTS + eps)
        tl.store(statistics + row, inverse_size, in_tile)
        result *= inverse_size
    stored = result.to(out.dtype.element_ty)
    tl.store(out + row * OUTPUTS + channel, stored, in_tile & in_chunk)
    if NORM == _MOMENTS:
        counted = (tl.load(real + row, in_tile, other=0) != 0) & in_chunk
        rows, sums, squares = tile_moments(stored.to(tl.float32), counted)
        tl.store(statistics + tile * 3 * OUTPUTS + channel, rows, in_chunk)
        tl.store(statistics + (tile * 3 + 1) * OUTPUTS + channel, sums, in_chunk)
        tl.store(statistics + (tile * 3 + 2) * OUTPUTS + channel, squares, in_chunk)


@triton.jit(do_not_specialize=["count"])
def norm_rows_backward(
    out: tl.tensor, out_grad: tl.tensor, real: tl.tensor, count: tl.tensor, statistics: tl.tensor, before: tl.tensor,
    DIM: tl.constexpr, NORM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    _, row, in_tile, channel, in_chunk = place(count, DIM, TILE, LANES, LONG)
    live, cell = in_tile & in_chunk, row * DIM + channel
    result, grad = load(out + cell, live), load(out_grad + cell, live)
    if NORM == _MOMENTS:
        level, slope = load(statistics + DIM + channel, in_chunk), 2 * load(statistics + 2 * DIM + channel, in_chunk)
        grad += tl.where(tl.load(real + row, in_tile, other=0) != 0, level + slope * result, 0.0)
    else:
        rest = grad - result * (tl.sum(grad * result, 1)[:, None] / DIM)
        if NORM == _CENTRED:
            rest -= tl.sum(grad, 1)[:, None] / DIM
        grad = rest * load(statistics + row, in_tile)
    store(before + cell, grad, live)


@triton.jit
def _read_gradient(
    out_grad: tl.tensor, rectified: tl.tensor, row: tl.tensor, in_tile: tl.tensor, channel: tl.tensor,
    OUTPUTS: tl.constexpr, RELU: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    live, cell = in_tile & (channel < OUTPUTS), row * OUTPUTS + channel
    grad = load(out_grad + cell, live)
    if RELU:
        grad = tl.where(load(rectified + cell, live) > 0, grad, 0.0)
    return grad


@triton.jit(do_not_specialize=["count", "parts"])
def project_rows_backward(
    values: tl.tensor, affine: tl.tensor, level: tl.tensor, seed: tl.tensor, count: tl.tensor,
    weight: tl.tensor, bias: tl.tensor, share: tl.tensor, out_grad: tl.tensor, rectified: tl.tensor, extra: tl.tensor,
    values_grad: tl.tensor, sums: tl.tensor, parts: tl.tensor,
    INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, BLOCK: tl.constexpr, STRIDE: tl.constexpr,
    KIND: tl.constexpr, CUT: tl.constexpr,
    RELU: tl.constexpr, SHARED: tl.constexpr, EXTRA: tl.constexpr, TO_VALUES: tl.constexpr, SUMS: tl.constexpr,
    TERMS: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, DEPTH: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """A program holds ``LANES`` outputs by ``DEPTH`` inputs of the weight's gradient, for one part of the rows.

    The programs of a part walk its tiles together, so they share them in the cache, and take turns at their gradient.
    """
    DOWN: tl.constexpr = (OUTPUTS + LANES - 1) // LANES
    ACROSS: tl.constexpr = (INPUTS + DEPTH - 1) // DEPTH
    part, block = offset(tl.program_id(0) // (DOWN * ACROSS), LONG), tl.program_id(0) % (DOWN * ACROSS)
    own, column = block // ACROSS * LANES + tl.arange(0, LANES), block % ACROSS * DEPTH + tl.arange(0, DEPTH)[None, :]
    in_width, weight_grad = column < INPUTS, tl.zeros((LANES, DEPTH), tl.float32)
    bias_sums, first_grad = tl.zeros((1, LANES), tl.float32), tl.zeros((1, DEPTH), tl.float32)
    second_grad = tl.zeros_like(first_grad)
    for start in range(0, count, parts * DOWN * TILE):
        rows = start + part * DOWN * TILE + tl.arange(0, TILE)[:, None]
        if TO_VALUES:
            row, grad = rows + block // ACROSS * TILE, tl.zeros((TILE, DEPTH), tl.float32)
            live = (row < count) & in_width
            for first in range(0, OUTPUTS, LANES):
                channel = first + tl.arange(0, LANES)
                left = _read_gradient(out_grad, rectified, row, row < count, channel[None, :], OUTPUTS, RELU)
                at, there = _weight_cells(channel[:, None], column, INPUTS, OUTPUTS, BLOCK)
                grad = add_product(grad, left, load(weight + at, there), TERMS)
            if SHARED:
                grad *= tl.load(share)
            if EXTRA:
                grad += load(extra + row * INPUTS + column, live)
            if KIND > 0:
                along = grad * read_rows(values, affine, level, seed, row, row < count, column, INPUTS, STRIDE, 0, CUT)
                first_grad += column_sums(along)
                if KIND == _SLOPED:
                    second_grad += column_sums(along * load(level + row, row < count))
                else:
                    second_grad += column_sums(grad)
                grad *= _factor(affine, level, row, row < count, column, INPUTS, KIND)
            store(values_grad + row * STRIDE + column, drop(grad, seed, row, column, CUT), live)
        for further in range(0, DOWN * TILE, TILE):
            each = rows + further
            upstream = _read_gradient(out_grad, rectified, each, each < count, own[None, :], OUTPUTS, RELU)
            x = read_rows(values, affine, level, seed, each, each < count, column, INPUTS, STRIDE, KIND, CUT)
            weight_grad = add_product(weight_grad, tl.trans(upstream), x, TERMS)
            bias_sums += column_sums(upstream)

    cell, in_block = _weight_cells(own[:, None], column, INPUTS, OUTPUTS, BLOCK)
    out, has_bias = sums + part * SUMS, (own[None, :] < OUTPUTS) & (block % ACROSS == 0)
    if SHARED:
        share_grad = tl.sum(tl.sum(weight_grad * load(weight + cell, in_block), 1), 0)
        share_grad += tl.sum(tl.sum(bias_sums * load(bias + own[None, :], has_bias), 1), 0)
        tl.store(out + (BLOCK + 1) * OUTPUTS + DOWN * 2 * INPUTS + block, share_grad)
        weight_grad, bias_sums = weight_grad * tl.load(share), bias_sums * tl.load(share)
    tl.store(out + cell, weight_grad, in_block)
    tl.store(out + BLOCK * OUTPUTS + own[None, :], bias_sums, has_bias)
    if KIND > 0:
        of_affine = out + (BLOCK + 1) * OUTPUTS + block // ACROSS * 2 * INPUTS + column
        tl.store(of_affine, first_grad, in_width)
        tl.store(of_affine + INPUTS, second_grad, in_width)


def terms_for(values: Tensor) -> int:
    return 3 if values.dtype == torch.float32 else 1


def _kind(rows: Rows) -> int:
    return PLAIN if rows.affine is None else SHIFTED if rows.level is None else SLOPED


def _given(rows: Rows, tiling: Tiling, weight: Tensor, bias: Tensor | None) -> tuple[list[Any], dict[str, int]]:
    """What both kernels begin with."""
    values = rows.values if rows.values.stride(1) == 1 else laid_out(rows.values)
    arguments = [
        _extent(values),
        laid_out(rows.affine),
        laid_out(rows.level),
        rows.mask and rows.mask.seed,
        len(values),
    ]
    sizes = {
        "INPUTS": values.shape[1],
        "BLOCK": weight.shape[1],
        "STRIDE": values.stride(0),
        **tiling.constants(values.shape[1]),
    }
    how = {"KIND": _kind(rows), "CUT": rows.mask.cut if rows.mask else 0, "TERMS": terms_for(values)}
    return [*arguments, laid_out(weight), laid_out(bias)], sizes | how


def _extent(rows: Tensor) -> Tensor:
    """The memory that the rows span, with their gaps. Its size decides the width of the offsets."""
    return rows if rows.is_contiguous() else rows.as_strided([(len(rows) - 1) * rows.stride(0) + rows.shape[1]], [1])


def project(rows: Rows, weight: Tensor, bias: Tensor | None, **options: Any) -> Tensor:
    return project_and_norm(rows, weight, bias, **options)[0]


def project_and_norm(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    *,
    relu: bool = False,
    share: Tensor | None = None,
    residual: Rows | None = None,
    norm: int = NO_NORM,
    real: Tensor | None = None,
    eps: float = 0.0,
) -> tuple[Tensor, Any]:
    """Also return the moments of the ``real`` rows, or what a row norm has multiplied by."""
    (count, _), outputs, (arguments, constants) = rows.values.shape, len(weight), _given(rows, FORWARD, weight, bias)
    lanes, out, statistics = _lanes(outputs, norm), rows.values.new_empty(count, outputs), None
    if norm:
        shape, dtype = (
            ((cdiv(count, FORWARD.rows), 3, outputs), torch.float64) if norm == MOMENTS else (count, torch.float32)
        )
        statistics = out.new_empty(shape, dtype=dtype)
    launch(
        project_rows, (cdiv(count, FORWARD.rows) * cdiv(outputs, lanes),),
        *arguments, share, *map(laid_out, (residual or (None, None))[:2]), real, eps, out, statistics,
        OUTPUTS=outputs, BIASED=bias is not None, RELU=relu, SHARED=share is not None,
        RESIDUAL=_kind(residual) if residual else -1, NORM=norm, LANES=lanes, **constants,
    )  # fmt: skip
    return out, total(statistics) if statistics is not None and norm == MOMENTS else statistics


def _lanes(outputs: int, norm: int) -> int:
    return max(16, triton.next_power_of_2(outputs)) if norm >= RMS else lanes_for(outputs, FORWARD.lanes)


def norm_backward(out: Tensor, out_grad: Tensor, norm: int, real: Tensor, statistics: Tensor) -> Tensor:
    """The gradient before the norm. ``statistics`` is the moments' gradient, or what a row norm has multiplied by."""
    (count, dim), before = out.shape, torch.empty_like(out)
    launch(
        norm_rows_backward, (cdiv(count, 32) * cdiv(dim, lanes := _lanes(dim, norm)),),
        out, laid_out(out_grad), real, count, laid_out(statistics), before, DIM=dim, NORM=norm, TILE=32, LANES=lanes,
    )  # fmt: skip
    return before


def project_backward(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    out_grad: Tensor,
    *,
    rectified: Tensor | None = None,
    share: Tensor | None = None,
    extra: Tensor | None = None,
    into: Tensor | None = None,
) -> Gradients:
    """The rows' gradient goes ``into`` a tensor with their strides, if that is given. An empty one spares it."""
    outputs, inputs, (arguments, constants) = len(weight), rows.values.shape[1], _given(rows, BACKWARD, weight, bias)
    down, across = cdiv(outputs, lanes := lanes_for(outputs, BACKWARD.lanes)), cdiv(inputs, constants["DEPTH"])
    parts = min(cdiv(len(rows.values), down * BACKWARD.rows), cdiv(PROGRAMS, down * across))
    sizes = [weight.numel(), outputs, down * 2 * inputs, down * across]
    sums, into = (
        weight.new_empty(parts, 4 * cdiv(sum(sizes), 4)),
        weight.new_empty(rows.values.shape, dtype=rows.values.dtype) if into is None else into,
    )
    launch(
        project_rows_backward, (parts * down * across,),
        *arguments, share, laid_out(out_grad), rectified, laid_out(extra), _extent(into), sums, parts,
        OUTPUTS=outputs, RELU=rectified is not None, SHARED=share is not None, EXTRA=extra is not None,
        TO_VALUES=len(into) > 0, SUMS=sums.shape[1], LANES=lanes, **constants,
    )  # fmt: skip
    of_weight, of_bias, of_affine, of_share = total(sums)[: sum(sizes)].split(sizes)
    of_affine = of_affine if rows.affine is None else total(of_affine.view(down, 2, inputs))
    return Gradients(into, of_weight.view_as(weight), of_bias, of_affine, of_share)
