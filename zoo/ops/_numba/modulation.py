"""How the scales and biases of a :class:`~zoo.ops.modulation.Modulation` reach a kernel, and their gradients leave.

They cross as they lie in memory, with either axis first, so nothing is copied.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import kernel

Tables = tuple[np.ndarray, ...]
"""Each table's cells, then all their strides. A parallel loop takes no nested tuple."""


def as_tables(tensors: Sequence[Tensor | None]) -> Tables:
    cells, strides = [], []
    for tensor in tensors:
        tensor = torch.empty(0, 0, dtype=torch.float32) if tensor is None else tensor
        by_head = tensor.T.is_contiguous()
        cells.append(as_array(tensor.T if by_head else tensor).reshape(-1))
        strides.append((1, len(tensor)) if by_head else (tensor.shape[1], 1))
    return *cells, np.array(strides)


@kernel
def table(tables: Tables, number: int) -> tuple[np.ndarray, int, int]:
    """A table's cells, which are none if it is not there, and the steps from pair to pair and from head to head."""
    return tables[:-1][number], tables[-1][number, 0], tables[-1][number, 1]


def zero_gradients(tensors: Sequence[Any], needed: Sequence[bool]) -> list[Tensor | None]:
    """A table of zeros for each that wants a gradient."""
    return [torch.zeros_like(tensor) if need else None for tensor, need in zip(tensors, needed, strict=True)]
