"""GrokFormer's filter."""

import torch
from torch import Tensor, nn

from zoo.nn.spectral_filter import Route, SpectralFilter


class FourierKANFilter(SpectralFilter):
    r"""The Graph Fourier KAN filter of GrokFormer (arXiv:2411.17296), with no need for an eigendecomposition.

    .. math:: h(\lambda) = \sum_{k=1}^K \alpha_k \Big( c_k + \sum_{m=0}^M a_{km} \cos m\lambda^k
        + \sum_{m=1}^M b_{km} \sin m\lambda^k \Big)

    One response serves all channels. The bias :math:`c_k` is the official program's; it repeats :math:`a_{k0}`.
    :class:`SpectralFilter` says how the graph is read.

    Args:
        orders: :math:`K`. The cost of the Chebyshev route about doubles with each order.
        frequencies: :math:`M`.
        route: See :class:`SpectralFilter`.

    Example:
        >>> import dgl
        >>> spectral = FourierKANFilter(orders=1, frequencies=1).requires_grad_(False)
        >>> spectral.cos[:], spectral.sin[:], spectral.alpha[:] = 0, 1, 1
        >>> spectral.response(torch.tensor([0.0, 1.0, 2.0]))  # sin(lambda)
        tensor([0.0000, 0.8415, 0.9093])
        >>> spectral(dgl.graph(([0], [1])), torch.tensor([[1.0], [-1.0]]))  # the eigenvector of eigenvalue 2
        tensor([[ 0.9093],
                [-0.9093]])
    """

    def __init__(self, orders: int = 2, frequencies: int = 8, *, route: Route = "auto") -> None:
        super().__init__(route, orders=orders, frequencies=frequencies)
        self.cos = nn.Parameter(0.01 * torch.randn(orders, frequencies + 1))
        self.sin = nn.Parameter(0.01 * torch.randn(orders, frequencies))
        self.bias = nn.Parameter(torch.zeros(orders))
        self.alpha = nn.Parameter(0.01 * torch.randn(orders))

    def basis(self, eigenvalues: Tensor) -> Tensor:
        orders, frequencies = (torch.arange(1, size + 1, device=eigenvalues.device) for size in self.sin.shape)
        phase = (eigenvalues**orders).unsqueeze(-1) * frequencies
        return torch.cat([torch.ones_like(phase[..., :1]), phase.cos(), phase.sin()], -1).flatten(-2)

    def weights(self) -> Tensor:
        per_order = torch.cat([self.cos[:, :1] + self.bias.unsqueeze(1), self.cos[:, 1:], self.sin], 1)
        return (self.alpha.unsqueeze(1) * per_order).flatten()
