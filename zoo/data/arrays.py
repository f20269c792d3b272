"""Build graphs as NumPy arrays, on every core. Workers start fast because nothing here imports torch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import joblib
import numpy as np
from tqdm.auto import tqdm

Item = TypeVar("Item")
Built = TypeVar("Built")

MAX_NODES = 1000
"""The largest of a user's many graphs that is taken: pair attention needs memory for the square of this."""
CHUNK = 128


class GraphArrays(NamedTuple):
    num_nodes: int
    src: np.ndarray
    dst: np.ndarray
    ndata: dict[str, np.ndarray]
    edata: dict[str, np.ndarray]


def size_fault(nodes: int, unit: str = "nodes") -> str:
    """Why one of a user's many graphs cannot be taken, if its size is the reason."""
    if nodes > MAX_NODES:
        return f"{nodes} {unit}, over the limit of {MAX_NODES}"
    return "" if nodes else f"no {unit}"


def graph_or_fault(to_graph: Callable[[Item], GraphArrays], item: Item) -> GraphArrays | str:
    try:
        return to_graph(item)
    except ValueError as error:
        return str(error)


def build_all(
    function: Callable[[Item], Built], items: Sequence[Item], description: str, parallel_from: int = 2048
) -> list[Built]:
    """Return ``function`` of each item, in order, using as many processes as torch has threads.

    Fewer than ``parallel_from`` items are built in this process, since they are done before workers would start.
    """
    import torch

    jobs = torch.get_num_threads() if len(items) >= parallel_from else 1
    tasks = (joblib.delayed(_map)(function, items[start : start + CHUNK]) for start in range(0, len(items), CHUNK))
    built: list[Built] = []
    with tqdm(total=len(items), desc=description, unit="graph", leave=False, disable=None, delay=1) as progress:
        for chunk in joblib.Parallel(jobs, return_as="generator", max_nbytes=None)(tasks):
            built += chunk
            progress.update(len(chunk))
    return built


def _map(function: Callable[[Item], Built], items: Sequence[Item]) -> list[Built]:
    return [function(item) for item in items]
