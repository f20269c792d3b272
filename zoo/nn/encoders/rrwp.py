"""GRIT's input encoders: a dataset's features plus a linear map of the random-walk probabilities."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.encoders.features import FeatureEncoder
from zoo.nn.linear import reshaped
from zoo.nn.pair_state import PairState
from zoo.ops.checks import check_rows
from zoo.ops.fusion import Kernel, alteration, fusable, has_backward_hooks


class RRWPNodeEncoder(nn.Module):
    r"""Encode nodes as :math:`x_i = \mathrm{encode}(\mathrm{feat}_i) + W P_{ii}`.

    Args:
        features: As in :class:`FeatureEncoder`.
        steps: As in :class:`RRWPTransform`.
        dim: Output channels.
    """

    capturable = True

    def __init__(self, features: int | list[int], steps: int, dim: int) -> None:
        super().__init__()
        self.features = FeatureEncoder(features, dim)
        self.steps, self.walks = steps, _walk_projection(steps, dim)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        g = as_batch(g)
        return self.features(g) + self.walks(_read_walks(self, g.ndata))


class RRWPPairEncoder(nn.Module):
    r"""Encode pairs as :math:`e_{ij} = W P_{ij}`, plus :math:`\mathrm{encode}(\mathrm{feat}_{ji})` on edges.

    Args:
        features: As in :class:`FeatureEncoder`.
        steps: As in :class:`RRWPTransform`.
        dim: Output channels.
        offsets: For nodes with coordinates, a factor for each column of ``ndata["feat"]``. :math:`P_{ij}` is then
            followed by the sender's columns minus the receiver's, times these. Near nodes should differ by about 1.
        fused: False multiplies the features out at once.

    Example:
        >>> import dgl
        >>> from zoo import RRWPTransform
        >>> g = RRWPTransform(steps=4)(dgl.graph(([0], [1])))
        >>> RRWPPairEncoder(features=0, steps=4, dim=8)(g).dense().shape
        torch.Size([4, 8])
    """

    capturable = True
    offsets: Tensor
    _kernel = Kernel(
        repeats={"features": (FeatureEncoder.forward, FeatureEncoder.columns), "walks": nn.Linear.forward},
        limit=lambda encoder, _: _watched(encoder) or reshaped(encoder, "walks", None, bias=False),
    )

    def __init__(
        self, features: int | list[int], steps: int, dim: int, *, offsets: Sequence[float] = (), fused: bool = True
    ) -> None:
        super().__init__()
        self.features, self.fused = FeatureEncoder(features, dim, on="edges"), fused
        self.steps, self.walks = steps, _walk_projection(steps + len(offsets), dim)
        self.register_buffer("offsets", torch.tensor(offsets, dtype=torch.float32), persistent=False)

    @fusable
    def forward(self, g: Graph) -> PairState | Tensor:
        """Return ``(pairs, dim)`` as a state, or as a tensor if a backward hook needs one."""
        g = as_batch(g)
        walks = _read_walks(self, g.edata)
        if len(self.offsets):
            check_rows(
                "ndata['feat']", g.ndata["feat"], (g.num_nodes, len(self.offsets)), self, g.device, any_type=True
            )
            places = g.ndata["feat"].to(walks.dtype) * self.offsets
            walks = torch.cat([walks, places.index_select(0, g.src) - places.index_select(0, g.dst)], dim=1)
        is_edge = g.edata["is_edge"].to(walks.dtype).unsqueeze(1)
        if self._kernel.runs(self, walks):
            return self._unmultiplied(g, walks, is_edge)
        pair_feat = self.walks(walks) + self.features(g) * is_edge
        return pair_feat if has_backward_hooks(self) else PairState(pair_feat)

    def _unmultiplied(self, g: Graph, walks: Tensor, is_edge: Tensor) -> PairState:
        """The first layer then projects a few columns, not ``dim``."""
        columns, weights = [walks, self.features.columns(g) * is_edge], [self.walks.weight, self.features.weight]
        if self.features.bias is not None:
            columns, weights = [*columns, is_edge], [*weights, self.features.bias.unsqueeze(1)]
        return PairState(torch.cat(columns, dim=1), torch.cat(weights, dim=1), walks.new_zeros(self.walks.out_features))


_FORWARD = RRWPPairEncoder.forward


def _watched(encoder: RRWPPairEncoder) -> str | None:
    """Code around ``forward`` may edit the result in place, so it must be written out."""
    return (reason := alteration(encoder, _FORWARD)) and f"it {reason}"


def _walk_projection(steps: int, dim: int) -> nn.Linear:
    linear = nn.Linear(steps, dim, bias=False)
    nn.init.xavier_uniform_(linear.weight)
    return linear


def _read_walks(encoder: nn.Module, data: dict[str, Tensor]) -> Tensor:
    if "rrwp" not in data or data["rrwp"].shape[1] != encoder.steps:
        raise ValueError(f"the graph needs RRWPTransform(steps={encoder.steps}) first")
    return data["rrwp"].to(next(encoder.parameters()).dtype)
