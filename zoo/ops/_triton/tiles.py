"""Triton functions on a tile of pairs by channels, which several kernels share."""

import triton
import triton.language as tl

from zoo.ops import dropout

DEPTH = tl.constexpr(16)
"""Columns that one step of a matrix product takes."""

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
def _round_to_tf32(x: tl.tensor) -> tl.tensor:
    return ((x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)


@triton.jit
def add_product(total: tl.tensor, left: tl.tensor, right: tl.tensor, PRECISE: tl.constexpr) -> tl.tensor:
    """Tensor cores read 11 bits of a float32. With two more products, for what they left, the result has 22."""
    if PRECISE:
        left_high, right_high = _round_to_tf32(left), _round_to_tf32(right)
        total += tl.dot(left - left_high, right_high, allow_tf32=True)
        total += tl.dot(left_high, right - right_high, allow_tf32=True)
        total += tl.dot(left_high, right_high, allow_tf32=True)
    else:
        total += tl.dot(left, right, allow_tf32=True)
    return total


@triton.jit
def add_linear(
    total: tl.tensor,
    feat: tl.tensor,
    weight: tl.tensor,
    pair: tl.tensor,
    in_tile: tl.tensor,
    channel: tl.tensor,
    in_chunk: tl.tensor,
    WIDTH: tl.constexpr,
    PRECISE: tl.constexpr,
) -> tl.tensor:
    """Add ``feat[pair] @ weight[channel].T``, where both have ``WIDTH`` columns."""
    for start in range(0, WIDTH, DEPTH):
        column = start + tl.arange(0, DEPTH)
        left = load(feat + pair * WIDTH + column[None, :], in_tile & (column[None, :] < WIDTH))
        right = load(weight + channel * WIDTH + column[:, None], in_chunk & (column[:, None] < WIDTH))
        total = add_product(total, left, right, PRECISE)
    return total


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
