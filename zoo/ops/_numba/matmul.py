"""Matrix products on tiles that stay in the cache, callable from inside a kernel."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.prefetching import NOTHING, Span, prefetch
from zoo.ops._numba.vectors import FLOATS, LANES, broadcast, call_llvm, intrinsic

# A block of the result lives in registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
_FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else codegen.get_host_cpu_features()  # type: ignore[attr-defined]
_BLOCK_ROWS, _BLOCK_VECTORS = 6, 4 if "+avx512f" in _FEATURES else 1


@intrinsic(prefer_literal=True)
def _multiply_block(
    typing: Any, out: Any, left: Any, right: Any, row: Any, rows: Any, part: Any, depth: Any, add: Any, width: Any
) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        first_row, end_row, first_part, steps, adding = args[3:8]
        index, floats = first_row.type, context.get_value_type(FLOATS)

        def address(operand: int, *position: ir.Value) -> ir.Value:
            array = context.make_array(signature.args[operand])(context, builder, args[operand])
            pointer = cgutils.get_item_pointer(context, builder, signature.args[operand], array, position)
            return pointer if operand == 1 else builder.bitcast(pointer, floats.as_pointer())

        # Rows past the end repeat the last one, and store the same values again.
        last = builder.sub(end_row, index(1))
        block_rows = [builder.add(first_row, index(offset)) for offset in range(_BLOCK_ROWS)]
        block_rows = [builder.select(builder.icmp_signed("<", r, last), r, last) for r in block_rows]
        columns = [builder.mul(builder.add(first_part, index(v)), index(LANES)) for v in range(width.literal_value)]
        cells = [
            [(address(0, r, c), cgutils.alloca_once_value(builder, floats(None))) for c in columns] for r in block_rows
        ]
        with builder.if_then(adding):
            for target, total in (cell for line in cells for cell in line):
                builder.store(builder.load(target, align=4), total)
        with cgutils.for_range(builder, steps) as loop:
            factors = [builder.load(address(2, loop.index, c), align=4) for c in columns]
            for r, line in zip(block_rows, cells, strict=True):
                entry = broadcast(builder, builder.load(address(1, r, loop.index)))
                for factor, (_, total) in zip(factors, line, strict=True):
                    builder.store(call_llvm(builder, "fmuladd", entry, factor, builder.load(total)), total)
        for target, total in (cell for line in cells for cell in line):
            builder.store(builder.load(total), target, align=4)

    return types.none(out, left, right, *[types.intp] * 4, types.boolean, width), emit


@kernel
def _multiply(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, rows: int, depth: int, add: bool, soon: Span
) -> None:
    part, parts, (line, end) = 0, out.shape[1] // LANES, soon
    blocks = -(-parts // _BLOCK_VECTORS) * -(-rows // _BLOCK_ROWS)
    lines = min((end - line) // (64 * max(blocks, 1)) + 1, depth // 2)  # a block that asked for more would wait
    while part < parts:
        blocks_left = -(-(parts - part) // _BLOCK_VECTORS)
        width = (parts - part) // blocks_left
        for row in range(0, rows, _BLOCK_ROWS):
            for _ in range(lines if line < end else 0):
                prefetch(line)
                line += 64
            if _BLOCK_VECTORS > 1 and width == 4:
                _multiply_block(out, left, right, row, rows, part, depth, add, 4)
            elif _BLOCK_VECTORS > 1 and width == 3:
                _multiply_block(out, left, right, row, rows, part, depth, add, 3)
            elif _BLOCK_VECTORS > 1 and width == 2:
                _multiply_block(out, left, right, row, rows, part, depth, add, 2)
            else:
                _multiply_block(out, left, right, row, rows, part, depth, add, 1)
        part += width


@kernel
def matmul(out: np.ndarray, left: np.ndarray, right: np.ndarray, rows: int, add: bool, soon: Span = NOTHING) -> None:
    """``out[:rows] = left[:rows, :len(right)] @ right``, or ``+=``. All are float32, ``out`` whole vectors wide.

    The memory of ``soon`` comes into the cache meanwhile.
    """
    _multiply(out, left, right, rows, len(right), np.bool_(add), soon)


@kernel
def add_outer_products(out: np.ndarray, left: np.ndarray, right: np.ndarray, rows: int, soon: Span = NOTHING) -> None:
    """``out += left[:rows, :len(out)].T @ right[:rows]``: the gradient of :func:`matmul`'s right side."""
    _multiply(out, left.T, right, len(out), rows, np.bool_(True), soon)
