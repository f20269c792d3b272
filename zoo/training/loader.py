"""A split as batches: shuffled, cut to fit in memory, shared out among processes and put on the device."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from zoo.data.dataset import Split
from zoo.errors import ZooError
from zoo.graph import GraphBatch


@dataclass(frozen=True)
class Loader:
    """Batches of a split. Every process draws the same batches, and takes its own share of each.

    Args:
        batch_size: Graphs in a batch, over all processes.
        transform: Applied to each batch once it is on the device.
        parts: Cut each training batch into this many parts.
        shares: What each graph takes of the memory. Batches are cut so that a process holds at most 1 at a time.
    """

    split: Split
    batch_size: int
    transform: Callable[[GraphBatch], GraphBatch]
    device: torch.device
    parts: int = 1
    shares: np.ndarray | None = None
    rank: int = 0
    world_size: int = 1
    augment: Callable[[int], Split] | None = None
    """Draws the split anew from a seed."""

    def augmented(self, seed: int) -> "Loader":
        return replace(self, split=self.augment(seed)) if self.augment else self

    def shuffled(self, rng: np.random.Generator) -> list[list[np.ndarray]]:
        """Draw an epoch: for each update, the graphs of each of its parts."""
        if min(len(self.split), self.batch_size) < self.world_size:
            raise ZooError(
                f"{self.world_size} processes need a graph each in every batch, but train.batch_size is "
                f"{self.batch_size} and there are {len(self.split)} training graphs. Start fewer processes."
            )
        order = rng.permutation(len(self.split))
        starts = range(self.batch_size, len(order) - self.world_size + 1, self.batch_size)  # no process gets none
        return [self._cut(graphs, self.world_size) for graphs in np.split(order, starts)]

    def in_order(self) -> list[np.ndarray]:
        """This process's batches for evaluation. Each graph is in exactly one process's."""
        own = np.array_split(np.arange(len(self.split)), self.world_size)[self.rank]
        size = math.ceil(self.batch_size / self.world_size)
        return [part for start in range(0, len(own), size) for part in self._cut(own[start : start + size], 1)]

    def share(self, graphs: np.ndarray) -> np.ndarray:
        return graphs[self.rank :: self.world_size]

    def labels(self, graphs: np.ndarray) -> Tensor:
        rows = self.split.graphs.node_rows(graphs) if self.split.level == "node" else graphs
        return self.split.labels[rows].to(self.device)

    def load(self, batches: list[np.ndarray]) -> Iterator[tuple[GraphBatch, Tensor]]:
        for graphs in batches:
            yield self._whole_split if len(self.split) == 1 else self._prepare(graphs)

    @cached_property
    def _whole_split(self) -> tuple[GraphBatch, Tensor]:
        """A single graph is moved and transformed once."""
        return self._prepare(np.arange(1))

    def _prepare(self, graphs: np.ndarray) -> tuple[GraphBatch, Tensor]:
        batch, labels = self.split.take(graphs)
        if self.device.type == "cuda" and len(self.split) > 1:  # a copy from pinned memory does not wait for the GPU
            batch, labels = batch.map_tensors(Tensor.pin_memory), labels.pin_memory()
        elif self.device.type == "cuda":  # the splits of one graph share its operators
            batch = batch.cached(("whole", self.device), partial(batch.to, self.device))
        return self.transform(batch.to(self.device)), labels.to(self.device, non_blocking=True)

    def _cut(self, graphs: np.ndarray, processes: int) -> list[np.ndarray]:
        """Cut a batch into parts that each have a graph for every one of ``processes``."""
        parts = np.array_split(graphs, min(self.parts, len(graphs) // processes))
        if self.shares is None:
            return parts
        return [piece for part in parts for piece in np.split(part, cuts(self.shares[part], processes))]


def cuts(shares: np.ndarray, processes: int = 1) -> list[int]:
    """Where to cut, so that the shares that each process is dealt from a piece add up to 1 at most, or are just one.

    Example:
        >>> cuts(np.array([0.5, 0.5, 0.1, 7, 0.1]))
        [2, 3, 4]
    """
    places, held = [], np.zeros(processes)
    for start in range(0, len(shares) - processes + 1, processes):
        more = shares[start : start + processes]
        if held.any() and (held + more).max() > 1 + 1e-9:
            places.append(start)
            held[:] = 0
        held += more
    return places
