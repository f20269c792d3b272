"""Batch normalisation that copes with one row, padded rows and several processes."""

import torch
from torch import Tensor, nn
from torch.distributed.nn.functional import all_reduce
from torch.nn import functional as F

from zoo.ops import norm_reference
from zoo.ops.cuda import norm as cuda_norm
from zoo.ops.moments import moments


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

    def forward(self, feat: Tensor, real: Tensor | None = None) -> Tensor:
        """Normalise ``feat`` of shape ``(rows, dim)``. Only the rows marked ``real`` enter the statistics.

        The others come out as zeros: nothing else would keep them from overflowing after many layers.
        """
        if self.training and (real is not None or self.synchronize):
            scale, shift = self.as_affine(moments(feat, real))
            feat = torch.addcmul(shift, feat, scale)
        else:
            from_batch = self.training and len(feat) > 1
            feat = F.batch_norm(
                feat, self.running_mean, self.running_var, self.weight, self.bias, from_batch, self.momentum, self.eps
            )
        return feat if real is None else feat * real.unsqueeze(1)

    def as_affine(self, row_moments: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scale and shift that normalise rows with these :func:`~zoo.ops.moments.moments`."""
        if not self.training:
            return norm_reference.affine(self.running_mean, self.running_var, self.weight, self.bias, self.eps)
        backend = cuda_norm if self.weight.is_cuda and cuda_norm.supports(self.weight) else norm_reference
        running = norm_reference.Running(self.running_mean, self.running_var, self.momentum, self.eps)
        row_moments = all_reduce(row_moments) if self.synchronize else row_moments
        return backend.batch_affine(row_moments, self.weight, self.bias, running)

    def extra_repr(self) -> str:
        return str(len(self.weight))
