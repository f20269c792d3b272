"""The seam for sparse algebra: ``dgl.sparse`` where it loads and has a kernel, torch everywhere else."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from zoo.stack import dgl_sparse


@dataclass(frozen=True, eq=False)
class SparsePattern:
    """Where a sparse matrix has its entries. Values come with each call, as ``(entries,)`` or ``(entries, heads)``.

    Example:
        >>> pattern = SparsePattern(torch.tensor([0, 0, 1]), torch.tensor([0, 1, 1]), (2, 2))
        >>> pattern.matmul(pattern.softmax(torch.zeros(3)), torch.tensor([[2.0], [4.0]]))
        tensor([[3.],
                [4.]])
    """

    row: Tensor
    col: Tensor
    shape: tuple[int, int]

    def softmax(self, values: Tensor) -> Tensor:
        """Softmax over the entries of each row."""
        if (matrix := self._on_dgl(values)) is not None:
            return matrix.softmax().val
        rows = values.new_zeros(self.shape[0], *values.shape[1:])
        index = self.row.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        largest = rows.scatter_reduce(0, index, values.detach(), "amax", include_self=False)
        weights = (values - largest[self.row]).exp()
        return weights / rows.index_add(0, self.row, weights)[self.row]

    def matmul(self, values: Tensor, dense: Tensor) -> Tensor:
        """Multiply by ``dense`` of shape ``(columns, width)``, or ``(columns, width, heads)`` with a matrix a head."""
        if (matrix := self._on_dgl(values)) is not None:
            return matrix @ dense.contiguous()
        terms = values.unsqueeze(1) * dense[self.col]
        return terms.new_zeros(self.shape[0], *terms.shape[1:]).index_add(0, self.row, terms)

    def operator(self, values: Tensor) -> Callable[[Tensor], Tensor]:
        """The product with one fixed matrix, laid out once for many calls. ``values`` gets no gradient."""
        if (matrix := self._on_dgl(values)) is None:
            matrix = csr_of(torch.stack([self.row, self.col]), values, self.shape)
        return lambda dense: matrix @ dense.contiguous()

    def _on_dgl(self, values: Tensor) -> Any:
        sparse = dgl_sparse()
        if sparse is None or not values.is_cpu or values.dtype not in (torch.float32, torch.float64) or not len(values):
            return None
        return sparse.from_coo(self.row, self.col, values.contiguous(), self.shape)


def as_csr(matrix: Tensor) -> Tensor:
    """Compress the rows of a dense or sparse matrix."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return matrix.to_sparse_csr()


def csr_of(places: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """The matrix with these entries. ``places`` holds their rows, then their columns."""
    return as_csr(torch.sparse_coo_tensor(places, values, shape, check_invariants=True))
