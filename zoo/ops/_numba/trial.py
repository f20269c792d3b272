"""The gate in front of the CPU's kernels: a small product on vectors."""

import numpy as np

from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.matmul import matmul
from zoo.ops._numba.prefetching import NOTHING
from zoo.ops._numba.threads import in_parallel


@in_parallel
@kernel
def _square(run: int, matrix: np.ndarray, out: np.ndarray) -> None:
    matmul(out, matrix, matrix, len(matrix), False, NOTHING)


def trial() -> None:
    matrix = np.arange(256, dtype=np.float32).reshape(16, 16) % 7
    _square(1, matrix, out := np.empty_like(matrix))
    if not np.array_equal(out, np.einsum("ik,kj", matrix, matrix)):
        raise ArithmeticError("a product came out wrong")
