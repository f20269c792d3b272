"""The container for SGA-Former, GRIT and GraphGPS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zoo.graph import Graph, as_batch
from zoo.nn.pair_layer import PairLayer
from zoo.nn.pair_state import PairState


class GraphTransformer(nn.Module):
    """Encoders, a stack of layers that update node and edge features, and a head.

    Args:
        node_encoder: ``node_encoder(g)`` gives the node features.
        edge_encoder: ``edge_encoder(g)`` gives the edge or pair features.
        layers: ``layer(g, node_feat, edge_feat)`` gives both, updated. Nothing reads the last layer's edge features,
            so if it has a ``skip_edge_update()`` method, that is called.
        head: ``head(g, node_feat)`` gives the prediction.
        recompute: Save memory by running each layer again in the backward pass.
    """

    def __init__(
        self,
        node_encoder: nn.Module,
        edge_encoder: nn.Module,
        layers: Sequence[nn.Module],
        head: nn.Module,
        *,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        self.node_encoder, self.edge_encoder = node_encoder, edge_encoder
        self.layers = nn.ModuleList(layers)
        self.head = head
        self.recompute = recompute
        if layers and hasattr(layers[-1], "skip_edge_update"):
            layers[-1].skip_edge_update()

    def forward(self, g: Graph) -> Tensor:
        """Return ``(graphs, outputs)`` or ``(nodes, outputs)``, as the head decides."""
        g = as_batch(g)
        node_feat, edge_feat = self.node_encoder(g), self.edge_encoder(g)
        for layer in self.layers:
            if isinstance(edge_feat, PairState) and not isinstance(layer, PairLayer):
                edge_feat = edge_feat.dense()
            if self.recompute and torch.is_grad_enabled():
                contexts = lambda layer=layer: (nullcontext(), _buffers_restored(layer))  # noqa: E731
                node_feat, edge_feat = checkpoint(
                    layer, g, node_feat, edge_feat, use_reentrant=False, context_fn=contexts
                )
            else:
                node_feat, edge_feat = layer(g, node_feat, edge_feat)
        return self.head(g, node_feat)


@contextmanager
def _buffers_restored(layer: nn.Module) -> Iterator[None]:
    """Keep a second pass from counting the same batch twice in the running statistics."""
    saved = [buffer.clone() for buffer in layer.buffers()]
    try:
        yield
    finally:
        for buffer, value in zip(layer.buffers(), saved, strict=True):
            buffer.data.copy_(value)
