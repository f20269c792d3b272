"""Scratch space, with a copy for each of a kernel's runs."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from zoo.ops._numba.arrays import aligned_zeros
from zoo.ops._numba.compiling import compiled, kernel
from zoo.ops._numba.vectors import intrinsic, round_up, splat, vectors

_GAP = 2048
"""Floats between two copies. A core's prefetcher reads past the end of its own, and would take another's lines."""


class Scratch(NamedTuple):
    arrays: Any
    """The first run's. A kernel gets each run's through :func:`own`."""
    memory: np.ndarray
    """``(runs, floats)``."""


def scratch(runs: int, *shapes: tuple[int, ...], kind: Callable[..., Any] = tuple) -> Scratch:
    """Aligned float32 arrays. The next call from this thread with the same arguments gets them as they were left."""
    return _scratch(threading.get_ident(), runs, shapes, kind)


@lru_cache(64)
def _scratch(_: int, runs: int, shapes: tuple[tuple[int, ...], ...], kind: Any) -> Scratch:
    *starts, size = accumulate((round_up(math.prod(shape)) for shape in shapes), initial=0)
    memory = aligned_zeros((runs, size + _GAP))
    arrays = (memory[0, at : at + math.prod(shape)].reshape(shape) for at, shape in zip(starts, shapes, strict=True))
    return Scratch(kind(arrays), memory)


@intrinsic
def own(_: Any, space: Any, run: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        arrays, memory = (builder.extract_value(args[0], field) for field in range(2))
        offset = builder.mul(
            args[1], builder.extract_value(context.make_array(space[1])(context, builder, memory).strides, 0)
        )
        for place, kind in enumerate(space[0]):
            array = context.make_array(kind)(context, builder, builder.extract_value(arrays, place))
            array.data = cgutils.pointer_add(builder, array.data, offset)
            arrays = builder.insert_value(arrays, array._getvalue(), place)
        return arrays

    return space[0](space, run), emit


@kernel
def fill(matrix: np.ndarray, value: float) -> None:
    rows = vectors(matrix)
    for row in range(len(rows)):
        for v in range(rows.shape[1]):
            rows[row, v] = splat(value)


@kernel
def cleared(space: Scratch, run: int) -> Any:
    fill(space.memory[run : run + 1], 0.0)
    return own(space, run)


@compiled(_nrt=False)
def add_runs(memory: np.ndarray) -> None:
    """Add the other runs' arrays to the first's, in a fixed order."""
    rows = vectors(memory)
    for run in range(1, len(rows)):
        for v in range(rows.shape[1] - _GAP // 16):
            rows[0, v] += rows[run, v]
