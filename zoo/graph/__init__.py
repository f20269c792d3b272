"""DGL graphs as the index tensors and operators that ops take."""

from zoo.graph.batch import Graph, GraphBatch, Padding, as_batch
from zoo.graph.pairs import incoming, input_graph

__all__ = ["Graph", "GraphBatch", "Padding", "as_batch", "incoming", "input_graph"]
