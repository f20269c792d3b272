"""The filters that GrokFormer's paper names as special cases of its own. Each has one weight for each function."""

import math

import torch
from torch import Tensor, nn

from zoo.nn.spectral_filter import Route, SpectralFilter


class LinearFilter(SpectralFilter):
    """A filter whose parameters are the weights of its basis functions. Like GrokFormer's, it starts near zero."""

    def __init__(self, route: Route, **sizes: int) -> None:
        super().__init__(route, **sizes)
        self.coefficients = nn.Parameter(0.01 * torch.randn(len(self.basis(torch.zeros(1).double()))))

    def weights(self) -> Tensor:
        return self.coefficients


class PolynomialFilter(LinearFilter):
    def __init__(self, degree: int = 10, *, route: Route = "auto") -> None:
        super().__init__(route, degree=degree)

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


class ChebyshevFilter(PolynomialFilter):
    r"""The filter of ChebNet (arXiv:1606.09375).

    .. math:: h(\lambda) = \sum_{k=0}^K w_k T_k(\lambda - 1)

    Example:
        >>> ChebyshevFilter(degree=2).basis(torch.tensor([0.5]))
        tensor([ 1.0000, -0.5000, -0.5000])
    """

    def basis(self, eigenvalues: Tensor) -> Tensor:
        return torch.cos(self.powers(eigenvalues) * (eigenvalues - 1).clamp(-1, 1).acos())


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


class SpecformerFilter(LinearFilter):
    r"""Specformer's eigenvalue encoding (arXiv:2303.01028) as a filter, in the form that GrokFormer's paper gives.

    .. math:: h(\lambda) = w_0 \lambda + \sum_{m=1}^M (a_m \sin m\lambda + b_m \cos m\lambda)

    Example:
        >>> SpecformerFilter(frequencies=1).basis(torch.tensor([1.0]))
        tensor([1.0000, 0.8415, 0.5403])
    """

    def __init__(self, frequencies: int = 8, *, route: Route = "auto") -> None:
        super().__init__(route, frequencies=frequencies)

    def basis(self, eigenvalues: Tensor) -> Tensor:
        phase = eigenvalues * torch.arange(1, self.sizes["frequencies"] + 1, device=eigenvalues.device)
        return torch.cat([eigenvalues, phase.sin(), phase.cos()], -1)
