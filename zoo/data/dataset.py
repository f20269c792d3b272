"""What every dataset gives to the rest of the zoo."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.data.store import GraphStore
from zoo.errors import ZooError
from zoo.graph import GraphBatch

PARTS = ("train", "valid", "test")
Level = Literal["graph", "node"]


@dataclass(frozen=True)
class DataInfo:
    """What a model and its task need to know about a dataset. It is plain JSON, and is saved with the weights.

    ``node_features`` and ``edge_features`` describe ``ndata["feat"]`` and ``edata["feat"]``: a number is a count of
    float columns (0 for none), and a list holds the number of categories in each integer column.
    """

    name: str
    node_features: int | list[int]
    edge_features: int | list[int]
    outputs: int
    level: Level
    loss: Literal["cross_entropy", "weighted_cross_entropy", "binary", "weighted_binary", "l1", "mse"]
    metric: Literal["accuracy", "balanced_accuracy", "average_precision", "roc_auc", "mae", "rmse"]
    targets: list[str] = field(default_factory=lambda: ["label"])
    classes: list[str] | None = None
    """The user's name for each class index."""
    target_mean: list[float] | None = None
    target_std: list[float] | None = None
    """The model learns ``(label - target_mean) / target_std``; labels and scores stay in the user's units."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """What prediction needs to read new inputs as the training data was read, such as column names."""
    dropout: float = 0.0
    """A rate that the features can bear. It is above 0 for a bag of words, in which no one column is needed."""

    @property
    def class_names(self) -> list[str]:
        """Empty for a regression."""
        count = {"cross_entropy": self.outputs, "binary": 2}.get(self.loss.removeprefix("weighted_"), 0)
        return self.classes or [str(number) for number in range(count)]

    def check(self, graphs: GraphStore | GraphBatch) -> None:
        """Refuse graphs whose features are not as described."""
        for kind, data, described in (
            ("node", graphs.ndata, self.node_features),
            ("edge", graphs.edata, self.edge_features),
        ):
            if not described:
                continue
            width, feat = described if isinstance(described, int) else len(described), data.get("feat")
            found = 0 if feat is None else math.prod(feat.shape[1:])
            if feat is None or found != width:
                raise ZooError(f"{self.name} has {width} {kind} features in 'feat', and these graphs have {found}.")
            if (
                isinstance(described, list)
                and ((feat < 0) | (feat.reshape(-1, width) >= torch.tensor(described)).view_as(feat)).any()
            ):
                raise ZooError(
                    f"{self.name} has {described} {kind} types, counted from 0, and these graphs have others."
                )


@dataclass(frozen=True)
class Split:
    """Graphs and their labels, one row for each graph or node.

    Cross-entropy takes int64 classes of shape ``(rows,)``, with -1 for no label. The other losses take float32 of
    shape ``(rows, outputs)``, with NaN for no label, or ``(rows, outputs, 2)`` for the least and the most that each
    may be. The splits of a single large graph share one store, and each hides the labels of the others.
    """

    graphs: GraphStore
    labels: Tensor
    level: Level

    def __len__(self) -> int:
        return len(self.graphs)

    def take(self, graphs: Sequence[int] | np.ndarray) -> tuple[GraphBatch, Tensor]:
        rows = self.graphs.node_rows(graphs) if self.level == "node" else graphs
        return self.graphs.take(graphs), self.labels[rows]

    def select(self, graphs: Sequence[int] | np.ndarray) -> Split:
        rows = self.graphs.node_rows(graphs) if self.level == "node" else graphs
        return Split(self.graphs.select(graphs), self.labels[rows], self.level)


class Account(NamedTuple):
    """Where each row of the input went."""

    parts: np.ndarray
    """Its split, as a position in ``PARTS``, or -1."""
    lines: Sequence[int]
    """Its line in a table, or its number among a graph's nodes or a file's graphs."""
    names: Sequence[str] = ()
    reasons: Mapping[int, str] = {}
    """Why it is in no split, or why one of its labels is not used."""

    def rows(self) -> Iterator[list[str]]:
        for row, (line, part) in enumerate(zip(self.lines, self.parts.tolist(), strict=True)):
            reason = self.reasons.get(row, "no label or no split" * (part < 0))
            yield [str(line), self.names[row] if self.names else "", (*PARTS, "")[part], reason]


@dataclass(frozen=True)
class Splits:
    info: DataInfo
    train: Split
    valid: Split
    test: Split
    notes: list[str] = field(default_factory=list)
    """For the run's log: what was added, merged or left out on the way."""
    account: Account | None = None

    @classmethod
    def of_nodes(cls, info: DataInfo, whole: Split, parts: np.ndarray, notes: list[str]) -> Splits:
        """Three views of one graph, each with the labels of its own nodes alone."""
        hidden = torch.nan if whole.labels.is_floating_point() else -1
        train, valid, test = (
            Split(
                whole.graphs,
                whole.labels.index_fill(0, torch.from_numpy(np.flatnonzero(parts != part)), hidden),
                "node",
            )
            for part in range(len(PARTS))
        )
        if len(whole) > 1:  # a graph without a label in some split need not be in it
            owners = np.arange(len(whole)).repeat(whole.graphs.node_counts.numpy())
            train, valid, test = (
                own.select(np.unique(owners[is_labelled(own.labels)])) for own in (train, valid, test)
            )
        account = Account(np.where(is_labelled(whole.labels), parts, -1), range(len(parts)))
        return cls(info, train, valid, test, notes, account)


def is_labelled(labels: Tensor) -> np.ndarray:
    return (~labels.isnan().flatten(1).all(1) if labels.is_floating_point() else labels >= 0).numpy()


class Dataset(ABC):
    """A dataset as a recipe names it. The constructor checks its arguments and touches no file.

    Args:
        limit: Use a seeded sample of at most this many graphs from each split.
    """

    def __init__(self, *, limit: int | None = None) -> None:
        if limit is not None and limit < 1:
            raise ValueError(f"limit must be at least 1, got {limit}")
        self.limit = limit

    @abstractmethod
    def describe(self) -> DataInfo:
        """Give the widths and the task without downloading anything. Target scaling may be missing."""

    @abstractmethod
    def load(self, seed: int) -> Splits:
        """Find, download or build the graphs. ``seed`` draws the split, where that is random."""

    def follow(self, run: DataInfo, *, labels: bool) -> None:  # noqa: B027
        """Make the features, and perhaps the labels, as they were made for a run. Most datasets have just one way."""

    def sample(self, rows: int | Sequence[int] | np.ndarray) -> np.ndarray:
        """Apply ``limit`` to a split's rows, or to ``range(rows)``. All runs draw the same sample, so they compare."""
        rows = np.arange(rows) if isinstance(rows, int) else np.asarray(rows, dtype=np.int64)
        return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[: self.limit])]
