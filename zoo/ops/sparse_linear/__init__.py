"""Dropout and a linear map on features that are mostly zeros, at a cost that follows the others.

It repeats ``SparseFeatureEncoder.forward``, and has a kernel on the CPU.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from zoo.ops.dropout import draw_mask
from zoo.ops.fusion import first_order, kernels_of
from zoo.ops.linear import Linear
from zoo.ops.sparse import as_csr

MAX_DENSITY = 0.4
"""Denser features are faster in the dense kernel."""

_SEEN = WeakIdKeyDictionary()


def dropout_linear(feat: Tensor, weight: Tensor, dropout: float, normalize: bool) -> Tensor:
    """Return ``dropout(feat) @ weight``. ``normalize`` first divides each row by its sum, where that is above 1."""
    known = _SEEN.get(feat, False)
    if known is False or (known and not known.holds(feat, normalize)):
        pays = feat.layout != torch.strided or feat.count_nonzero() < MAX_DENSITY * feat.numel()
        with torch.inference_mode(False):
            _SEEN[feat] = known = _Compressed(feat, normalize) if pays else None
    if known:
        return _Kernel.apply(known, weight, dropout)
    out = Linear.apply(feat := feat.float(), weight.T, None, False, draw_mask(dropout, True, feat.device))
    return out / feat.sum(1, keepdim=True).clamp(min=1) if normalize else out


class _Compressed:
    def __init__(self, feat: Tensor, normalize: bool) -> None:
        csr = as_csr(feat)
        self.normalize, self.matrix = normalize, _checked_copy(csr)
        rows, values = torch.repeat_interleave(csr.crow_indices().diff().long()), self.matrix.values()
        self.places = rows * feat.shape[1] + csr.col_indices() if feat.layout == torch.strided else None
        self.content = [part.clone() for part in self._read(feat)]
        if normalize:
            values /= values.new_zeros(len(feat)).index_add_(0, rows, values).clamp(min=1)[rows]

    def holds(self, feat: Tensor, normalize: bool) -> bool:
        """Compare the content: a tensor's version misses an edit through its NumPy array."""
        content = zip(self._read(feat), self.content, strict=True)
        return self.normalize == normalize and all(np.array_equal(*parts) for parts in content)

    def _read(self, feat: Tensor) -> list[Tensor]:
        if self.places is not None:
            feat = feat.float().contiguous()
            count = kernels_of("sparse_linear", feat).count_entries(feat)
            return [torch.tensor(count), feat.view(-1).index_select(0, self.places)]
        csr = as_csr(feat)
        return [csr.crow_indices(), csr.col_indices(), csr.values().float()]

    @cached_property
    def transposed(self) -> Tensor:
        return _checked_copy(as_csr(self.matrix.t()))


def _checked_copy(csr: Tensor) -> Tensor:
    """The kernel takes int32 indices, and trusts them."""
    starts, columns = (ids.to(torch.int32, copy=True) for ids in (csr.crow_indices(), csr.col_indices()))
    values = csr.values().to(torch.float32, copy=True)
    return torch.sparse_csr_tensor(starts, columns, values, csr.shape, check_invariants=True)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, feat: _Compressed, weight: Tensor, dropout: float) -> Tensor:
        ctx.feat, ctx.dropout, ctx.seed = feat, dropout, int(torch.randint(2**32, ())) if dropout else 0
        ctx.product = kernels_of("sparse_linear", weight).dropped_product
        return ctx.product(feat.matrix, weight.detach(), dropout, ctx.seed, transposed=False)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
        return None, ctx.product(ctx.feat.transposed, grad.detach(), ctx.dropout, ctx.seed, transposed=True), None
