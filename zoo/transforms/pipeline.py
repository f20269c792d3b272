"""A recipe's transforms, arranged for training."""

from collections.abc import Sequence

import dgl

from zoo.graph import GraphBatch
from zoo.transforms.batch_transform import BatchTransform, G
from zoo.transforms.spectral_metrics import SpectralMetricTransform


class Pipeline(BatchTransform):
    """A faster ``dgl.transforms.Compose``, which knows the transforms that are cheap enough to run on every batch.

    Pair encodings are too large to store (30 GB for MNIST) and quick to compute. The pruner goes first among them:
    the result is the same, and only the kept pairs are encoded.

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
        self.per_batch = sorted(per_batch, key=lambda transform: not isinstance(transform, SpectralMetricTransform))

    def __call__(self, g: G) -> G:
        if not isinstance(g, GraphBatch):
            for transform in self.per_graph:
                g = transform(g)
        return super().__call__(g)

    def apply(self, g: GraphBatch) -> GraphBatch:
        for transform in self.per_batch:
            g = transform.apply(g)
        return g
