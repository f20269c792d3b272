"""Dropout and a linear map on features that are mostly zeros, at a cost that follows the others."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from torch.utils.weak import WeakIdKeyDictionary

from zoo.ops.cpu.sparse_linear import dropped_product
from zoo.ops.sparse import as_csr

MAX_DENSITY = 0.4
"""Denser features are faster as they are."""

_SEEN = WeakIdKeyDictionary()


def dropout_linear(feat: Tensor, weight: Tensor, dropout: float, normalize: bool = False) -> Tensor:
    """Return ``dropout(feat) @ weight``. ``feat`` may be dense or sparse; it is compressed once, where that pays.

    ``normalize`` first divides each row by its sum, where that is above 1.
    """
    compressed = _compress(feat, normalize)
    if compressed is None:
        feat = feat.to_dense().to(weight.dtype)
        return F.dropout(feat / feat.sum(1, keepdim=True).clamp(min=1) if normalize else feat, dropout) @ weight
    if feat.is_cpu and weight.dtype == torch.float32:
        return _Kernel.apply(compressed, weight, dropout)
    return reference(compressed.matrix, weight, dropout)


def reference(matrix: Tensor, weight: Tensor, dropout: float) -> Tensor:
    """The same for a CSR ``matrix``, as a weighted sum of the rows of ``weight``."""
    kept = F.dropout(matrix.values().to(weight.dtype), dropout)
    ids, starts = matrix.col_indices(), matrix.crow_indices()
    return F.embedding_bag(ids, weight, starts, mode="sum", per_sample_weights=kept, include_last_offset=True)


class _Compressed:
    def __init__(self, feat: Tensor, normalize: bool) -> None:
        self.matrix = _checked_copy(as_csr(feat))
        if normalize:
            rows, values = torch.repeat_interleave(self.matrix.crow_indices().diff()), self.matrix.values()
            values /= values.new_zeros(len(feat)).index_add_(0, rows, values).clamp(min=1)[rows]

    @cached_property
    def transposed(self) -> Tensor:
        return _checked_copy(as_csr(self.matrix.t()))


def _checked_copy(csr: Tensor) -> Tensor:
    """The kernel takes int32 indices, and trusts them."""
    values = csr.values().to(torch.promote_types(csr.dtype, torch.float32), copy=True)
    indices = csr.crow_indices().int(), csr.col_indices().int()
    return torch.sparse_csr_tensor(*indices, values, csr.shape, check_invariants=True)


def _compress(feat: Tensor, normalize: bool) -> _Compressed | None:
    if feat.requires_grad:
        return None
    state = None if feat.is_inference() else (feat._version, normalize)
    if state is None or _SEEN.get(feat, (None,))[0] != state:
        pays = feat.layout != torch.strided or (feat.is_cpu and feat.count_nonzero() < MAX_DENSITY * feat.numel())
        with torch.inference_mode(False):
            _SEEN[feat] = state, _Compressed(feat, normalize) if pays else None
    return _SEEN[feat][1]


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, feat: _Compressed, weight: Tensor, dropout: float) -> Tensor:
        ctx.feat, ctx.dropout, ctx.seed = feat, dropout, int(torch.randint(2**32, ())) if dropout else 0
        return dropped_product(feat.matrix, weight.detach(), dropout, ctx.seed, transposed=False)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
        return None, dropped_product(ctx.feat.transposed, grad.detach(), ctx.dropout, ctx.seed, transposed=True), None
