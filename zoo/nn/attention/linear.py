"""GrokFormer's attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.graph.blocks import from_blocks, to_blocks
from zoo.nn.linear import reshaped
from zoo.ops.checks import check_rows
from zoo.ops.fusion import Kernel, fusable


class LinearAttention(nn.Module):
    r"""Attention among all nodes of each graph, at a cost linear in their number (GrokFormer, arXiv:2411.17296).

    .. math:: X' = \mathrm{Lin}\big(Q \, \mathrm{drop}(K^T V / n)\big)

    Args:
        dim: Channels per node.
        heads: As in the official program, :math:`Q`, :math:`K` and :math:`V` have ``heads * dim`` channels and are
            not split.
        dropout: The rate on :math:`K^T V`.
        average: Divide by the graph's node count :math:`n`. The official program does not.
        fused: False runs :meth:`forward` as it is written.

    Example:
        >>> import dgl
        >>> attention, pair, feat = LinearAttention(dim=4), dgl.graph(([0], [1])), torch.randn(4, 4)
        >>> torch.allclose(attention(dgl.batch([pair, pair]), feat)[:2], attention(pair, feat[:2]), atol=1e-5)
        True
    """

    capturable = "unpadded"
    _kernel = Kernel(
        repeats=dict.fromkeys(("query", "key", "value", "out"), nn.Linear.forward),
        limit=lambda attention, _: reshaped(attention, "query key value out", None),
    )

    def __init__(
        self, dim: int, *, heads: int = 1, dropout: float = 0.0, average: bool = True, fused: bool = True
    ) -> None:
        super().__init__()
        if dim < 1 or heads < 1:
            raise ValueError(f"dim and heads must be at least 1, got {dim} and {heads}")
        self.query, self.key, self.value = (nn.Linear(dim, heads * dim) for _ in range(3))
        self.out = nn.Linear(heads * dim, dim)
        self.dim, self.dropout, self.average, self.fused = dim, nn.Dropout(dropout), average, fused

    @fusable
    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(nodes, dim)``."""
        g = as_batch(g)
        check_rows("feat", feat, (g.num_nodes, self.dim), self, g.device)
        count = g.sizes.clamp(min=1).view(-1, 1, 1) if self.average else 1
        if g.num_nodes and self._kernel.runs(self, feat):
            return self._through_gram(g, feat, count)
        query, key, value = (to_blocks(g, part(feat)) for part in (self.query, self.key, self.value))
        return self.out(from_blocks(g, query @ self.dropout(key.mT @ value / count)))

    def _through_gram(self, g: GraphBatch, feat: Tensor, count: Tensor | int) -> Tensor:
        """Q, K and V are affine in X, so they need not be formed: each graph's X^T X gives one small map of X."""
        # Channels first, to vectorise over the nodes however few the channels. A row of ones carries the biases.
        x = to_blocks(g, F.pad(feat.T, (0, 0, 0, 1), value=1.0).T).mT
        query, key, value = (torch.cat([f.weight, f.bias.unsqueeze(1)], 1) for f in (self.query, self.key, self.value))
        summary = self.dropout(key @ (x @ x.mT / count) @ value.T)
        return from_blocks(g, (self.out.weight @ summary.mT @ query @ x).mT) + self.out.bias
