"""GraphGPS's node encoder on random-walk return probabilities."""

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.encoders.features import FeatureEncoder
from zoo.nn.norms import BatchNorm, normalize


class RandomWalkEncoder(nn.Module):
    r"""Join a node's features with its return probabilities :math:`r_i` (GraphGPS, arXiv:2205.12454).

    .. math:: x_i = \mathrm{Enc}(\mathrm{feat}_i) \,\Vert\, W \, \mathrm{BN}(r_i) + b

    Args:
        features: As for :class:`FeatureEncoder`.
        dim: Output channels in all.
        encoding_dim: How many of them come from the walks.
        steps: As given to :class:`RandomWalkTransform`.

    Example:
        >>> import dgl
        >>> from zoo import RandomWalkTransform
        >>> g = RandomWalkTransform(steps=5)(dgl.graph(([0, 1, 2], [1, 2, 0])))
        >>> RandomWalkEncoder(features=0, dim=12, encoding_dim=4, steps=5)(g).shape
        torch.Size([3, 12])
    """

    capturable = True

    def __init__(self, features: int | list[int], dim: int, encoding_dim: int, steps: int) -> None:
        super().__init__()
        if not 0 < encoding_dim < dim:
            raise ValueError(f"encoding_dim must be between 1 and dim - 1 = {dim - 1}, got {encoding_dim}")
        self.features = FeatureEncoder(features, dim - encoding_dim)
        self.steps, self.norm = steps, BatchNorm(steps)
        self.linear = nn.Linear(steps, encoding_dim)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        g, steps = as_batch(g), self.steps
        if "rwse" not in g.ndata or g.ndata["rwse"].shape[1] != steps:
            raise ValueError(f"the graph needs ndata['rwse'] from RandomWalkTransform(steps={steps})")
        returns = normalize(self.norm, g.ndata["rwse"].to(next(self.parameters()).dtype), g.real_nodes)
        return torch.cat([self.features(g), self.linear(returns)], dim=1)
