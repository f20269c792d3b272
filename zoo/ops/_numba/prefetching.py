"""Asking for memory before it is needed. Any address will do: one that is not there is ignored."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.vectors import intrinsic

Span = tuple[int, int]
"""The addresses at which some memory starts and ends."""
NOTHING = (0, 0)


@intrinsic
def address(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        view = context.make_array(array)(context, builder, args[0])
        offset = builder.mul(args[1], builder.extract_value(view.strides, 0))
        return builder.add(builder.ptrtoint(view.data, cgutils.intp_t), offset)

    return types.intp(array, types.intp), emit


@intrinsic
def prefetch(_: Any, place: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        read_into_second_level = [cgutils.int32_t(flag) for flag in (0, 2, 1)]
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(args[0], cgutils.voidptr_t), *read_into_second_level])

    return types.void(types.intp), emit


@kernel
def span(matrix: np.ndarray, first: int, rows: int) -> Span:
    return address(matrix, first), address(matrix, min(np.int64(first) + rows, len(matrix)))
