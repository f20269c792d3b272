"""The masks of :mod:`zoo.ops.dropout`, sixteen columns at a time."""

from typing import Any

import numpy as np

from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.vectors import where
from zoo.ops.dropout import COLUMN_STRIDE, FIRST_MULTIPLIER, SECOND_MULTIPLIER


@kernel
def _scramble(words: Any) -> Any:
    words = (words ^ (words >> 16)) * FIRST_MULTIPLIER
    words = (words ^ (words >> 15)) * SECOND_MULTIPLIER
    return words ^ (words >> 15)


@kernel
def dropout_scale(seed: int, row: int, columns: Any, rate: float) -> Any:
    """The factors for one row, at a uint32 vector of columns."""
    row_bits = _scramble(columns * 0 + np.uint32(row ^ seed))
    return where(_scramble(row_bits + columns * COLUMN_STRIDE) < np.int64(rate * 2.0**32), 0, 1 / (1 - rate))
