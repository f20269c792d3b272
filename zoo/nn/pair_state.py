"""Pair features that have not been written out yet."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only


@dataclass(frozen=True, eq=False)
class PairState:
    """Pair features as an affine map of stored ``values``.

    The pair encoder and the pair norm both end in an affine map, so the next layer folds that into its own weights,
    and the pairs are never read or written just for it. Any other use treats a state as the tensor that it stands for.

    Example:
        >>> import torch
        >>> state = PairState(torch.tensor([[1.0, 2.0]]), torch.tensor([10.0, 1.0]), torch.tensor([0.5, 0.0]))
        >>> state.dense(), 2 * state
        (tensor([[10.5000,  2.0000]]), tensor([[21.,  4.]]))
    """

    values: Tensor
    """``(P, m)``."""
    weight: Tensor | None = None
    """``(dim, m)``, or ``(dim,)`` to scale each channel. None leaves the values as they are."""
    bias: Tensor | None = None
    """``(dim,)``, given with ``weight``."""

    @classmethod
    def of(cls, pair_feat: Tensor | PairState) -> PairState:
        return pair_feat if isinstance(pair_feat, PairState) else cls(pair_feat)

    def dense(self) -> Tensor:
        """The features themselves, ``(P, dim)``."""
        if self.weight is None:
            return self.values
        if self.weight.dim() == 1:
            return self.values * self.weight + self.bias
        return F.linear(self.values, self.weight, self.bias)

    @property
    def is_projected(self) -> bool:
        return self.weight is not None and self.weight.dim() == 2

    def fold(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Turn a linear map of projected features into the same map of ``values``."""
        return weight @ self.weight, bias + weight @ self.bias

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape if self.weight is None else (len(self.values), len(self.weight))

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(cls, cls.dense, (args, kwargs or {}))
        return function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(f"a PairState has no {name!r}")
        return _attribute(self, name)


def _attribute(state: PairState, name: str) -> Any:
    edits = re.fullmatch("[a-z].*_|__setitem__|data|register_hook|retain_grad", name)
    if edits and state.weight is not None:  # it would be lost with the tensor that is written out for it
        raise AttributeError(f"{name} needs a tensor, and this PairState is not written out. Call dense() first")
    return getattr(state.dense(), name)


_OPERATORS = "add radd sub rsub mul rmul truediv rtruediv matmul pow neg abs eq ne lt le gt ge getitem setitem len"
for _name in _OPERATORS.split():
    setattr(PairState, f"__{_name}__", lambda self, *args, name=_name: _attribute(self, f"__{name}__")(*args))


def dense(pair_feat: Any) -> Any:
    """Write out a :class:`PairState`, and leave anything else as it is."""
    return pair_feat.dense() if isinstance(pair_feat, PairState) else pair_feat
