"""The benchmarks that classify the nodes of one graph. A split gives each node a position in ``PARTS``, or -1."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, get_args

import numpy as np
import scipy.sparse
import torch

from zoo.data.dataset import DataInfo, Split, Splits
from zoo.data.published.base import Published, classes
from zoo.data.published.node_formats import NodeGraph
from zoo.data.store import GraphStore
from zoo.errors import ZooError
from zoo.ops.sparse import csr_of

SplitName = Literal["paper", "random", "public"]

MAX_DENSE_ENTRIES = 2**26
"""Larger feature matrices stay sparse. Smaller ones are handed out dense, which every block and transform can read."""


class NodeBenchmark(Published):
    """One graph with a class for each node.

    Args:
        split: ``"paper"`` is the class-capped split of GrokFormer's program, ``"random"`` a plain 60/20/20, and
            ``"public"`` the fixed splits that come with the data. The run's seed draws the split, or picks a fixed one.
        limit: Has no effect on a single graph.
    """

    features: ClassVar[int]
    classes: ClassVar[int]
    has_public_split: ClassVar[bool] = True

    def __init__(self, *, split: SplitName = "paper", limit: int | None = None) -> None:
        super().__init__(limit=limit)
        names = get_args(SplitName)[: 2 + self.has_public_split]
        if split not in names:
            raise ValueError(f"the splits of {type(self).__name__} are {' and '.join(map(repr, names))}, got {split!r}")
        self.split = split

    @abstractmethod
    def read(self, files: list[Path]) -> NodeGraph: ...

    def describe(self) -> DataInfo:
        name = f"{type(self).__name__} ({self.split} split)"
        return DataInfo(name, self.features, 0, self.classes, "node", "cross_entropy", "accuracy", dropout=0.5)

    def build(self, files: list[Path]) -> list[Split]:
        src, dst, features, labels, public = self.read(files)
        ids, shape = np.r_[src, dst, 0], (len(labels), self.features)
        if features.shape != shape or labels.max() >= self.classes or not 0 <= ids.min() <= ids.max() < len(labels):
            raise ZooError(
                f"{files[0].parent}: these are not the files of {type(self).__name__}, which has {self.features} "
                f"features and {self.classes} classes. They hold features of shape {features.shape}, {len(labels)} "
                f"labels up to {labels.max()}, and edges between nodes {ids.min()} to {ids.max()}."
            )
        entries = scipy.sparse.coo_matrix(features, dtype=np.float32)
        arrays = {"places": np.stack([entries.row, entries.col]), "values": entries.data}
        arrays["public"] = np.array(public, np.int8).reshape(-1, len(labels))
        ndata = {name: torch.tensor(array) for name, array in arrays.items()}
        edges = torch.tensor(src, dtype=torch.int32), torch.tensor(dst, dtype=torch.int32)
        return [
            Split(GraphStore(torch.tensor(shape[:1]), torch.tensor([len(src)]), *edges, ndata), classes(labels), "node")
        ]

    def load(self, seed: int) -> Splits:
        (whole, note), public = self._whole, self.built[0].graphs.ndata["public"].numpy()
        if self.split == "public":
            parts = public[seed % len(public)]
        elif self.split == "random":
            parts = random_split(whole.labels.numpy() >= 0, seed)
        else:
            parts = self.paper_split(whole.labels.numpy(), public, seed)
        return Splits.of_nodes(self.describe(), whole, parts, [note])

    def paper_split(self, labels: np.ndarray, public: np.ndarray, seed: int) -> np.ndarray:
        return capped_split(labels, seed)

    @cached_property
    def _whole(self) -> tuple[Split, str]:
        (stored,) = self.built
        feat = csr_of(stored.graphs.ndata["places"], stored.graphs.ndata["values"], (len(stored.labels), self.features))
        graph = replace(stored.graphs, ndata={"feat": feat.to_dense() if feat.numel() <= MAX_DENSE_ENTRIES else feat})
        return replace(stored, graphs=graph), graph.describe_edges()


def random_split(labelled: np.ndarray, seed: int) -> np.ndarray:
    """Deal the labelled nodes 60/20/20, whatever their class.

    Example:
        >>> np.bincount(random_split(np.ones(10, bool), seed=0))
        array([6, 2, 2])
    """
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(labelled))
    return _deal(len(labelled), nodes, np.arange(len(nodes)) < round(0.6 * len(nodes)))


def capped_split(classes: np.ndarray, seed: int) -> np.ndarray:
    """GrokFormer's "60/20/20": training takes the same number from each class, or all of a smaller class.

    So the small classes are rare or absent among the other nodes, which makes some tasks easier.

    Example:
        >>> np.bincount(capped_split(np.array([0] * 8 + [1] * 2), seed=0))
        array([5, 2, 3])
    """
    rng, known = np.random.default_rng(seed), np.unique(classes[classes >= 0])
    nodes = rng.permutation(np.flatnonzero(classes >= 0))
    training = np.zeros(len(nodes), bool)
    for label in known:
        training[np.flatnonzero(classes[nodes] == label)[: round(0.6 * len(nodes) / len(known))]] = True
    shuffle = rng.permutation(len(nodes))  # in the first order, what is left of a large class comes early
    return _deal(len(classes), nodes[shuffle], training[shuffle])


def _deal(num_nodes: int, shuffled: np.ndarray, training: np.ndarray) -> np.ndarray:
    parts = np.full(num_nodes, -1, np.int8)
    parts[shuffled] = np.where(training, 0, 2)
    parts[shuffled[~training][: round(0.2 * len(shuffled))]] = 1
    return parts
