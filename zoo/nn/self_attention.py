"""Ordinary attention among all the nodes of each graph."""

import math

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.linear import Linear
from zoo.ops.checks import check_rows
from zoo.ops.graph_attention import graph_attention


class SelfAttention(nn.Module):
    r"""Multi-head attention within each graph of a batch. It sees no edges.

    .. math:: h_i' = O \sum_j \mathrm{softmax}_j(q_i \cdot k_j / \sqrt{c}) \, v_j

    The weights are shaped and initialised as in ``torch.nn.MultiheadAttention``.

    Args:
        dim: Channels per node.
        heads: Each has ``c = dim / heads`` channels.
        dropout: On the attention weights.

    Example:
        >>> import dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> SelfAttention(dim=8, heads=2)(g, torch.ones(5, 8)).shape
        torch.Size([5, 8])
    """

    def __init__(self, dim: int, heads: int, *, dropout: float = 0.0) -> None:
        super().__init__()
        if heads < 1 or dim % heads:
            raise ValueError(f"heads must divide dim, got dim={dim} and heads={heads}")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {dropout}")
        self.heads, self.dropout = heads, dropout
        self.qkv, self.out = Linear(dim, 3 * dim), Linear(dim, dim)
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.out.bias)

    def forward(self, g: Graph, node_feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(nodes, dim)``."""
        g = as_batch(g)
        check_rows("node_feat", node_feat, g.num_nodes, self.qkv.weight, g.device)
        dropout = self.dropout if self.training else 0.0
        return self.out(graph_attention(self._project(node_feat), g.sizes, g.max_nodes, dropout))

    def attention_maps(self, g: Graph, node_feat: Tensor) -> list[Tensor]:
        """Return ``(heads, receivers, senders)`` for each graph, without dropout."""
        graphs = (qkv.permute(1, 2, 0, 3) for qkv in self._project(node_feat).split(as_batch(g).sizes.tolist()))
        return [torch.softmax(query @ key.mT / math.sqrt(key.shape[2]), dim=2) for query, key, _ in graphs]

    def _project(self, node_feat: Tensor) -> Tensor:
        return self.qkv(node_feat).unflatten(1, (3, self.heads, -1))

    def extra_repr(self) -> str:
        return f"heads={self.heads}, dropout={self.dropout}"
