"""A block of your own. ``new_block.yaml`` names it by its import path; nothing in the zoo changes."""

from torch import Tensor, nn

from zoo.graph import Graph, as_batch


class MaxPoolHead(nn.Module):
    """Predict from the largest value of each channel in each graph."""

    def __init__(self, dim: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(dim, outputs)

    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        g = as_batch(g)  # the Trainer passes plain tensors; this lets a DGLGraph in too
        index = g.graph_ids.unsqueeze(1).expand_as(feat)
        pooled = feat.new_zeros(g.num_graphs, feat.shape[1])
        return self.linear(pooled.scatter_reduce(0, index, feat, "amax", include_self=False))
