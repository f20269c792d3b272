"""The norms that a layer may have."""

import copy
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn
from torch.distributed.nn.functional import all_reduce
from torch.nn import functional as F

from zoo.ops import batch_norm
from zoo.ops._triton.trial import failed_trial
from zoo.ops.fusion import Kernel, back_end, fusable, kernels_of


def _limit(norm: "BatchNorm", like: Tensor) -> str | None:
    if norm.bias is None or norm.running_mean is None or norm.running_var is None:
        return "a part is missing"
    if norm.weight.dtype != torch.float32:
        return f"no kernel for {norm.weight.dtype}"
    return failed_trial(batch_norm.trial, like, 5, len(norm.weight), like.dtype)


_KERNEL = Kernel(("cpu", "cuda"), limit=_limit)


class BatchNorm(nn.Module):
    r"""``torch.nn.BatchNorm1d`` for the rows of a batch of graphs.

    .. math:: h' = \gamma \odot (h - \mu) / \sqrt{\sigma^2 + \epsilon} + \beta

    A single row has no variance, so it is normalised by the running statistics, as in evaluation. With
    ``synchronize`` set, the statistics are taken over the rows of all processes, on the CPU too.

    Example:
        >>> BatchNorm(1)(torch.tensor([[1.0], [3.0], [99.0]]), real=torch.tensor([True, True, False]))[:2].detach()
        tensor([[-1.0000],
                [ 1.0000]])
    """

    capturable = True
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, dim: int, *, momentum: float = 0.1, eps: float = 1e-5) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        self.synchronize = False
        self.weight = nn.Parameter(torch.ones(dim))
        self.bias = nn.Parameter(torch.zeros(dim))
        self.register_buffer("running_mean", torch.zeros(dim))
        self.register_buffer("running_var", torch.ones(dim))

    @fusable
    def forward(self, feat: Tensor, real: Tensor | None = None) -> Tensor:
        """Normalise ``feat`` of shape ``(rows, dim)``. Only the rows marked ``real`` enter the statistics.

        The others come out as zeros: nothing else would keep them from overflowing after many layers.
        """
        if self.training and not self.synchronize and (real is not None or self._suits_kernel(feat)):
            ops = self._ops(feat)
            if real is not None or ops is not batch_norm:  # without padding, torch's own beats the reference
                return ops.batch_norm(feat, real, self.weight, self.bias, self._running())
        if self.training and self.synchronize:
            scale, shift = self.as_affine(batch_norm.moments(feat, real))
            feat = torch.addcmul(shift, feat, scale)
        else:
            from_batch = self.training and len(feat) > 1
            feat = F.batch_norm(
                feat, self.running_mean, self.running_var, self.weight, self.bias, from_batch, self.momentum, self.eps
            )
        return feat if real is None else feat * real.unsqueeze(1)

    def as_affine(self, row_moments: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scale and shift that normalise rows with these :func:`~zoo.ops.batch_norm.moments`."""
        if not self.training:
            return batch_norm.affine(self.running_mean, self.running_var, self.weight, self.bias, self.eps)
        row_moments = all_reduce(row_moments) if self.synchronize else row_moments
        return self._ops(self.weight).batch_affine(row_moments, self.weight, self.bias, self._running())

    def _suits_kernel(self, feat: Tensor) -> bool:
        """Without padding, torch's own is as good on a GPU, and for rows that are worth several threads."""
        plain = feat.shape[1:] == getattr(self.weight, "shape", 0) and feat.dtype == torch.float32
        return plain and feat.numel() <= 2**19 and back_end(feat) == "cpu"

    def _ops(self, like: Tensor) -> Any:
        return kernels_of("batch_norm", like) if _KERNEL.runs(self, like) else batch_norm

    def _running(self) -> batch_norm.Running:
        return batch_norm.Running(self.running_mean, self.running_var, self.momentum, self.eps)

    def extra_repr(self) -> str:
        return str(len(self.weight))


class LayerNorm(nn.LayerNorm):
    """``torch.nn.LayerNorm`` over the channels of each row."""

    capturable = True

    def __init__(self, dim: int, *, eps: float = 1e-5) -> None:
        super().__init__(dim, eps)

    def forward(self, feat: Tensor) -> Tensor:
        if not feat.is_cpu or feat.shape[1] >= 16 or len(feat) < 2048:
            return super().forward(feat)
        # torch's CPU kernel vectorises within a row, so on many rows of a few channels it is several times slower.
        columns = feat.T.contiguous()
        centred = columns - columns.mean(0)
        normal = centred * ((centred * centred).mean(0) + self.eps).rsqrt()
        return torch.addcmul(self.bias.unsqueeze(1), self.weight.unsqueeze(1), normal).T


class RMSNorm(nn.Module):
    r"""Divide each row by its root mean square (Zhang and Sennrich, arXiv:1910.07467).

    .. math:: h' = \gamma \odot h / \sqrt{\mathrm{mean}(h^2) + \epsilon}

    Example:
        >>> RMSNorm(2)(torch.tensor([[1.0, 7.0]])).detach()
        tensor([[0.2000, 1.4000]])
    """

    capturable = True

    def __init__(self, dim: int, *, eps: float = 1e-5) -> None:
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(dim)), eps

    def forward(self, feat: Tensor) -> Tensor:
        feat = feat.to(self.weight.dtype)
        return feat * (feat.square().mean(1, keepdim=True) + self.eps).rsqrt() * self.weight

    def extra_repr(self) -> str:
        return str(len(self.weight))


NORMS: dict[str, type[nn.Module]] = {"batch": BatchNorm, "layer": LayerNorm, "rms": RMSNorm}
Norm: TypeAlias = Literal["batch", "layer", "rms"] | nn.Module
"""A kind of norm, or a module of which each place gets a copy."""


def make_norm(norm: Norm, dim: int) -> nn.Module:
    if isinstance(norm, nn.Module):
        return copy.deepcopy(norm)
    if norm not in NORMS:
        raise ValueError(f"norm must be one of {', '.join(NORMS)}, or a module, got {norm!r}")
    return NORMS[norm](dim)


def normalize(norm: nn.Module, feat: Tensor, real: Tensor | None) -> Tensor:
    """Call a norm. Only statistics over the batch need to know which rows are ``real``."""
    return norm(feat, real) if real is not None and isinstance(norm, BatchNorm) else norm(feat)
