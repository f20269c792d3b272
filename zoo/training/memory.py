"""How much memory each graph takes in a training step, so that a batch that would not fit can be cut."""

import copy
import os
import resource
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import nn

from zoo.data.dataset import Split
from zoo.data.store import GraphStore
from zoo.stack import event_time
from zoo.training import distributed
from zoo.training.padded_loader import count_pairs
from zoo.training.settings import TrainSettings
from zoo.training.step import autocast
from zoo.transforms.pipeline import Pipeline

PROBE_CELLS = 1 << 16
TRANSFORM_BYTES = 1024
"""More than the pair transforms take for one pair of nodes."""


def memory_shares(
    model: nn.Module, pipeline: Pipeline, stores: list[GraphStore], settings: TrainSettings, device: torch.device
) -> list[np.ndarray | None]:
    """For each store, the share of a step's memory that each graph takes, or None if every batch fits.

    A trial step on graphs of the first store gives the cost. It grows at most as the nodes, edges or pairs do.
    """
    room, per_step = step_memory(settings, device), -(-settings.batch_size // distributed.world_size())

    def fits(shares: np.ndarray) -> bool:
        return len(shares) == 1 or np.sort(shares)[-per_step:].sum() <= 1

    cells = [store.node_counts.numpy().astype(np.int64) ** 2 for store in stores]
    most_per_cell = TRANSFORM_BYTES + sum(4 * len(weight) for weight in model.parameters() if weight.dim())
    if all(fits(own * most_per_cell / room) for own in cells):
        return [None] * len(stores)
    larger_half = cells[0].argsort(kind="stable")[len(cells[0]) // 2 :]
    probe = stores[0].select(larger_half[: 1 + np.searchsorted(cells[0][larger_half].cumsum(), PROBE_CELLS)])

    def trial() -> None:
        batch = pipeline(probe.take(np.arange(len(probe))).to(device))
        with autocast(device, settings.precision):
            outputs = twin(batch)
        outputs.sum().backward()

    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        twin = copy.deepcopy(model).to(device).train()
        share = max(distributed.gather(peak_bytes(trial, device))) / room
    unit = _sizes(probe, count_pairs(probe, pipeline)).sum(0).clip(min=1)
    found: list[np.ndarray | None] = []
    for store, pairs in zip(stores, cells, strict=True):
        if not fits(shares := share * (_sizes(store, pairs) / unit).max(1)):  # only then is the pruner asked
            shares = share * (_sizes(store, count_pairs(store, pipeline)) / unit).max(1)
        found.append(None if fits(shares) else shares)
    return found


def step_memory(settings: TrainSettings, device: torch.device) -> float:
    """The bytes that a step may take. They do not depend on what else is running, so that a run repeats."""
    if device.type == "cuda":
        return 0.7 * torch.cuda.get_device_properties(device).total_memory
    limits = [psutil.virtual_memory().total]
    for file in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        limits += [int(text)] if file.exists() and (text := file.read_text().strip()).isdigit() else []
    limits += [max(limit // 2, limit - 2**32) for limit in resource.getrlimit(resource.RLIMIT_AS)[:1] if limit > 0]
    own = min(limits) / 2 / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(distributed.gather(min(own, (settings.cpu_memory or np.inf) * 1e9)))


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most tensor memory that ``work`` holds at once, beyond what was there before."""
    if device.type == "cuda":
        torch.cuda.init()
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "5")  # or the profiler announces itself
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        work()
    events = (event for event in profile.kineto_results.events() if event.name() == "[memory]")  # type: ignore[union-attr]
    return max(accumulate(event.nbytes() for event in sorted(events, key=event_time)))


def _sizes(store: GraphStore, pairs: np.ndarray) -> np.ndarray:
    nodes = store.node_counts.numpy().astype(np.int64)
    return np.column_stack([nodes, store.edge_counts, nodes**2, pairs])


def memory_remedy(settings: TrainSettings, train: Split, model: nn.Module) -> str:
    remedies = []
    if len(train) > 1:
        pairs = float(train.graphs.node_counts.double().square().mean()) * settings.batch_size / settings.accumulate
        cap = max(1, int(min(pairs / distributed.world_size(), settings.max_pairs or pairs) / 2))
        remedies += [f"train.accumulate={2 * settings.accumulate} (each batch in smaller parts)"]
        remedies += [f"train.max_pairs={cap} (fewer large graphs at a time)"]
    if getattr(model, "recompute", None) is False:
        remedies += ["model.recompute=true (layers run again in the backward pass)"]
    return "Try " + ", or ".join([*remedies, "a smaller model through `vars`"]) + "."
