"""Replay a function of padded batches, so that its thousands of small kernels cost one launch."""

import logging
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.graph import GraphBatch

log = logging.getLogger(__name__)

Function = Callable[[GraphBatch, Tensor], tuple[Tensor, ...]]


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensor | None
    outputs: tuple[Tensor, ...]


class Replayed:
    """Call ``function(batch, labels)`` on a GPU, through one CUDA graph for each size of batch.

    The first batch of a size is an ordinary call. That is also the warm-up, and capture runs nothing, so every batch
    counts exactly once. Batches come from the host through pinned memory, and a replay waits for nothing, so the host
    prepares the next ones while the GPU works. If capture fails, all later calls are ordinary ones.

    A batch without padding is on the device already, and stays as it is, with its labels. It gets a graph of its own.

    Args:
        function: Must update its state in place, and draw random numbers from torch alone.
        abandon: Clears what ``function`` leaves behind if its capture stops halfway.
    """

    def __init__(self, function: Function, device: torch.device, abandon: Callable[[], None] = lambda: None) -> None:
        self.function, self.device, self.abandon = function, device, abandon
        self.captures: dict[Hashable, _Capture] = {}
        self.capturing, self.most_pairs = True, 0
        self.stream = torch.cuda.Stream(device)

    def __call__(self, batch: GraphBatch, labels: Tensor) -> tuple[Tensor, ...]:
        tensors, inputs = _tensors(batch, labels) if batch.padding else [], None
        bounds = batch.num_nodes, batch.max_nodes, batch.max_pairs, batch.max_cells
        size = (*bounds, *(tensor.shape for tensor in tensors)) if batch.padding else batch
        if capture := self.captures.get(size):
            if capture.inputs is not None:
                capture.inputs.copy_(_packed(tensors), non_blocking=True)
            capture.graph.replay()
            # The graphs share their memory, so the next replay of any of them may overwrite these.
            return tuple(output.clone() for output in capture.outputs)

        if batch.padding:
            if (pairs := batch.max_pairs or 0) > self.most_pairs:
                self.most_pairs = pairs
                self._release()  # the smaller graphs' blocks are of no use to this one, but its are to them
            inputs = _packed(tensors).to(self.device, non_blocking=True)
            placed = dict(zip(map(id, tensors), _views(inputs, tensors), strict=True))
            batch, labels = batch.map_tensors(lambda tensor: placed[id(tensor)]), placed[id(labels)]
        with self._on_own_stream():
            outputs = self._run(batch, labels)
        if self.capturing:
            self._capture(size, batch, labels, inputs)
        return tuple(output.clone() for output in outputs)  # one may be an input, which the next batch overwrites

    def _run(self, batch: GraphBatch, labels: Tensor) -> tuple[Tensor, ...]:
        # A copy of a padded batch, so that nothing which one call caches on it is left out of the next.
        return self.function(batch.map_tensors(Tensor.detach) if batch.padding else batch, labels)

    def _capture(self, size: Hashable, batch: GraphBatch, labels: Tensor, inputs: Tensor | None) -> None:
        graph = torch.cuda.CUDAGraph()
        pool = next((capture.graph.pool() for capture in self.captures.values()), None)
        try:
            with torch.cuda.graph(graph, pool, self.stream, capture_error_mode="thread_local"), _waiting_refused():
                outputs = self._run(batch, labels)
        except RuntimeError as error:
            log.warning(f"Going on without CUDA graphs, which is slower: {error}")
            self.capturing = False
            self._release()
            self.abandon()
        else:
            self.captures[size] = _Capture(graph, inputs, outputs)

    def _release(self) -> None:
        if self.captures:
            torch.cuda.synchronize(self.device)
            self.captures.clear()

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """cuBLAS sets up a workspace for each stream, which must happen before a capture on it."""
        caller = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(caller)
        with torch.cuda.stream(self.stream):
            yield
        caller.wait_stream(self.stream)


@contextmanager
def _waiting_refused() -> Iterator[None]:
    """Make torch raise before it waits for the device. If CUDA itself refused, the process could not recover."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        try:
            torch.cuda.set_sync_debug_mode("error")
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)


def _packed(tensors: list[Tensor]) -> Tensor:
    """One piece of pinned memory, so that one copy moves them all."""
    memory = torch.empty(sum(map(_room, tensors)), dtype=torch.uint8, device="cpu", pin_memory=True)
    for view, tensor in zip(_views(memory, tensors), tensors, strict=True):
        view.copy_(tensor)
    return memory


def _views(memory: Tensor, tensors: list[Tensor]) -> Iterator[Tensor]:
    for part, like in zip(memory.split([*map(_room, tensors)]), tensors, strict=True):
        yield part[: like.nbytes].view(like.dtype).view(like.shape).data  # with a version of its own


def _room(tensor: Tensor) -> int:
    return -(-tensor.nbytes // 256) * 256


def _tensors(batch: GraphBatch, labels: Tensor) -> list[Tensor]:
    return [
        batch.src,
        batch.dst,
        batch.sizes,
        *batch.ndata.values(),
        *batch.edata.values(),
        *(batch.padding or ()),
        labels,
    ]
