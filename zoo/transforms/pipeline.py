"""A recipe's transforms, arranged for training."""

from collections.abc import Sequence

import dgl

from zoo.graph import GraphBatch
from zoo.ops.fusion import alteration
from zoo.transforms.batch_transform import BatchTransform, G
from zoo.transforms.metric import MetricTransform, keep_pairs


class Pipeline(BatchTransform):
    """A faster ``dgl.transforms.Compose``, which knows the transforms that are cheap enough to run on every batch.

    Pair encodings are too large to store (30 GB for MNIST) and quick to compute. The metrics go first among them:
    the result is the same, and only the kept pairs are encoded. Of several metrics, a pair stays if any keeps it.

    Attributes:
        per_graph: The ordinary DGL transforms, which a :class:`~zoo.graph.GraphBatch` must already have been through.
    """

    def __init__(self, transforms: Sequence[dgl.transforms.BaseTransform]) -> None:
        self.per_graph = [transform for transform in transforms if not isinstance(transform, BatchTransform)]
        per_batch = transforms[len(self.per_graph) :]
        for transform in per_batch:
            if not isinstance(transform, BatchTransform):
                raise ValueError(
                    f"{type(transform).__name__} must come before the transforms that turn edges into pairs"
                )
        self.metrics = [transform for transform in per_batch if isinstance(transform, MetricTransform)]
        names = [name for metric in self.metrics for name in metric.names]
        if len(set(names)) < len(names):
            raise ValueError(f"each metric needs a name of its own, but they are {names}")
        if len(self.metrics) > 1:  # they are applied together, so neither of these would run
            for metric in self.metrics:
                if reason := alteration(metric, MetricTransform.__call__, MetricTransform.apply):
                    raise ValueError(f"{type(metric).__name__} {reason}, so it cannot be joined with another metric")
        self.per_batch = [*self.metrics, *(transform for transform in per_batch if transform not in self.metrics)]

    def __call__(self, g: G) -> G:
        if not isinstance(g, GraphBatch):
            for transform in self.per_graph:
                g = transform(g)
        return super().__call__(g)

    def apply(self, g: GraphBatch) -> GraphBatch:
        g = self.prune(g)
        for transform in self.per_batch[len(self.metrics) :]:
            g = transform(g)
        return g

    def prune(self, g: GraphBatch) -> GraphBatch:
        """Apply the metrics alone."""
        if len(self.metrics) > 1:
            return keep_pairs(g, self.metrics)
        return self.metrics[0](g) if self.metrics else g
