"""A random graph of any size, for trials and timings."""

from functools import cached_property

import numpy as np
import torch

from zoo.data.dataset import DataInfo, Dataset, Split, Splits
from zoo.data.published.nodes import random_split
from zoo.data.store import GraphStore


class GeneratedGraph(Dataset):
    """A generated graph whose node classes show weakly in the features and strongly in the neighbours.

    Half of the edges join nodes of one class, and the others any two nodes. The split is a random 60/20/20.

    Args:
        edges: Each is listed in one direction.
        limit: Has no effect on a single graph.
    """

    def __init__(
        self, *, nodes: int = 5000, edges: int = 50_000, features: int = 64, classes: int = 8, limit: int | None = None
    ) -> None:
        super().__init__(limit=limit)
        if not 2 <= classes <= nodes // 5 or features < 1 or edges < 0:
            raise ValueError("a graph needs 2 classes or more, 5 nodes for each, and at least 1 feature and 0 edges")
        self.nodes, self.edges, self.features, self.classes = nodes, edges, features, classes

    def describe(self) -> DataInfo:
        return DataInfo("GeneratedGraph", self.features, 0, self.classes, "node", "cross_entropy", "accuracy")

    def load(self, seed: int) -> Splits:
        whole, note = self._graph
        return Splits.of_nodes(self.describe(), whole, random_split(np.ones(self.nodes, bool), seed), [note])

    @cached_property
    def _graph(self) -> tuple[Split, str]:
        rng, labels = np.random.default_rng(0), np.arange(self.nodes) % self.classes
        src, dst = rng.integers(self.nodes, size=(2, self.edges), dtype=np.int32)
        dst[::2] = rng.integers(self.nodes // self.classes, size=len(dst[::2])) * self.classes + labels[src[::2]]
        centres = rng.standard_normal((self.classes, self.features), np.float32) / np.float32(self.features**0.5)
        feat = centres[labels] + rng.standard_normal((self.nodes, self.features), np.float32)
        graph = GraphStore.of_one(torch.from_numpy(src), torch.from_numpy(dst), feat=torch.from_numpy(feat))
        return Split(graph, torch.from_numpy(labels), "node"), graph.describe_edges()
