"""Triton functions on a tile of rows by channels, which several kernels share.

``row`` is always a column of indices, and ``channel`` a row.
"""

import triton
import triton.language as tl

from zoo.ops import dropout
from zoo.stack import triton_multiplies_bfloat16

_HALVES = tl.constexpr(triton_multiplies_bfloat16())
_COLUMN_STRIDE = tl.constexpr(dropout.COLUMN_STRIDE)
_FIRST_MULTIPLIER = tl.constexpr(dropout.FIRST_MULTIPLIER)
_SECOND_MULTIPLIER = tl.constexpr(dropout.SECOND_MULTIPLIER)


@triton.jit
def load(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointers, mask, other=0.0).to(tl.float32)


@triton.jit
def store(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    tl.store(pointers, values.to(pointers.dtype.element_ty), mask)


@triton.jit
def relu(x: tl.tensor) -> tl.tensor:
    return tl.where(x < 0, 0.0, x)  # tl.maximum would hide a NaN


@triton.jit
def offset(index: tl.tensor, LONG: tl.constexpr) -> tl.tensor:
    if LONG:
        index = index.to(tl.int64)
    return index


@triton.jit
def place(count: tl.tensor, DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr) -> tuple:
    """This program's tile and chunk. The chunks of a tile run side by side, so they share its rows in the cache."""
    chunks: tl.constexpr = (DIM + LANES - 1) // LANES
    tile, lane = offset(tl.program_id(0) // chunks, LONG), tl.arange(0, LANES)[None, :]
    row, channel = tile * TILE + tl.arange(0, TILE)[:, None], tl.program_id(0) % chunks * LANES + lane
    return tile, row, row < count, channel, channel < DIM


@triton.jit
def column_sums(values: tl.tensor) -> tl.tensor:
    """As a row. Triton 2.2 may abort on a plain sum that a loop adds up."""
    return tl.sum(values, 0)[None, :]


@triton.jit
def tile_moments(values: tl.tensor, counted: tl.tensor) -> tuple:
    """The count, the sums and the sums of squares, in float64. Centred first, a large mean does not drown the rest."""
    rows = column_sums(tl.where(counted, 1.0, 0.0))
    mean = column_sums(tl.where(counted, values, 0.0)) / tl.maximum(rows, 1.0)
    centred = tl.where(counted, values - mean, 0.0)
    exact_rows, exact_mean = rows.to(tl.float64), mean.to(tl.float64)
    squares = column_sums(centred * centred).to(tl.float64) + exact_rows * exact_mean * exact_mean
    return exact_rows, exact_rows * exact_mean, squares


@triton.jit
def _parts_of(x: tl.tensor) -> tuple:
    """What tensor cores can read of a float32, and what is left."""
    if _HALVES:
        high = x.to(tl.bfloat16)
        low = (x - high.to(tl.float32)).to(tl.bfloat16)
    else:
        high = ((x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)
        low = x - high
    return high, low


@triton.jit
def add_product(total: tl.tensor, left: tl.tensor, right: tl.tensor, TERMS: tl.constexpr) -> tl.tensor:
    """One term rounds both factors. Two keep twice as many bits of the left one, and three of both."""
    left_high, left_low = _parts_of(left)
    right_high, right_low = _parts_of(right)
    if TERMS > 1:
        total += tl.dot(left_low, right_high, allow_tf32=True)
    if TERMS > 2:
        total += tl.dot(left_high, right_low, allow_tf32=True)
    return total + tl.dot(left_high, right_high, allow_tf32=True)


@triton.jit
def _scramble(words: tl.tensor) -> tl.tensor:
    words = (words ^ (words >> 16)) * _FIRST_MULTIPLIER
    words = (words ^ (words >> 15)) * _SECOND_MULTIPLIER
    return words ^ (words >> 15)


@triton.jit
def drop(values: tl.tensor, seed: tl.tensor, row: tl.tensor, column: tl.tensor, CUT: tl.constexpr) -> tl.tensor:
    """Apply the masks of :mod:`zoo.ops.dropout`. ``CUT`` is the rate times 2**32."""
    if CUT > 0:
        row_bits = _scramble((row ^ tl.load(seed)).to(tl.uint32))
        bits = _scramble(row_bits + column.to(tl.uint32) * _COLUMN_STRIDE)
        values = tl.where(bits >= CUT, values * (4294967296.0 / (4294967296.0 - CUT)), 0.0)
    return values
