"""GRIT's degree scaler."""

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch


class DegreeScaler(nn.Module):
    r"""Restore the degree signal that softmax attention averages away (GRIT, arXiv:2305.17589).

    .. math:: m_i' = m_i \odot (\theta_1 + \theta_2 \ln(1 + d_i))

    :math:`d_i` is the out-degree in the input graph, which the pair transforms store as ``ndata["log_degree"]``.
    On a graph that has not been through one, it is the graph's own.

    Example:
        >>> import dgl
        >>> scaler = DegreeScaler(dim=1).requires_grad_(False)
        >>> _ = scaler.theta.fill_(1)
        >>> scaler(dgl.graph(([1, 2, 2], [0, 0, 1])), torch.ones(3, 1)).flatten()
        tensor([1.0000, 1.6931, 2.0986])
    """

    capturable = True

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.randn(2, dim) / (dim + 1) ** 0.5)

    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(nodes, dim)``."""
        constant, slope = self.theta
        return feat * torch.addcmul(constant, slope, log_degree(as_batch(g)).to(slope.dtype).unsqueeze(1))


def log_degree(g: GraphBatch) -> Tensor:
    known = g.ndata.get("log_degree")
    return g.src.bincount(minlength=g.num_nodes).double().log1p() if known is None else known
