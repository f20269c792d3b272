"""Many graphs packed into a few tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from zoo.graph import GraphBatch


@dataclass(frozen=True, eq=False)
class GraphStore:
    """Graphs laid end to end. ``src`` and ``dst`` count nodes from 0 within each graph."""

    node_counts: Tensor
    edge_counts: Tensor
    src: Tensor
    dst: Tensor
    ndata: dict[str, Tensor] = field(default_factory=dict)
    edata: dict[str, Tensor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.node_counts)

    def node_rows(self, graphs: Sequence[int] | np.ndarray) -> Tensor:
        """The rows of ``ndata`` that belong to these graphs."""
        return _ranges(self._node_starts[graphs], self.node_counts.numpy()[graphs])

    def take(self, graphs: Sequence[int] | np.ndarray) -> GraphBatch:
        """Batch these graphs. A store of one graph always gives the same object, so its operators are built once."""
        if len(self) == len(graphs) == 1:
            return self._only_graph
        graphs = np.asarray(graphs, dtype=np.int64)
        sizes, edge_counts = self.node_counts.numpy()[graphs].astype(np.int64), self.edge_counts.numpy()[graphs]
        nodes, edges = self.node_rows(graphs), _ranges(self._edge_starts[graphs], edge_counts)
        offsets = torch.from_numpy(np.repeat(sizes.cumsum() - sizes, edge_counts))
        return GraphBatch(
            src=self.src.index_select(0, edges) + offsets,
            dst=self.dst.index_select(0, edges) + offsets,
            sizes=torch.from_numpy(sizes),
            num_nodes=len(nodes),
            max_nodes=int(sizes.max(initial=0)),
            ndata={name: values.index_select(0, nodes) for name, values in self.ndata.items()},
            edata={name: values.index_select(0, edges) for name, values in self.edata.items()},
        )

    @cached_property
    def _only_graph(self) -> GraphBatch:
        size = int(self.node_counts[0])
        return GraphBatch(self.src.long(), self.dst.long(), self.node_counts.long(), size, size, self.ndata, self.edata)

    @cached_property
    def _node_starts(self) -> np.ndarray:
        return (self.node_counts.cumsum(0) - self.node_counts).numpy()

    @cached_property
    def _edge_starts(self) -> np.ndarray:
        return (self.edge_counts.cumsum(0) - self.edge_counts).numpy()


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> Tensor:
    """Join ``arange(start, start + length)`` for each start and length."""
    return torch.from_numpy(np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum()))
