"""From scores to weights: what the attentions with a softmax share."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.graph.pairs import incoming
from zoo.nn.enhancers import Enhancer
from zoo.ops.dropout import check_rate
from zoo.ops.modulation import Modulation


class EdgeSoftmax(nn.Module):
    """Softmax over the pairs that each node receives. A node whose pairs are all pruned gets zeros."""

    capturable = True

    def forward(self, g: GraphBatch, scores: Tensor) -> Tensor:
        return incoming(g).softmax(scores)


class SoftmaxAttention(nn.Module):
    """The settings and the parts of an attention with an enhancer and a softmax."""

    def __init__(self, dim: int, heads: int, dropout: float, enhancer: nn.Module | None, fused: bool) -> None:
        super().__init__()
        if dim < 1 or heads < 1 or dim % heads:
            raise ValueError(f"heads must divide dim, and both be positive: got dim={dim}, heads={heads}")
        if isinstance(theirs := getattr(enhancer, "heads", heads), int) and theirs not in (1, heads):
            raise ValueError(f"the enhancer has {theirs} heads, but the attention has {heads}")
        self.dim, self.heads, self.dropout, self.fused = dim, heads, check_rate(dropout), fused
        self.enhancer, self.softmax = enhancer, EdgeSoftmax()

    def enhance(self, g: GraphBatch, scores: Tensor) -> Tensor:
        if self.enhancer is None:
            return scores
        enhanced = self.enhancer(replace(g, slot="attention"), scores)
        if enhanced.shape != scores.shape:
            raise ValueError(
                f"the enhancer must return the scores' shape {tuple(scores.shape)}, got {tuple(enhanced.shape)}"
            )
        return enhanced

    def modulation(self, g: GraphBatch, like: Tensor) -> Modulation:
        """What a kernel takes in place of :meth:`enhance`."""
        if self.enhancer is None:
            return Modulation()
        return self.enhancer.modulate(g).fitted(g.num_edges, self.heads, like)

    def _observe(self, *inputs: Any, **named: Any) -> Any:
        """Run ``forward``, and return the pairs and their weights if it has any. The hook keeps the kernel out."""
        seen = []
        with self.softmax.register_forward_hook(lambda _, given, weights: seen.append((given[0], weights))):
            self.forward(*inputs, **named)
        return seen[-1] if seen else None

    def attention_weights(self, *inputs: Any, **named: Any) -> Tensor:
        """Return the weights ``(pairs, heads)`` for the arguments of ``forward``, before dropout."""
        return self._observe(*inputs, **named)[1]

    def attention_maps(self, *inputs: Any, **named: Any) -> list[Tensor]:
        """Return the same as ``(heads, receivers, senders)`` for each graph."""
        if not (seen := self._observe(*inputs, **named)):
            return []
        g, weights = seen
        senders = g.src - g.node_starts[g.graph_ids[g.src]]
        rows = weights.new_zeros(g.num_nodes, g.max_nodes, weights.shape[1]).index_put_((g.dst, senders), weights, True)
        return [block[:, : len(block)].permute(2, 0, 1) for block in rows.split(g.sizes.tolist())]

    def extra_repr(self) -> str:
        return f"dim={self.dim}, heads={self.heads}, dropout={self.dropout}"


SOFTMAX_PARTS: dict[str, Any] = {
    "": SoftmaxAttention.enhance,
    "enhancer": Enhancer.forward,
    "softmax": EdgeSoftmax.forward,
}
"""What the kernel of such an attention repeats."""
