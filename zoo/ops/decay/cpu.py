"""The scaler on the CPU. Pairs lie along the lanes, so the factors are stored head by head."""

from typing import Any

import numpy as np
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import compiled
from zoo.ops._numba.vectors import LANES, exp, load_part, relu, splat, store_part, sum_every, where


def factors(values: Tensor, line: Tensor) -> Tensor:
    out = line.new_empty(line.shape[1], len(values))
    _decay(as_array(values)[None], as_array(line), out.numpy(), np.empty((0, 0), np.float32))
    return out.T


def line_gradient(values: Tensor, line: Tensor, grad: Tensor) -> Tensor:
    out = line.new_empty(line.shape)
    _decay(as_array(values)[None], as_array(line), as_array(grad.T), out.numpy().reshape(-1, 1))
    return out


@compiled(_nrt=False)
def _decay(values: Any, line: Any, table: Any, line_grad: Any) -> None:
    """Write the factors into the ``table``, or read their gradient from it."""
    for head in range(len(table)):
        slope_grad, level_grad = splat(0), splat(0)
        for v in range(-(-values.shape[1] // LANES)):
            metric = load_part(values, 0, v)
            height = metric * line[0, head] + line[1, head]
            factor = exp(0 - relu(height))
            if len(line_grad):
                grad = where(height > 0, factor * load_part(table, head, v), 0)
                slope_grad, level_grad = slope_grad - grad * metric, level_grad - grad
            else:
                store_part(table, head, v, factor)
        if len(line_grad):
            store_part(line_grad, head, 0, sum_every(slope_grad, 1))
            store_part(line_grad, len(table) + head, 0, sum_every(level_grad, 1))
