"""The container for GrokFormer, and for any model whose layers update node features alone."""

from collections.abc import Sequence

from torch import Tensor, nn

from zoo.graph import Graph, as_batch


class LayerStack(nn.Module):
    """An encoder, layers that map node features to node features, and a head.

    Args:
        layers: ``layer(g, feat)`` gives the new features.
        encoder: ``encoder(g)`` gives the first features. With None they are ``ndata["feat"]``.
        head: ``head(g, feat)`` gives the prediction. With None the last features are the prediction.
        passes: Run through the layers this many times, with the same weights.
        init_std: Draw every weight matrix from a normal distribution this wide, and start every bias at 0.

    Example:
        >>> import dgl, torch
        >>> from zoo import FourierKANFilter, GrokFormerLayer, MLPHead
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> g.ndata["feat"] = torch.randn(5, 8)
        >>> LayerStack([GrokFormerLayer(8, filter=FourierKANFilter())], head=MLPHead(8, 3, "graph"))(g).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        layers: Sequence[nn.Module],
        *,
        encoder: nn.Module | None = None,
        head: nn.Module | None = None,
        passes: int = 1,
        init_std: float | None = None,
    ) -> None:
        super().__init__()
        if passes < 1:
            raise ValueError(f"passes must be at least 1, got {passes}")
        self.encoder, self.layers, self.head, self.passes = encoder, nn.ModuleList(layers), head, passes
        if init_std is not None:
            for name, parameter in self.named_parameters():
                if parameter.dim() > 1:
                    nn.init.normal_(parameter, std=init_std)
                elif name.endswith("bias"):
                    nn.init.zeros_(parameter)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, outputs)``, or ``(graphs, outputs)`` if the head pools."""
        g = as_batch(g)
        feat = g.ndata["feat"] if self.encoder is None else self.encoder(g)
        for layer in [*self.layers] * self.passes:
            feat = layer(g, feat)
        return feat if self.head is None else self.head(g, feat)
