"""The local half of a GraphGPS layer."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.graph.pairs import incoming
from zoo.nn.convolutions.input_edges import on_input_edges
from zoo.nn.dropout import Dropout
from zoo.nn.linear import Linear, reshaped
from zoo.nn.norms import BatchNorm, normalize
from zoo.ops.checks import check_rows
from zoo.ops.fusion import Kernel, kernels_of, unobserved
from zoo.ops.linear import linear

_LINEARS = "receiver sender message edge"


def _limit(block: Any, like: Tensor) -> str | None:
    return reshaped(block, _LINEARS, (block.dim, block.dim))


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
        fused: False runs :meth:`forward` as it is written, with no kernel.

    Example:
        >>> import dgl
        >>> [out.shape for out in GatedGCN(dim=4)(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 4), torch.randn(2, 4))]
        [torch.Size([3, 4]), torch.Size([2, 4])]
    """

    reads_input_edges = capturable = True
    _kernel = Kernel(
        ("cpu",),
        dict.fromkeys(_LINEARS.split(), Linear.forward)
        | {"edge_norm": BatchNorm.forward, "edge_dropout": Dropout.forward},
        _limit,
    )

    def __init__(self, dim: int, *, dropout: float = 0.0, fused: bool = True) -> None:
        super().__init__()
        self.dim, self.fused = dim, fused
        self.receiver, self.sender, self.edge, self.message, self.own = (Linear(dim, dim) for _ in range(5))
        self.node_norm, self.edge_norm = BatchNorm(dim), BatchNorm(dim)
        self.edge_dropout, self.dropout = Dropout(dropout, self._kernel.devices), nn.Dropout(dropout)

    @on_input_edges
    def forward(
        self, g: GraphBatch, node_feat: Tensor, edge_feat: Tensor, *, update_edges: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Update ``(nodes, dim)`` and ``(edges, dim)``."""
        check_rows("node_feat", node_feat, (g.num_nodes, self.dim), self, g.device)
        check_rows("edge_feat", edge_feat, (g.num_edges, self.dim), self, g.device)
        if g.padding is None and self._kernel.runs(self, node_feat):
            messages, total, edge_feat = self._fused(g, node_feat, edge_feat, update_edges)
        else:
            edges, h = incoming(g), node_feat
            logits = edges.at_rows(self.receiver(h)) + edges.at_columns(self.sender(h)) + self.edge(edge_feat)
            gates = logits.to(self.own.weight.dtype).sigmoid()  # the sums must not be in autocast's type
            messages, total = edges.row_sum(gates * edges.at_columns(self.message(h))), edges.row_sum(gates)
            if update_edges:
                edge_feat = edge_feat + self.edge_dropout(normalize(self.edge_norm, logits, g.real_edges).relu())
        update = normalize(self.node_norm, self.own(node_feat) + messages / (total + 1e-6), g.real_nodes)
        return node_feat + self.dropout(update.relu()), edge_feat

    def edge_only_parts(self) -> list[nn.Module]:
        """The parts that ``update_edges=False`` would spare, unless someone could tell."""
        return unobserved(self, _FORWARD, [self.edge_norm, self.edge_dropout])

    def _fused(self, g: GraphBatch, node_feat: Tensor, edge_feat: Tensor, update_edges: bool) -> tuple[Tensor, ...]:
        weight = torch.cat([part.weight for part in (self.receiver, self.sender, self.message)])
        bias = torch.cat([self.receiver.bias + self.edge.bias, self.sender.bias, self.message.bias])
        terms, op = linear(node_feat, weight, bias).unflatten(1, (3, -1)), kernels_of("gated_convolution", bias)
        edges = g.cached("edges_by_graph", lambda: op.group_edges(g.src, g.dst, g.graph_ids, g.num_graphs))
        update = (self.edge_norm.as_affine, self.edge_dropout.draw(terms)) if update_edges else (None, None)
        sums, edge_feat = op.gated_convolution(edges, terms, edge_feat, self.edge.weight, *update)
        return *sums.to(weight.dtype).unbind(1), edge_feat.to(weight.dtype)


_FORWARD = GatedGCN.forward
