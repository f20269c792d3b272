"""Into an eigenbasis and back in one read of it. With few columns, that read is all of the cost."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.compiling import inner, kernel
from zoo.ops._numba.threads import in_parallel
from zoo.ops.eigenbasis import BLOCK

PARTS = 8


def project(vectors: Tensor, gains: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return ``V^T (gains * V x)`` and ``V x``, where the rows of ``V = vectors`` are eigenvectors."""
    columns = x.T.contiguous()
    parts, spectrum = x.new_zeros(PARTS, *columns.shape), x.new_empty(len(vectors), len(columns))
    _project(PARTS, vectors.numpy(), gains.numpy(), columns.numpy(), parts.numpy(), spectrum.numpy())
    return torch.sum(parts, 0).T.contiguous(), spectrum


@in_parallel
@kernel
def _project(part: int, vectors: Any, gains: Any, columns: Any, parts: Any, spectrum: Any) -> None:
    blocks = len(vectors) // BLOCK
    for block in range(part * blocks // PARTS, (part + 1) * blocks // PARTS):
        _block(vectors, gains, columns, parts[part], spectrum, block * BLOCK)


@inner(_nrt=False, fastmath={"reassoc", "contract"})
def _block(
    vectors: np.ndarray, gains: np.ndarray, columns: np.ndarray, out: np.ndarray, spectrum: np.ndarray, row: int
) -> None:
    u0, u1, u2, u3 = vectors[row], vectors[row + 1], vectors[row + 2], vectors[row + 3]
    for c in range(len(columns)):
        x, y = columns[c], out[c]
        s0 = s1 = s2 = s3 = np.float32(0)
        for i in range(len(x)):
            s0, s1, s2, s3 = s0 + u0[i] * x[i], s1 + u1[i] * x[i], s2 + u2[i] * x[i], s3 + u3[i] * x[i]
        spectrum[row, c], spectrum[row + 1, c], spectrum[row + 2, c], spectrum[row + 3, c] = s0, s1, s2, s3
        s0, s1, s2, s3 = s0 * gains[row], s1 * gains[row + 1], s2 * gains[row + 2], s3 * gains[row + 3]
        for i in range(len(x)):
            y[i] += s0 * u0[i] + s1 * u1[i] + s2 * u2[i] + s3 * u3[i]
