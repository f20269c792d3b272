"""The container that recipes fill with blocks, under its two names."""

from zoo.models.graph_transformer import GraphTransformer
from zoo.models.layer_stack import LayerStack

__all__ = ["GraphTransformer", "LayerStack"]
