"""DGL graphs as the index tensors and operators that ops take."""

from zoo.graph.batch import Graph, GraphBatch, Padding, as_batch

__all__ = ["Graph", "GraphBatch", "Padding", "as_batch"]
