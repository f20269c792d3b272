"""Batch normalisation that copes with one row, padded rows and several processes."""

import torch
from torch import Tensor, nn
from torch.distributed.nn.functional import all_reduce
from torch.nn import functional as F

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
        """Normalise ``feat`` of shape ``(rows, dim)``. Only the rows marked ``real`` enter the statistics."""
        if self.training and (real is not None or self.synchronize):
            scale, shift = self.as_affine(moments(feat, real))
            return torch.addcmul(shift, feat, scale)
        from_batch = self.training and len(feat) > 1
        return F.batch_norm(
            feat, self.running_mean, self.running_var, self.weight, self.bias, from_batch, self.momentum, self.eps
        )

    def as_affine(self, row_moments: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scale and shift that normalise rows with these :func:`~zoo.ops.moments.moments`."""
        mean, var = self._batch_statistics(row_moments) if self.training else (self.running_mean, self.running_var)
        scale = self.weight * (var + self.eps).rsqrt()
        return scale, self.bias - mean * scale

    def _batch_statistics(self, row_moments: Tensor) -> tuple[Tensor, Tensor]:
        count, total, squares = all_reduce(row_moments) if self.synchronize else row_moments
        enough, count = count > 1, count.detach().clamp(min=2)
        mean = total / count
        var = (squares / count - mean * mean).clamp(min=0)
        mean = torch.where(enough, mean.to(self.weight.dtype), self.running_mean)
        var = torch.where(enough, var.to(self.weight.dtype), self.running_var)
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(var * torch.where(enough, count / (count - 1), 1).to(var.dtype), self.momentum)
        return mean, var

    def extra_repr(self) -> str:
        return str(len(self.weight))
