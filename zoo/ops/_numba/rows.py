"""Whole rows of a matrix as vectors, for kernels that add up rows picked by an index.

:func:`as_rows` puts the row's width into the array's type, so numba compiles each kernel for the widths that it meets
and a running sum never leaves the registers.
"""

from typing import Any

import numpy as np
from numba import types

from zoo.ops._numba.vectors import Vector, intrinsic


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """View a contiguous ``(rows, 2**k)`` array as ``(rows, 2, ..., 2)``, for the functions below.

    Numba's types know an array's number of axes. A record type would also do, but it confuses numba's disk cache.
    """
    return matrix.reshape(*matrix.shape[:-1], *[2] * (matrix.shape[-1].bit_length() - 1))


def lanes_for(width: int) -> int:
    """The narrowest row that holds ``width`` columns."""
    return max(4, 1 << (width - 1).bit_length())


def _row_of(rows: Any) -> Vector:
    return Vector(rows.dtype, 2 ** (rows.ndim - 1))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    rows, index = signature.args[:2]
    data = context.make_array(rows)(context, builder, args[0]).data
    first = builder.bitcast(data, context.get_value_type(_row_of(rows)).as_pointer())
    return builder.gep(first, [context.cast(builder, args[1], index, types.intp)])


@intrinsic
def zero(_: Any, rows: Any) -> Any:
    return _row_of(rows)(rows), lambda context, builder, signature, args: context.get_constant_null(_row_of(rows))


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _row_of(rows)(rows, index), emit


@intrinsic
def store(_: Any, rows: Any, index: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(rows, index, row), emit
