"""Batches of a few fixed sizes, all known on the host."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from torch import Tensor

from zoo.data.store import GraphStore
from zoo.graph import GraphBatch
from zoo.graph.padding import Capacity, fill_up, pad
from zoo.graph.weights import edge_weights
from zoo.training.loader import Loader
from zoo.transforms.pipeline import Pipeline

SMALLEST, GROWTH = 1.05, 1.125
"""The first size holds this many average batches, and each further size is that much larger."""
CELLS_AT_ONCE = 2**22


class PaddedLoader(Loader):
    """A loader that can also pad its batches, and leave their :class:`Pipeline` to its caller."""

    def load_padded(self, batches: list[np.ndarray]) -> Iterator[tuple[GraphBatch, Tensor]]:
        """Yield padded batches on the host, not yet transformed. The spare rows have no label."""
        for graphs in batches:
            batch, labels = self.split.take(graphs)
            batch = pad(batch, self.capacity(graphs))
            rows = batch.num_nodes if self.split.level == "node" else batch.num_graphs
            yield batch, fill_up(labels, rows, math.nan if labels.is_floating_point() else -1)

    def capacity(self, graphs: np.ndarray) -> Capacity:
        """Nodes, edges and pairs grow together, so one ladder of sizes serves all."""
        counts, smallest, largest_graph = self._sizes
        held = counts[graphs].sum(0)
        rung = math.ceil(math.log(max(1, *held / smallest), GROWTH))
        nodes, edges, pairs, cells = np.ceil(smallest * GROWTH**rung + 1).astype(int).tolist()
        widest = counts[graphs, 0].max()
        max_nodes = largest_graph
        while max_nodes * 3 // 4 >= max(widest, 1):
            max_nodes = max_nodes * 3 // 4
        return Capacity(min(self.batch_size, len(counts)), nodes, edges, pairs, cells, max_nodes)

    @cached_property
    def _sizes(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Each graph's nodes, edges, kept pairs and cells; those of the smallest batch; the largest graph."""
        store = self.split.graphs
        assert isinstance(self.transform, Pipeline)
        pairs, cells = count_pairs(store, self.transform), store.node_counts.long() ** 2
        counts = np.column_stack([store.node_counts, store.edge_counts, pairs, cells])
        average = counts.mean(0) * min(self.batch_size, len(counts))
        return counts, SMALLEST * average.clip(min=1), int(counts[:, 0].max(initial=1))


def count_pairs(store: GraphStore, pipeline: Pipeline) -> np.ndarray:
    """How many pairs each graph keeps. That depends on ties, so the pruner runs once, on the CPU."""
    for transform in pipeline.per_batch:  # a padded step cannot stop to check them
        if name := getattr(transform, "eweight_name", None):
            edge_weights(store.take(np.arange(len(store))), name)
    cells = store.node_counts.numpy().astype(np.int64) ** 2
    if not pipeline.metrics:
        return cells
    counts = []
    for graphs in np.split(np.arange(len(store)), np.flatnonzero(np.diff(cells.cumsum() // CELLS_AT_ONCE)) + 1):
        pairs = pipeline.prune(store.take(graphs))
        counts.append(pairs.graph_ids[pairs.dst].bincount(minlength=len(graphs)).numpy())
    return np.concatenate(counts)
