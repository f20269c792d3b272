from torch import Tensor, nn

from zoo.graph import Graph, as_batch, incoming


class BiasedAttention(nn.Module):
    """Dot-product attention, with a bias from the pair features."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.dim, self.heads = dim, heads
        self.qkv, self.bias = nn.Linear(dim, 3 * dim), nn.Linear(dim, heads)

    def forward(self, g: Graph, node_feat: Tensor, pair_feat: Tensor) -> tuple[Tensor, Tensor]:
        pairs = incoming(as_batch(g))
        query, key, value = self.qkv(node_feat).unflatten(1, (3, self.heads, -1)).unbind(1)
        scores = pairs.sddmm(query, key) / query.shape[2] ** 0.5 + self.bias(pair_feat)
        return pairs.spmm(pairs.softmax(scores), value).flatten(1), pair_feat.relu()
