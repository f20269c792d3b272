"""Batch normalisation on the CPU. The rows are a batch's nodes, which are too few to share among threads."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.ops import batch_norm as reference
from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import compiled
from zoo.ops._numba.vectors import LANES, load_part, splat, store_part
from zoo.ops.batch_norm import Running

SCALE, SHIFT, MEAN, INVERSE, ROW_WEIGHT, LEVEL, SLOPE = range(7)
"""The rows of a channel's numbers. A row's gradient is ``grad * SCALE + LEVEL + SLOPE * (row - MEAN)``."""
TILE = 128


def batch_affine(moments: Tensor, weight: Tensor, bias: Tensor, running: Running) -> tuple[Tensor, Tensor]:
    return _Norm.apply(moments.double(), weight, bias, running)


def batch_norm(feat: Tensor, real: Tensor | None, weight: Tensor, bias: Tensor, running: Running) -> Tensor:
    if real is not None:
        return reference.batch_norm(feat, real, weight, bias, running)
    return _Norm.apply(feat.float(), weight, bias, running)


class _Norm(torch.autograd.Function):
    """It takes either rows, or moments, which are in float64."""

    @staticmethod
    def forward(ctx: Any, given: Tensor, weight: Tensor, bias: Tensor, running: Running) -> Any:
        rows, moments = _rows_and_moments(as_array(given))
        out, ctx.numbers = weight.new_empty(rows.shape), np.empty((7, len(weight)), np.float32)
        statistics = *map(as_array, (weight, bias, running.mean, running.var)), float(running.momentum)
        _normalize(rows, moments, *statistics, float(running.eps), ctx.numbers, out.numpy())
        ctx.save_for_backward(given, weight, bias)
        ctx.running = running
        return out if given.dtype == torch.float32 else tuple(map(torch.from_numpy, ctx.numbers[:MEAN].copy()))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        given, weight, _ = saved = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *_differentiable_gradients(saved, ctx.running, upstream), None
        grad, own = given.new_empty(given.shape), np.empty((2, len(weight)), np.float32)
        rows, sums = _rows_and_moments(as_array(given).copy() if len(upstream) == 2 else as_array(given))
        if len(upstream) == 2:
            sums[0], sums[1] = (part.numpy() for part in upstream)
            sums[0] -= sums[1] * ctx.numbers[MEAN]
        rows_grad, moments_grad = _rows_and_moments(grad.numpy())
        out_grad = as_array(upstream[0]) if len(upstream) == 1 else rows
        _normalize_backward(rows, out_grad, sums, ctx.numbers, rows_grad, moments_grad, own)
        return grad, *map(torch.from_numpy, own), None


def _rows_and_moments(given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if given.dtype == np.float32:
        return given, np.zeros((3, given.shape[1]))
    return np.empty((0, given.shape[1]), np.float32), given


def _differentiable_gradients(saved: tuple[Tensor, ...], running: Running, upstream: tuple[Tensor, ...]) -> list[Any]:
    given, weight, bias = leaves = [  # aliases, or the gradient would go on through what made the rows
        tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_() for tensor in saved
    ]
    untouched = running._replace(mean=running.mean.clone(), var=running.var.clone())
    scale, shift = reference.batch_affine(
        given if len(upstream) == 2 else reference.moments(given), weight, bias, untouched
    )
    outputs = (scale, shift) if len(upstream) == 2 else (given * scale + shift,)
    return [*torch.autograd.grad(outputs, leaves, upstream, create_graph=True)]


@compiled(_nrt=False)
def _normalize(
    rows: Any, moments: Any, weight: Any, bias: Any, running_mean: Any, running_var: Any, momentum: float, eps: float,
    numbers: Any, out: Any,
) -> None:  # fmt: skip
    parts = -(-len(weight) // LANES)
    for first in range(0, len(rows), TILE):  # centred within each tile, a large mean does not drown the variance
        count = min(TILE, len(rows) - first)
        for v in range(parts):
            total, rest, squares = splat(0), splat(0), splat(0)
            for row in range(first, first + count):
                total += load_part(rows, row, v)
            centre = total * (1 / count)
            for row in range(first, first + count):
                centred = load_part(rows, row, v) - centre
                rest, squares = rest + centred, squares + centred * centred
            store_part(numbers, 0, v, centre)
            store_part(numbers, 1, v, rest)
            store_part(numbers, 2, v, squares)
        for c in range(len(weight)):
            middle, left = np.float64(numbers[0, c]), np.float64(numbers[1, c])
            moments[0, c] += count
            moments[1, c] += count * middle + left
            moments[2, c] += (count * middle + 2 * left) * middle + numbers[2, c]
    for c in range(len(weight)):
        size, mean, var = moments[0, c], running_mean[c], running_var[c]
        if size > 1:
            mean = moments[1, c] / size
            var = moments[2, c] / size - mean * mean
            var = 0 if var < 0 else var
            running_mean[c] += momentum * (mean - running_mean[c])
            running_var[c] += momentum * (var * size / (size - 1) - running_var[c])
        inverse = (var + eps) ** -0.5
        numbers[SCALE, c], numbers[SHIFT, c] = weight[c] * inverse, bias[c] - mean * weight[c] * inverse
        numbers[MEAN, c], numbers[INVERSE, c], numbers[ROW_WEIGHT, c] = mean, inverse, 1 / size if size > 1 else 0
    for row in range(len(rows)):
        for v in range(parts):
            store_part(
                out, row, v, load_part(rows, row, v) * load_part(numbers, SCALE, v) + load_part(numbers, SHIFT, v)
            )


@compiled(_nrt=False)
def _normalize_backward(
    rows: Any, out_grad: Any, sums: Any, numbers: Any, rows_grad: Any, moments_grad: Any, own: Any
) -> None:
    """``sums`` gathers the gradients of the scale, as it acts on centred rows, and of the shift."""
    parts = -(-rows.shape[1] // LANES)
    for first in range(0, len(rows), TILE):
        for v in range(parts):
            along, total, mean = splat(0), splat(0), load_part(numbers, MEAN, v)
            for row in range(first, min(first + TILE, len(rows))):
                grad = load_part(out_grad, row, v)
                along, total = along + grad * (load_part(rows, row, v) - mean), total + grad
            store_part(own, 0, v, along)
            store_part(own, 1, v, total)
        for c in range(rows.shape[1]):
            sums[0, c], sums[1, c] = sums[0, c] + own[0, c], sums[1, c] + own[1, c]
    for c in range(rows.shape[1]):
        own[0, c], own[1, c] = sums[0, c] * numbers[INVERSE, c], sums[1, c]
        each = -numbers[SCALE, c] * numbers[ROW_WEIGHT, c]
        numbers[LEVEL, c], numbers[SLOPE, c] = level, slope = (
            each * sums[1, c],
            each * sums[0, c] * numbers[INVERSE, c] ** 2,
        )
        moments_grad[0, c], moments_grad[1, c], moments_grad[2, c] = 0, level - slope * numbers[MEAN, c], slope / 2
    for row in range(len(rows)):
        for v in range(parts):
            centred = load_part(rows, row, v) - load_part(numbers, MEAN, v)
            through = load_part(numbers, LEVEL, v) + load_part(numbers, SLOPE, v) * centred
            store_part(rows_grad, row, v, load_part(out_grad, row, v) * load_part(numbers, SCALE, v) + through)
