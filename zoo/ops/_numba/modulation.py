"""How the scales and biases of a :class:`~zoo.ops.modulation.Modulation` reach a kernel, and their gradients leave.

They cross as they lie in memory, with either axis first, so nothing is copied.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array

Tables = tuple[tuple[np.ndarray, int, int], ...]
"""Each table's cells, which are none if it is not there, and the steps from pair to pair and from head to head."""
_ABSENT = np.empty(0, np.float32), 0, 0


def as_tables(tensors: Sequence[Tensor | None]) -> Tables:
    return tuple(_ABSENT if tensor is None else _as_table(tensor) for tensor in tensors)


def _as_table(tensor: Tensor) -> tuple[np.ndarray, int, int]:
    if tensor.stride() == (1, len(tensor)):
        return as_array(tensor.T).ravel(), 1, len(tensor)
    return as_array(tensor).ravel(), tensor.shape[1], 1


def zero_gradients(tensors: Sequence[Any], needed: Sequence[bool]) -> list[Tensor | None]:
    """A table of zeros for each that wants a gradient."""
    return [torch.zeros_like(tensor) if need else None for tensor, need in zip(tensors, needed, strict=True)]
