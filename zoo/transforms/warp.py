"""An augmentation for nodes with coordinates."""

from collections.abc import Sequence

import torch

from zoo.graph import GraphBatch
from zoo.transforms.batch_transform import BatchTransform


class RandomWarp(BatchTransform):
    r"""Move each graph's nodes by a random affine map about their centre :math:`c`. It belongs in ``train.augment``.

    .. math:: x_i' = x_i + \mathrm{stretch} \cdot M (x_i - c) + \mathrm{shift} \cdot t + \mathrm{jitter} \cdot n_i

    :math:`M`, :math:`t` and :math:`n_i` are standard normal. The edges and their features stay as they are.

    Args:
        columns: The columns of ``ndata["feat"]`` that hold the coordinates.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0], [1]))
        >>> g.ndata["feat"] = torch.tensor([[7.0, 0], [8, 1]])
        >>> moved = RandomWarp([1], shift=1)(g).ndata["feat"]
        >>> moved[:, 0], moved[:, 1].diff().round(decimals=3)
        (tensor([7., 8.]), tensor([1.]))
    """

    keeps_edges = True

    def __init__(
        self, columns: Sequence[int], *, stretch: float = 0.0, shift: float = 0.0, jitter: float = 0.0
    ) -> None:
        self.columns, self.stretch, self.shift, self.jitter = list(columns), stretch, shift, jitter

    def apply(self, g: GraphBatch) -> GraphBatch:
        feat = g.ndata["feat"].clone()
        if not feat.is_floating_point() or not all(-feat.shape[1] <= column < feat.shape[1] for column in self.columns):
            raise ValueError(f"RandomWarp needs float columns {self.columns}, got {feat.shape[1]} of {feat.dtype}")
        x, size = feat[:, self.columns], len(self.columns)
        centres = x.new_zeros(g.num_graphs, size).index_add_(0, g.graph_ids, x) / g.sizes.unsqueeze(1)
        maps, moves = x.new_empty(g.num_graphs, size + 1, size).normal_()[g.graph_ids].split([size, 1], dim=1)
        stretched = ((x - centres[g.graph_ids]).unsqueeze(2) * maps).sum(1)
        feat[:, self.columns] += self.stretch * stretched + self.shift * moves[:, 0] + self.jitter * torch.randn_like(x)
        return g.with_data({"feat": feat})
