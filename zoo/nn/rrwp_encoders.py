"""GRIT's input encoders: a dataset's features plus a linear map of the random-walk probabilities."""

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.feature_encoder import FeatureEncoder
from zoo.nn.pair_state import PairState


class RRWPNodeEncoder(nn.Module):
    r"""Encode nodes as :math:`x_i = \mathrm{encode}(\mathrm{feat}_i) + W P_{ii}`.

    Args:
        features: As in :class:`FeatureEncoder`.
        steps: As in :class:`RRWPTransform`.
        dim: Output channels.
    """

    def __init__(self, features: int | list[int], steps: int, dim: int) -> None:
        super().__init__()
        self.features = FeatureEncoder(features, dim)
        self.walks = _walk_projection(steps, dim)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        g = as_batch(g)
        return self.features(g) + self.walks(_read_walks(g.ndata, self.walks))


class RRWPPairEncoder(nn.Module):
    r"""Encode pairs as :math:`e_{ij} = W P_{ij}`, plus :math:`\mathrm{encode}(\mathrm{feat}_{ji})` on edges.

    Args:
        features: As in :class:`FeatureEncoder`.
        steps: As in :class:`RRWPTransform`.
        dim: Output channels.

    Example:
        >>> import dgl
        >>> from zoo import RRWPTransform
        >>> g = RRWPTransform(steps=4)(dgl.graph(([0], [1])))
        >>> RRWPPairEncoder(features=0, steps=4, dim=8)(g).dense().shape
        torch.Size([4, 8])
    """

    def __init__(self, features: int | list[int], steps: int, dim: int) -> None:
        super().__init__()
        self.features = FeatureEncoder(features, dim, on="edges")
        self.walks = _walk_projection(steps, dim)

    def forward(self, g: Graph) -> PairState:
        """Return the pair features unmultiplied: the first layer then projects a few columns, not ``dim``."""
        g = as_batch(g)
        walks = _read_walks(g.edata, self.walks)
        is_edge = g.edata["is_edge"].to(walks.dtype).unsqueeze(1)
        columns, weights = [walks, self.features.columns(g) * is_edge], [self.walks.weight, self.features.weight]
        if self.features.bias is not None:
            columns, weights = [*columns, is_edge], [*weights, self.features.bias.unsqueeze(1)]
        return PairState(torch.cat(columns, dim=1), torch.cat(weights, dim=1), walks.new_zeros(self.walks.out_features))


def _walk_projection(steps: int, dim: int) -> nn.Linear:
    linear = nn.Linear(steps, dim, bias=False)
    nn.init.xavier_uniform_(linear.weight)
    return linear


def _read_walks(data: dict[str, Tensor], projection: nn.Linear) -> Tensor:
    if "rrwp" not in data or data["rrwp"].shape[1] != projection.in_features:
        raise ValueError(f"the graph needs RRWPTransform(steps={projection.in_features}) first")
    return data["rrwp"].to(projection.weight.dtype)
