"""A narrow linear map and its ReLU in one pass over the rows each way."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.matmul import add_outer_products, matmul
from zoo.ops._numba.threads import thread_count, threaded
from zoo.ops._numba.vectors import load_part, relu, round_up, store_part, vectors, where

TILE = 48


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, rectify: bool) -> Tensor:
        outputs, inputs = weight.shape
        out, scratch = x.new_empty(len(x), outputs), x.new_empty(thread_count(), TILE + inputs, round_up(outputs))
        _forward(as_array(x), as_array(weight), as_array(bias)[None], rectify, out.numpy(), scratch.numpy())
        ctx.save_for_backward(x, weight, out if rectify else None)
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, weight, rectified = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative
            grad = out_grad if rectified is None else out_grad * (rectified > 0)
            return grad @ weight, grad.T @ x, grad.sum(0), None
        (outputs, inputs), threads = weight.shape, thread_count()
        x_grad, narrow = x.new_empty(x.shape), x.new_empty(threads, TILE + outputs, round_up(inputs))
        wide = x.new_empty(threads, TILE + inputs + 1, round_up(outputs))
        given = x, weight, out_grad, x[:0] if rectified is None else rectified
        _backward(*map(as_array, given), x_grad.numpy(), narrow.numpy(), wide.numpy())
        grads = wide[:, TILE:, :outputs].sum(0)
        return x_grad, grads[:inputs].T, grads[inputs], None


@kernel
def _forward_run(x: Any, weight: Any, bias: Any, rectify: bool, out: Any, scratch: np.ndarray) -> None:
    """``scratch`` holds a tile of the result, then the transposed weights."""
    tile = vectors(scratch)
    for i in range(weight.shape[1]):
        for o in range(scratch.shape[1]):
            scratch[TILE + i, o] = weight[o, i] if o < len(weight) else 0
    for first in range(0, len(x), TILE):
        rows = min(TILE, len(x) - first)
        matmul(scratch, x[first:], scratch[TILE:], rows, False)
        for row in range(rows):
            for v in range(tile.shape[1]):
                value = tile[row, v] + load_part(bias, 0, v)
                store_part(out, first + row, v, relu(value) if rectify else value)


@kernel
def _backward_run(x: Any, weight: Any, out_grad: Any, rectified: Any, x_grad: Any, narrow: Any, wide: Any) -> None:
    """``narrow`` holds a tile of ``x_grad``, then the weights; ``wide`` a tile of ``out_grad``, then their gradient."""
    narrow_rows, wide_rows, last = vectors(narrow), vectors(wide), len(wide) - 1
    for o in range(len(weight)):
        for v in range(narrow_rows.shape[1]):
            narrow_rows[TILE + o, v] = load_part(weight, o, v)
    wide[TILE:] = 0
    for first in range(0, len(x), TILE):
        rows = min(TILE, len(x) - first)
        for row in range(rows):
            for v in range(wide_rows.shape[1]):
                grad = load_part(out_grad, first + row, v)
                if len(rectified):
                    grad = where(load_part(rectified, first + row, v) > 0, grad, 0)
                wide_rows[row, v] = grad
                wide_rows[last, v] += grad
        add_outer_products(wide[TILE:last], x[first:], wide, rows)
        matmul(narrow, wide, narrow[TILE:], rows, False)
        for row in range(rows):
            for v in range(narrow_rows.shape[1]):
                store_part(x_grad, first + row, v, narrow_rows[row, v])


@threaded
def _forward(x: Any, weight: Any, bias: Any, rectify: bool, out: Any, scratch: Any) -> None:
    share = -(-len(x) // len(scratch))
    for t in numba.prange(len(scratch)):
        own = slice(t * share, t * share + share)
        _forward_run(x[own], weight, bias, rectify, out[own], scratch[t])


@threaded
def _backward(x: Any, weight: Any, out_grad: Any, rectified: Any, x_grad: Any, narrow: Any, wide: Any) -> None:
    share = -(-len(x) // len(wide))
    for t in numba.prange(len(wide)):
        own = slice(t * share, t * share + share)
        _backward_run(x[own], weight, out_grad[own], rectified[own], x_grad[own], narrow[t], wide[t])
