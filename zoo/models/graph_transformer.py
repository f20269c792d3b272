"""The container for SGA-Former, GRIT and GraphGPS."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.models.container import Container


class GraphTransformer(Container):
    """Encoders, a stack of layers that update node and edge features, and a head.

    Args:
        node_encoder: ``node_encoder(g)`` gives the node features.
        edge_encoder: ``edge_encoder(g)`` gives the edge or pair features. With None the layers get none.
        layers: ``layer(g, node_feat, edge_feat)`` gives both, updated, or the node features alone.
        head: ``head(g, node_feat)`` gives the prediction.
        recompute: Save memory by running each layer again in the backward pass.
        fused: False runs every block as it is written, with no kernel.
    """

    def __init__(
        self,
        node_encoder: nn.Module,
        edge_encoder: nn.Module | None,
        layers: Sequence[nn.Module],
        head: nn.Module,
        *,
        recompute: bool = False,
        fused: bool = True,
    ) -> None:
        super().__init__(
            {"node_encoder": node_encoder, "edge_encoder": edge_encoder}, layers, head, 1, recompute, fused
        )

    def encode(self, g: GraphBatch) -> tuple[Tensor, Any]:
        return self.node_encoder(g), None if self.edge_encoder is None else self.edge_encoder(g)

    capturable = Container._keeps_activations
