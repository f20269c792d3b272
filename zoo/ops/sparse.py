"""The seam for sparse algebra: ``dgl.sparse`` where it loads and has a kernel, torch everywhere else.

Each gradient is written in the same three operations, so derivatives of any order are right. Those of ``dgl.sparse``
are right only to the first.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.stack import dgl_sparse


@dataclass(frozen=True, eq=False)
class SparsePattern:
    """Where a sparse matrix has its entries, in any order. In attention a row receives and a column sends.

    Values come with each call, as ``(entries, heads)``, and dense factors as ``(rows, heads, width)``. The axis of
    heads may be left out of both. Sums are taken in float32 at least.

    Example:
        >>> pattern = SparsePattern(torch.tensor([0, 0, 1]), torch.tensor([0, 1, 1]), (2, 2))
        >>> pattern.spmm(pattern.softmax(torch.zeros(3)), torch.tensor([[2.0], [4.0]]))
        tensor([[3.],
                [4.]])
    """

    row: Tensor
    col: Tensor
    shape: tuple[int, int]
    is_sorted: bool = False
    """Whether ``row`` is known to ascend."""

    def sddmm(self, left: Tensor, right: Tensor) -> Tensor:
        """The sampled product: ``left[i] . right[j]`` for each entry ``(i, j)``."""
        return _apply(_SampledProduct, self, left, right)

    def softmax(self, values: Tensor) -> Tensor:
        """Softmax over each row. An entry of ``-inf`` gets 0, also where the row has no other."""
        return _apply(_Softmax, self, values)

    def spmm(self, values: Tensor, dense: Tensor) -> Tensor:
        """The product with a dense matrix: for row ``i``, the sum of ``values * dense[j]`` over its entries."""
        return _apply(_Product, self, values, dense)

    def row_sum(self, values: Tensor) -> Tensor:
        """Add up each row's values, which may have any shape."""
        exact = values.to(torch.promote_types(values.dtype, torch.float32))
        return exact.new_zeros(self.shape[0], *values.shape[1:]).index_add_(0, self.row, exact).to(values.dtype)

    def at_rows(self, dense: Tensor) -> Tensor:
        """``dense[i]`` for each entry ``(i, j)``."""
        return dense.index_select(0, self.row)

    def at_columns(self, dense: Tensor) -> Tensor:
        """``dense[j]`` for each entry ``(i, j)``."""
        return dense.index_select(0, self.col)

    @cached_property
    @torch.inference_mode(False)
    def by_row(self) -> Tensor:
        if self.is_sorted:
            return torch.arange(len(self.row), device=self.row.device)
        return self.row.argsort(stable=True)

    @cached_property
    @torch.inference_mode(False)
    def row_starts(self) -> Tensor:
        """Row ``i`` has the entries ``by_row[row_starts[i]:row_starts[i + 1]]``."""
        return torch.searchsorted(self._sorted(self.row), torch.arange(self.shape[0] + 1, device=self.row.device))

    @cached_property
    def transposed(self) -> SparsePattern:
        return SparsePattern(self.col, self.row, self.shape[::-1])

    def _sorted(self, values: Tensor) -> Tensor:
        return values.contiguous() if self.is_sorted else values[self.by_row]

    def _on_dgl(self, values: Tensor) -> Any:
        sparse = dgl_sparse()
        if sparse is None or not values.is_cpu or not values.numel():
            return None
        return sparse.val_like(self._structure, values.detach().contiguous())

    @cached_property
    @torch.inference_mode(False)
    def _structure(self) -> Any:
        matrix = dgl_sparse().from_coo(self.row, self.col, shape=self.shape)  # type: ignore[union-attr]
        matrix.csr()  # on coordinates alone, DGL's threads add in no fixed order
        return matrix


def _apply(function: type[torch.autograd.Function], pattern: SparsePattern, *inputs: Tensor) -> Tensor:
    dtype = torch.promote_types(inputs[0].dtype, inputs[-1].dtype)
    exact = torch.promote_types(dtype, torch.float32)
    with torch.autocast(inputs[0].device.type, enabled=False):
        return function.apply(pattern, *(tensor.to(exact) for tensor in inputs)).to(dtype)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: SparsePattern, values: Tensor, dense: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, dense if ctx.needs_input_grad[1] else None)
        if (matrix := pattern._on_dgl(values)) is not None:  # DGL wants the heads last
            return (matrix @ dense.detach().movedim(1, -1).contiguous()).movedim(-1, 1).contiguous()
        if values.dim() == 1 and len(values):
            with _csr_quietly():
                parts = pattern.row_starts, pattern._sorted(pattern.col), pattern._sorted(values)
                return torch.sparse_csr_tensor(*parts, pattern.shape, check_invariants=False) @ dense.contiguous()
        return pattern.row_sum(values.unsqueeze(-1) * pattern.at_columns(dense))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (values, dense), pattern, needed = ctx.saved_tensors, ctx.pattern, ctx.needs_input_grad
        values_grad = pattern.sddmm(grad, dense) if needed[1] else None
        return None, values_grad, pattern.transposed.spmm(values, grad) if needed[2] else None


class _SampledProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: SparsePattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        if (ones := pattern._on_dgl(left.new_ones(len(pattern.row)))) is None:
            return (pattern.at_rows(left) * pattern.at_columns(right)).sum(-1)
        left, right = left.detach().movedim(1, -1), right.detach().movedim(1, -1).transpose(0, 1)
        return dgl_sparse().sddmm(ones, left, right).val  # type: ignore[union-attr]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        left, right = ctx.saved_tensors
        return None, ctx.pattern.spmm(grad, right), ctx.pattern.transposed.spmm(grad, left)


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: SparsePattern, values: Tensor) -> Tensor:
        if (matrix := pattern._on_dgl(values)) is not None:
            weights = matrix.softmax().val
        else:
            index = pattern.row.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
            peaks = values.new_zeros(pattern.shape[0], *values.shape[1:])
            weights = (
                values - pattern.at_rows(peaks.scatter_reduce_(0, index, values, "amax", include_self=False))
            ).exp()
            weights = weights / pattern.at_rows(pattern.row_sum(weights))
        weights = weights.masked_fill(values.isneginf(), 0)
        ctx.pattern = pattern
        ctx.save_for_backward(weights)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        (weights,), pattern = ctx.saved_tensors, ctx.pattern
        return None, weights * (grad - pattern.at_rows(pattern.row_sum(weights * grad)))


@contextmanager
def _csr_quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        yield


def as_csr(matrix: Tensor) -> Tensor:
    """Compress the rows of a dense or sparse matrix."""
    with _csr_quietly():
        return matrix.to_sparse_csr()


def csr_of(places: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """The matrix with these entries. ``places`` holds their rows, then their columns."""
    return as_csr(torch.sparse_coo_tensor(places, values, shape, check_invariants=True))
