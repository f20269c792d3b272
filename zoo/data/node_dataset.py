"""The base of the benchmarks that classify the nodes of one graph."""

from __future__ import annotations

from abc import abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from zoo.cache import cached_tensors, digest
from zoo.data.dataset import DataInfo, Dataset, Splits
from zoo.data.node_splits import capped_split, describe_edges, one_graph, random_split, split_nodes
from zoo.data.store import GraphStore
from zoo.errors import ZooError
from zoo.ops.sparse import csr_of

SplitName = Literal["paper", "random", "public"]

MAX_DENSE_ENTRIES = 2**26
"""Larger feature matrices stay sparse. Smaller ones are handed out dense, which every block and transform can read."""


class NodeGraph(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    features: Any
    """A NumPy or SciPy matrix."""
    labels: np.ndarray
    public_splits: list[np.ndarray]


class NodeDataset(Dataset):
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

    @classmethod
    @abstractmethod
    def files(cls) -> list[Path]:
        """Find or download the input files."""

    @classmethod
    @abstractmethod
    def read(cls, files: list[Path]) -> NodeGraph: ...

    def describe(self) -> DataInfo:
        name = f"{type(self).__name__} ({self.split} split)"
        return DataInfo(name, self.features, 0, self.classes, "node", "cross_entropy", "accuracy")

    def load(self, seed: int) -> Splits:
        files = tuple(self.files())
        graph, labels, public, note = _open(type(self), files, tuple(map(digest, files)))
        if self.split == "public":
            parts = public[seed % len(public)]
        elif self.split == "random":
            parts = random_split(labels.numpy() >= 0, seed)
        else:
            parts = self.paper_split(labels.numpy(), public, seed)
        return split_nodes(self.describe(), graph, labels, parts, [note])

    def paper_split(self, labels: np.ndarray, public: np.ndarray, seed: int) -> np.ndarray:
        return capped_split(labels, seed)


@lru_cache(maxsize=1)
def _open(
    kind: type[NodeDataset], files: tuple[Path, ...], digests: tuple[str, ...]
) -> tuple[GraphStore, Tensor, np.ndarray, str]:
    """The seeds of one process get the same store, and with it the operators that were built on it."""
    stored = cached_tensors(kind.__name__, digests, lambda: _pack(kind, list(files)))
    nodes = len(stored["labels"])
    feat = csr_of(stored["places"], stored["values"], (nodes, kind.features))
    graph = one_graph(stored["src"], stored["dst"], feat.to_dense() if feat.numel() <= MAX_DENSE_ENTRIES else feat)
    return graph, stored["labels"], stored["public"].numpy(), describe_edges(graph)


def _pack(kind: type[NodeDataset], files: list[Path]) -> dict[str, Tensor]:
    src, dst, features, labels, public = kind.read(files)
    ids = np.r_[src, dst, 0]
    if (
        features.shape != (len(labels), kind.features)
        or labels.max() >= kind.classes
        or not 0 <= ids.min() <= ids.max() < len(labels)
    ):
        raise ZooError(
            f"{files[0].parent}: these are not the files of {kind.__name__}, which has {kind.features} features and "
            f"{kind.classes} classes. They hold features of shape {features.shape}, {len(labels)} labels up to "
            f"{labels.max()}, and edges between nodes {ids.min()} to {ids.max()}."
        )
    entries = scipy.sparse.coo_matrix(features, dtype=np.float32)
    arrays = {"src": src.astype(np.int32), "dst": dst.astype(np.int32), "labels": labels.astype(np.int64)}
    arrays |= {"places": np.stack([entries.row, entries.col]), "values": entries.data}
    arrays["public"] = np.array(public, np.int8).reshape(-1, len(labels))
    return {name: torch.tensor(array) for name, array in arrays.items()}
