"""A sparse matrix, with dropout on its stored entries, times a dense one."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional as F

from zoo.ops._numba.rows import as_rows, lanes_for, load, store, zero
from zoo.ops._numba.threads import even_cuts, threaded

PANEL = 128
"""Output columns that are summed in registers at once."""


def dropped_product(matrix: Tensor, dense: Tensor, dropout: float, seed: int, transposed: bool) -> Tensor:
    """Return ``dropout(matrix) @ dense`` for a CSR ``matrix``.

    The mask is a hash of the seed and the entry's place, so the transposed matrix gets the transposed mask.
    """
    width = dense.shape[1]
    if width > PANEL:
        return torch.cat(
            [dropped_product(matrix, part, dropout, seed, transposed) for part in dense.split(PANEL, 1)], 1
        )
    lanes = lanes_for(width)
    table = (dense if lanes == width else F.pad(dense, (0, lanes - width))).contiguous()
    out = dense.new_empty(matrix.shape[0], lanes)
    starts, columns = matrix.crow_indices().numpy(), matrix.col_indices().numpy().view(np.uint32)
    strides = np.array([1, len(out)] if transposed else [len(table), 1], np.uint32)
    mask = np.uint32(seed), *strides, np.uint32(dropout * 2**32), np.float32(1 / (1 - dropout))
    values, rows = matrix.values().float().numpy(), (as_rows(table.numpy()), as_rows(out.numpy()))
    _product(even_cuts(starts), starts, columns, values, *rows, *mask)
    return out if lanes == width else out[:, :width].clone()


def count_entries(feat: Tensor) -> int:
    """``count_nonzero`` of a contiguous float32 matrix, at the speed of memory."""
    return _count(feat.numpy())


@threaded
def _count(feat: np.ndarray) -> Any:
    count = np.int64(0)
    for row in prange(len(feat)):
        for column in range(feat.shape[1]):
            count += feat[row, column] != 0
    return count


@threaded
def _product(  # type: ignore[no-untyped-def]
    cuts, starts, columns, values, table, out, seed, row_stride, column_stride, threshold, scale
):
    for part in prange(len(cuts) - 1):
        draws, kept = np.empty(len(table), np.uint32), np.empty(len(table) + 1, np.uint32)
        for i in range(cuts[part], cuts[part + 1]):
            own_columns, own_values = columns[starts[i] : starts[i + 1]], values[starts[i] : starts[i + 1]]
            total = zero(table)
            if threshold == 0:
                for e in range(len(own_columns)):
                    total += own_values[e] * load(table, own_columns[e])
            else:
                base = np.uint32(np.uint32(i) * row_stride)
                for e in range(len(own_columns)):  # murmur3's finaliser
                    h = np.uint32(np.uint32(base + own_columns[e] * column_stride) * np.uint32(0x9E3779B1) + seed)
                    h = np.uint32(np.uint32(h ^ (h >> np.uint32(16))) * np.uint32(0x85EBCA6B))
                    draws[e] = np.uint32(h ^ (h >> np.uint32(13))) * np.uint32(0xC2B2AE35)
                count = np.uint64(0)
                for e in range(len(own_columns)):  # without a branch, which a random mask would defeat
                    kept[count] = e
                    count += np.uint64(draws[e] >= threshold)
                for k in range(count):
                    total += own_values[kept[k]] * load(table, own_columns[kept[k]])
            store(out, i, scale * total)
