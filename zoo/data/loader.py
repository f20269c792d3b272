"""A split as batches: shuffled, cut to fit in memory, shared out among processes and put on the device."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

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
        max_pairs: Cut batches so that the graphs one process holds at a time have about this many node pairs at most.
    """

    split: Split
    batch_size: int
    transform: Callable[[GraphBatch], GraphBatch]
    device: torch.device
    parts: int = 1
    max_pairs: int | None = None
    rank: int = 0
    world_size: int = 1

    def shuffled(self, rng: np.random.Generator) -> list[list[np.ndarray]]:
        """Draw an epoch: for each update, the graphs of each of its parts."""
        if min(len(self.split), self.batch_size) < self.world_size:
            raise ZooError(
                f"{self.world_size} processes need a graph each in every batch, but train.batch_size is "
                f"{self.batch_size} and there are {len(self.split)} training graphs. Start fewer processes."
            )
        order = rng.permutation(len(self.split))
        cuts = range(self.batch_size, len(order) - self.world_size + 1, self.batch_size)  # no process is left empty
        return [self._cut(graphs, self.world_size) for graphs in np.split(order, cuts)]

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
        return self.transform(batch.to(self.device)), labels.to(self.device, non_blocking=True)

    def _cut(self, graphs: np.ndarray, processes: int) -> list[np.ndarray]:
        """Cut a batch into parts that each have a graph for every one of ``processes``."""
        parts = np.array_split(graphs, min(self.parts, len(graphs) // processes))
        if self.max_pairs is None:
            return parts
        capped = []
        for part in parts:
            pairs = self.split.graphs.node_counts.numpy()[part].astype(np.int64) ** 2
            cuts, held = [], np.zeros(processes, np.int64)
            for start in range(0, len(part) - processes + 1, processes):
                more = pairs[start : start + processes]
                if held.any() and (held + more).max() > self.max_pairs:
                    cuts.append(start)
                    held[:] = 0
                held += more
            capped += np.split(part, cuts)
        return capped
