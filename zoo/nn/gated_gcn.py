"""The local half of a GraphGPS layer."""

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.batch_norm import BatchNorm
from zoo.nn.linear import Linear
from zoo.ops import gated_convolution as reference
from zoo.ops.checks import check_rows
from zoo.ops.cpu import gated_convolution as fused
from zoo.ops.linear import linear


class GatedGCN(nn.Module):
    r"""Residual gated graph convolution (Bresson and Laurent, arXiv:1711.07553), as GraphGPS has it.

    .. math::
        g_{ij} = R h_i + S h_j + E e_{ij}, \qquad e_{ij}' = e_{ij} + \mathrm{ReLU}(\mathrm{BN}(g_{ij})), \\
        h_i' = h_i + \mathrm{ReLU}\Big(\mathrm{BN}\Big(
            U h_i + \frac{\sum_{j \to i} \sigma(g_{ij}) \odot V h_j}{\sum_{j \to i} \sigma(g_{ij}) + 10^{-6}}
        \Big)\Big)

    Args:
        dim: Channels per node and per edge.
        dropout: On both updates, before the residuals.

    Example:
        >>> import dgl
        >>> [out.shape for out in GatedGCN(dim=4)(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 4), torch.randn(2, 4))]
        [torch.Size([3, 4]), torch.Size([2, 4])]
    """

    def __init__(self, dim: int, *, dropout: float = 0.0) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {dropout}")
        self.receiver, self.sender, self.edge, self.message, self.own = (Linear(dim, dim) for _ in range(5))
        self.node_norm, self.edge_norm = BatchNorm(dim), BatchNorm(dim)
        self.dropout = nn.Dropout(dropout)
        self.updates_edges = True

    def forward(self, g: Graph, node_feat: Tensor, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """Update ``(nodes, dim)`` and ``(edges, dim)``."""
        g, weight = as_batch(g), self.edge.weight
        check_rows("node_feat", node_feat, g.num_nodes, weight, g.device)
        check_rows("edge_feat", edge_feat, g.num_edges, weight, g.device)
        maps = self.receiver, self.sender, self.message
        bias = torch.cat([self.receiver.bias + self.edge.bias, self.sender.bias, self.message.bias])
        terms = linear(node_feat, torch.cat([part.weight for part in maps]), bias).unflatten(1, (3, -1))
        normalizer = self.edge_norm.as_affine if self.updates_edges else None
        problem = terms, edge_feat, weight, normalizer, self.dropout.p if self.training else 0.0
        if weight.is_cpu and weight.dtype == torch.float32 and not g.padding:
            edges = g.cached("edges_by_graph", lambda: fused.group_edges(g.src, g.dst, g.graph_ids, g.num_graphs))
            sums, edge_feat = fused.gated_convolution(edges, *problem)
        else:
            sums, edge_feat = reference.gated_convolution(g.src, g.dst, *problem, g.padding and g.padding.edges)
        messages, gates = sums.unbind(1)
        update = self.node_norm(self.own(node_feat) + messages / (gates + 1e-6), g.padding and g.padding.nodes)
        return node_feat + self.dropout(update.relu()), edge_feat

    def skip_edge_update(self) -> None:
        """Leave the edge features as they come, and freeze the norm that is then unused."""
        self.updates_edges = False
        self.edge_norm.requires_grad_(False)
