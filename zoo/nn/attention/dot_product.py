"""Ordinary attention among all the nodes of each graph."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.graph.pairs import complete, dense_graphs, has_pairs, incoming, pair_kernels_run, to_pairs
from zoo.nn.attention.scores import SOFTMAX_PARTS, SoftmaxAttention
from zoo.nn.linear import Linear
from zoo.ops.checks import check_rows
from zoo.ops.dropout import draw_mask
from zoo.ops.fusion import Kernel, fusable
from zoo.ops.graph_attention import graph_attention


def _limit(attention: Any, like: Tensor, pairs: GraphBatch | None = None) -> str | None:
    if attention.enhancer is None:
        return None
    if not like.is_cpu:
        return f"no kernel for an enhancer on {like.device.type}"
    return None if pairs is None or pairs.cached("distinct", lambda: _distinct(pairs)) else "a pair is repeated"


def _distinct(g: GraphBatch) -> bool:
    within = g.graph_ids[g.src].equal(g.graph_ids[g.dst])
    keys = g.dst * g.num_nodes + g.src
    return within and (bool((keys.diff() > 0).all()) or len(keys.unique()) == len(keys))


class SelfAttention(SoftmaxAttention):
    r"""Multi-head attention within each graph of a batch. Without an enhancer it sees no edges.

    .. math:: h_i' = O \sum_j \mathrm{softmax}_j(\mathrm{enhancer}(q_i \cdot k_j / \sqrt{c})) \, v_j

    The weights are shaped and initialised as in ``torch.nn.MultiheadAttention``.

    Args:
        dim: Channels per node.
        heads: Each has ``c = dim / heads`` channels.
        dropout: On the attention weights.
        enhancer: As in :class:`GRITAttention`. It gets the pairs that the transforms have kept, or else all pairs with
            the edge data carried over.
        fused: False runs :meth:`forward` as it is written, with no kernel.

    Example:
        >>> import dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> SelfAttention(dim=8, heads=2)(g, torch.ones(5, 8)).shape
        torch.Size([5, 8])
    """

    _kernel = Kernel(("cpu", "cuda"), SOFTMAX_PARTS, _limit)

    def __init__(
        self, dim: int, heads: int, *, dropout: float = 0.0, enhancer: nn.Module | None = None, fused: bool = True
    ) -> None:
        super().__init__(dim, heads, dropout, enhancer, fused)
        self.qkv, self.out = Linear(dim, 3 * dim), Linear(dim, dim)
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.out.bias)

    @fusable
    def forward(self, g: Graph, node_feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(nodes, dim)``."""
        g = as_batch(g)
        check_rows("node_feat", node_feat, (g.num_nodes, self.dim), self, g.device)
        g = g if self.enhancer is None else self._pairs(g)
        qkv = self.qkv(node_feat).view(g.num_nodes, 3, self.heads, self.dim // self.heads)
        if self._kernel.runs(self, qkv, g):
            only = None if self.enhancer is None else (incoming(g), self.modulation(g, qkv))
            return self.out(graph_attention(qkv, g.sizes, g.max_nodes, self.dropout * self.training, only))
        g = complete(g) if self.enhancer is None else g
        pairs, (query, key, value) = incoming(g), qkv.unbind(1)

        weights = self.softmax(g, self.enhance(g, pairs.sddmm(query, key) / query.shape[2] ** 0.5))
        if mask := draw_mask(self.dropout, self.training, g.device):
            senders = g.src.unsqueeze(1) * self.heads + torch.arange(self.heads, device=g.device)
            weights = mask.apply(weights, rows=senders, columns=g.dst.unsqueeze(1))
        return self.out(pairs.spmm(weights, value).flatten(1))

    @property
    def capturable(self) -> bool:
        return self.enhancer is None and self.fused

    def _pairs(self, g: GraphBatch) -> GraphBatch:
        if g.pairs or has_pairs(g):
            return g.pairs or g
        return to_pairs(g, dense_graphs(g, pair_kernels_run(self, g)), {})
