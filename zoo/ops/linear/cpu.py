"""Linear maps of many narrow rows on the CPU, with what comes before and after them in the same pass."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.dropout import dropout_scale
from zoo.ops._numba.matmul import add_outer_products, matmul
from zoo.ops._numba.prefetching import span
from zoo.ops._numba.scratch import Scratch, add_runs, cleared, own, scratch
from zoo.ops._numba.threads import in_parallel, thread_count
from zoo.ops._numba.vectors import LANES, load_part, relu, round_up, splat, store_part, vectors, where
from zoo.ops.linear.rows import Gradients, Rows

TILE, PRODUCTS_A_THREAD = 48, 2**19
_NO_ROWS, _NO_NUMBERS = np.empty((0, 0), np.float32), np.empty(0, np.float32)


class _Map(NamedTuple):
    """:class:`Rows`, whose affine map has a level, and the weights. What is not there is empty."""

    values: np.ndarray
    affine: np.ndarray
    level: np.ndarray
    columns: np.ndarray
    seed: int
    rate: float
    weight: np.ndarray
    bias: np.ndarray
    share: float


def _array(tensor: Tensor | None, absent: np.ndarray = _NO_ROWS) -> np.ndarray:
    return absent if tensor is None else as_array(tensor)


@cache
def _columns(width: int) -> np.ndarray:
    return np.arange(round_up(width), dtype=np.uint32)


def _map(rows: Rows, weight: Tensor, bias: Tensor | None, share: Tensor | None) -> tuple[int, _Map]:
    """Also how many threads the work is worth."""
    values, mask = as_array(rows.values), (int(rows.mask.seed), float(rows.mask.rate)) if rows.mask else (0, 0.0)
    before = _array(rows.affine), _array(rows.level, _NO_NUMBERS), _columns(values.shape[1]), *mask
    after = _array(bias, _NO_NUMBERS)[None], 1.0 if share is None else float(share)
    return min(thread_count(), len(values) * weight.numel() // PRODUCTS_A_THREAD or 1), _Map(
        values, *before, as_array(weight), *after
    )


def project(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    *,
    relu: bool = False,
    share: Tensor | None = None,
    residual: Rows | None = None,
) -> Tensor:
    (runs, m), (outputs, inputs) = _map(rows, weight, bias, share), weight.shape
    out, extra = weight.new_empty(len(m.values), outputs), _array(residual and residual.values)
    space = scratch(runs, (TILE, round_up(inputs)), (TILE, round_up(outputs)), (inputs, round_up(outputs)))
    _forward(runs, m, relu, extra, out.numpy(), space)
    return out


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
    (runs, m), (outputs, inputs) = _map(rows, weight, bias, share), weight.shape
    into = weight.new_empty(m.values.shape) if into is None else into
    narrow, wide = round_up(inputs), round_up(outputs)
    space = scratch(runs, (TILE, narrow), (TILE, narrow), (outputs, narrow), (TILE, wide))
    sums = scratch(runs, (outputs, narrow), (wide,), (2, narrow))
    _backward(runs, m, as_array(out_grad), _array(rectified), _array(extra), into.numpy(), space, sums)
    add_runs(sums.memory)
    of_weight, of_bias, of_affine = sums.arrays
    of_weight, of_bias, of_share = of_weight[:, :inputs], of_bias[:outputs], np.zeros(1, np.float32)
    if share is not None:
        of_share += np.einsum("oi,oi", of_weight, m.weight) + of_bias @ m.bias[0]
    totals = of_weight * m.share, of_bias * m.share, of_affine[:, :inputs].copy(), of_share
    return Gradients(into, *map(torch.from_numpy, totals))


@kernel
def _dropped(m: _Map, row: int, v: int, values: Any) -> Any:
    return values * dropout_scale(m.seed, row, vectors(m.columns)[v], m.rate) if m.rate else values


@kernel
def _read_tile(m: _Map, first: int, rows: int, tile: np.ndarray) -> None:
    out = vectors(tile)
    for row in range(rows):
        for v in range(out.shape[1]):
            out[row, v] = _dropped(m, first + row, v, load_part(m.values, first + row, v))
        for v in range(out.shape[1] if len(m.affine) else 0):
            out[row, v] *= load_part(m.affine, 0, v) + load_part(m.affine, 1, v) * m.level[first + row]


@in_parallel
@kernel
def _forward(run: int, m: _Map, rectify: bool, extra: Any, out: Any, space: Scratch) -> None:
    (x, product, transposed), runs = own(space, run), len(space.memory)
    result, end = vectors(product), len(out) * (run + 1) // runs
    for block in range(0, len(m.weight), LANES):
        for i in range(len(transposed)):
            for o in range(block, min(block + LANES, len(m.weight))):
                transposed[i, np.uint64(o)] = m.weight[np.uint64(o), i]
    for first in range(len(out) * run // runs, end, TILE):
        rows, left = min(TILE, end - first), m.values[first:]
        if len(m.affine) or m.rate:
            left = x
            _read_tile(m, first, rows, left)
        soon = span(out, first, rows) if out.shape[1] > len(transposed) else span(m.values, first + TILE, TILE)
        matmul(product, left, transposed, rows, False, soon)
        for row in range(rows):
            for v in range(result.shape[1]):
                value = (result[row, v] + load_part(m.bias, 0, v) if m.bias.size else result[row, v]) * m.share
                if len(extra):
                    value += load_part(extra, first + row, v)
                store_part(out, first + row, v, relu(value) if rectify else value)


@in_parallel
@kernel
def _backward(
    run: int, m: _Map, out_grad: Any, rectified: Any, extra: Any, into: Any, space: Scratch, sums: Scratch
) -> None:
    (x, x_grad, weight, wide), (of_weight, of_bias, of_affine) = own(space, run), cleared(sums, run)
    grads, upstream, runs = vectors(x_grad), vectors(wide), len(space.memory)
    for o in range(len(weight) if len(into) else 0):
        for v in range(grads.shape[1]):
            vectors(weight)[o, v] = load_part(m.weight, o, v)
    end = len(out_grad) * (run + 1) // runs
    for first in range(len(out_grad) * run // runs, end, TILE):
        rows = min(TILE, end - first)
        for v in range(upstream.shape[1]):
            total = splat(0)
            for row in range(rows):
                grad = load_part(out_grad, first + row, v)
                if len(rectified):
                    grad = where(load_part(rectified, first + row, v) > 0, grad, 0)
                upstream[row, v], total = grad, total + grad
            vectors(of_bias)[v] += total
        _read_tile(m, first, rows, x)
        add_outer_products(of_weight, wide, x, rows, span(out_grad, first + TILE, TILE))
        if not len(into):
            continue
        matmul(x_grad, wide, weight, rows, False, span(m.values, first + TILE, TILE))
        for v in range(grads.shape[1]):
            for row in range(rows):
                grad = grads[row, v] * m.share
                if len(extra):
                    grad += load_part(extra, first + row, v)
                grad = _dropped(m, first + row, v, grad)
                if len(m.affine):
                    along, level = grad * load_part(m.values, first + row, v), m.level[first + row]
                    vectors(of_affine)[0, v] += along
                    vectors(of_affine)[1, v] += along * level
                    grad *= load_part(m.affine, 0, v) + load_part(m.affine, 1, v) * level
                store_part(into, first + row, v, grad)
