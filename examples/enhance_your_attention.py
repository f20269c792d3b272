"""SGAEnhancer on an attention that is not the zoo's: dot-product attention along a graph's edges."""

import zoo  # isort: skip (on current torch, it must come before dgl)

import dgl
import torch
from torch import Tensor, nn


class DotProductAttention(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads, self.qkv = heads, nn.Linear(dim, 3 * dim)
        self.enhancer = zoo.SGAEnhancer("high", heads)

    def forward(self, g: dgl.DGLGraph, feat: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = (part.contiguous() for part in self.qkv(feat).view(len(feat), self.heads, -1).chunk(3, 2))
        scores = dgl.ops.u_dot_v(g, key, query).squeeze(2) / query.shape[2] ** 0.5
        weights = dgl.ops.edge_softmax(g, self.enhancer(g, scores))  # the one changed line
        return dgl.ops.u_mul_e_sum(g, value, weights.unsqueeze(2)).flatten(1), weights


def main() -> tuple[dgl.DGLGraph, Tensor]:
    g = zoo.SpectralMetricTransform(k=8, keep=0.3)(dgl.rand_graph(30, 90))
    _, weights = DotProductAttention(dim=16, heads=4)(g, torch.randn(30, 16))
    return g, weights


if __name__ == "__main__":
    g, weights = main()
    print(f"{int(weights.any(1).sum())} of {g.num_nodes() ** 2} pairs get attention")
