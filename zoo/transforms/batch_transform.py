"""The base of the transforms that are cheap enough to run on every batch."""

from abc import ABC, abstractmethod
from typing import TypeVar

import dgl

from zoo.graph import GraphBatch, as_batch
from zoo.ops.fusion import fusable

G = TypeVar("G", dgl.DGLGraph, GraphBatch)


class BatchTransform(dgl.transforms.BaseTransform, ABC):
    """A DGL transform that also takes a :class:`~zoo.graph.GraphBatch`, on any device, and returns the same kind."""

    @fusable
    def __call__(self, g: G) -> G:
        batch = self.apply(as_batch(g))
        return batch if isinstance(g, GraphBatch) else batch.to_dgl(g.idtype)

    @abstractmethod
    def apply(self, g: GraphBatch) -> GraphBatch: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in vars(self).items())})"
