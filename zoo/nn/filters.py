"""GrokFormer's filter, and the filters that its paper names as special cases of it."""

import math

import torch
from torch import Tensor, nn

from zoo.nn.spectral_filter import Route, SpectralFilter


class FourierKANFilter(SpectralFilter):
    r"""The Graph Fourier KAN filter of GrokFormer (arXiv:2411.17296), with no need for an eigendecomposition.

    .. math:: h(\lambda) = \sum_{k=1}^K \alpha_k \Big( c_k + \sum_{m=0}^M a_{km} \cos m\lambda^k
        + \sum_{m=1}^M b_{km} \sin m\lambda^k \Big)

    One response serves all channels. The bias :math:`c_k` is the official program's; it repeats :math:`a_{k0}`.
    :class:`SpectralFilter` says how the graph is read, and describes the other arguments.

    Args:
        orders: :math:`K`. The cost of the Chebyshev route about doubles with each order.
        frequencies: :math:`M`.
        low_pass: Start near :math:`h(\lambda) = 1 - \lambda`, the mean of the neighbours, in place of near zero.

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

    def __init__(
        self,
        orders: int = 2,
        frequencies: int = 8,
        *,
        low_pass: bool = False,
        route: Route = "auto",
        eweight_name: str | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__(route, eweight_name=eweight_name, fused=fused, orders=orders, frequencies=frequencies)
        self.cos = nn.Parameter(0.01 * torch.randn(orders, frequencies + 1))
        self.sin = nn.Parameter(0.01 * torch.randn(orders, frequencies))
        self.bias = nn.Parameter(torch.zeros(orders))
        self.alpha = nn.Parameter(0.01 * torch.randn(orders))
        if low_pass:  # sin(1 - lambda) / sin(1)
            self.alpha.data[0], self.cos.data[0, 1], self.sin.data[0, 0] = 1, 1, -1 / math.tan(1)

    def basis(self, eigenvalues: Tensor) -> Tensor:
        orders, frequencies = (torch.arange(1, size + 1, device=eigenvalues.device) for size in self.sin.shape)
        phase = (eigenvalues**orders).unsqueeze(-1) * frequencies
        return torch.cat([torch.ones_like(phase[..., :1]), phase.cos(), phase.sin()], -1).flatten(-2)

    fixed_basis, capturable = (basis,), SpectralFilter._on_one_graph

    def weights(self) -> Tensor:
        per_order = torch.cat([self.cos[:, :1] + self.bias.unsqueeze(1), self.cos[:, 1:], self.sin], 1)
        return (self.alpha.unsqueeze(1) * per_order).flatten()


class LinearFilter(SpectralFilter):
    """A filter whose parameters are the weights of its basis functions. Like GrokFormer's, it starts near zero."""

    def __init__(self, route: Route, eweight_name: str | None, fused: bool, **sizes: int) -> None:
        super().__init__(route, eweight_name=eweight_name, fused=fused, **sizes)
        self.coefficients = nn.Parameter(0.01 * torch.randn(len(self.basis(torch.zeros(1).double()))))

    def weights(self) -> Tensor:
        return self.coefficients


class PolynomialFilter(LinearFilter):
    def __init__(
        self, degree: int = 10, *, route: Route = "auto", eweight_name: str | None = None, fused: bool = True
    ) -> None:
        super().__init__(route, eweight_name, fused, degree=degree)

    def powers(self, eigenvalues: Tensor) -> Tensor:
        return torch.arange(self.sizes["degree"] + 1, device=eigenvalues.device)


class MonomialFilter(PolynomialFilter):
    r"""The filter of GPR-GNN (arXiv:2006.07988): a learned weight for each number of hops.

    .. math:: h(\lambda) = \sum_{k=0}^K w_k (1 - \lambda)^k

    Example:
        >>> MonomialFilter(degree=2).basis(torch.tensor([0.5]))
        tensor([1.0000, 0.5000, 0.2500])
    """

    def basis(self, eigenvalues: Tensor) -> Tensor:
        return (1 - eigenvalues) ** self.powers(eigenvalues)

    fixed_basis, capturable = (basis, PolynomialFilter.powers), SpectralFilter._on_one_graph


class ChebyshevFilter(PolynomialFilter):
    r"""The filter of ChebNet (arXiv:1606.09375).

    .. math:: h(\lambda) = \sum_{k=0}^K w_k T_k(\lambda - 1)

    Example:
        >>> ChebyshevFilter(degree=2).basis(torch.tensor([0.5]))
        tensor([ 1.0000, -0.5000, -0.5000])
    """

    def basis(self, eigenvalues: Tensor) -> Tensor:
        return torch.cos(self.powers(eigenvalues) * (eigenvalues - 1).clamp(-1, 1).acos())

    fixed_basis, capturable = (basis, PolynomialFilter.powers), SpectralFilter._on_one_graph


class BernsteinFilter(PolynomialFilter):
    r"""The filter of BernNet (arXiv:2106.10994), without its constraint that the weights be positive.

    .. math:: h(\lambda) = \sum_{k=0}^K w_k \binom{K}{k} (\lambda / 2)^k (1 - \lambda / 2)^{K - k}

    Example:
        >>> BernsteinFilter(degree=2).basis(torch.tensor([1.0]))
        tensor([0.2500, 0.5000, 0.2500])
    """

    def basis(self, eigenvalues: Tensor) -> Tensor:
        degree, k = self.sizes["degree"], self.powers(eigenvalues)
        counts = eigenvalues.new_tensor([float(math.comb(degree, i)) for i in range(degree + 1)])
        return counts * (eigenvalues / 2) ** k * (1 - eigenvalues / 2) ** (degree - k)

    fixed_basis, capturable = (basis, PolynomialFilter.powers), SpectralFilter._on_one_graph


class SpecformerFilter(LinearFilter):
    r"""Specformer's eigenvalue encoding (arXiv:2303.01028) as a filter, in the form that GrokFormer's paper gives.

    .. math:: h(\lambda) = w_0 \lambda + \sum_{m=1}^M (a_m \sin m\lambda + b_m \cos m\lambda)

    Example:
        >>> SpecformerFilter(frequencies=1).basis(torch.tensor([1.0]))
        tensor([1.0000, 0.8415, 0.5403])
    """

    def __init__(
        self, frequencies: int = 8, *, route: Route = "auto", eweight_name: str | None = None, fused: bool = True
    ) -> None:
        super().__init__(route, eweight_name, fused, frequencies=frequencies)

    def basis(self, eigenvalues: Tensor) -> Tensor:
        phase = eigenvalues * torch.arange(1, self.sizes["frequencies"] + 1, device=eigenvalues.device)
        return torch.cat([eigenvalues, phase.sin(), phase.cos()], -1)

    fixed_basis, capturable = (basis,), SpectralFilter._on_one_graph
