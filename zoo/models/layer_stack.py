"""The container for GrokFormer, and for any model whose layers update node features alone."""

from collections.abc import Sequence

from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.models.container import Container


class LayerStack(Container):
    """An encoder, layers that map node features to node features, and a head.

    Args:
        layers: ``layer(g, feat)`` gives the new features.
        encoder: ``encoder(g)`` gives the first features. With None they are ``ndata["feat"]``.
        head: ``head(g, feat)`` gives the prediction. With None the last features are the prediction.
        passes: Run through the layers this many times, with the same weights.
        init_std: Draw every weight matrix from a normal distribution this wide, and start every bias at 0.
        recompute: Save memory by running each layer again in the backward pass.
        fused: False runs every block as it is written, with no kernel.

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
        recompute: bool = False,
        fused: bool = True,
    ) -> None:
        super().__init__({"encoder": encoder}, layers, head, passes, recompute, fused)
        if init_std is not None:
            for name, parameter in self.named_parameters():
                if parameter.dim() > 1:
                    nn.init.normal_(parameter, std=init_std)
                elif name.endswith("bias"):
                    nn.init.zeros_(parameter)

    def encode(self, g: GraphBatch) -> tuple[Tensor, None]:
        return g.ndata["feat"] if self.encoder is None else self.encoder(g), None

    capturable = Container._keeps_activations
