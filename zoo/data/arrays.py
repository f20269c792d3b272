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
    work = joblib.Parallel(jobs, return_as="generator", batch_size=128, max_nbytes=None)
    built = work(map(joblib.delayed(function), items)) if jobs > 1 else map(function, items)
    return list(tqdm(built, description, len(items), unit="graph", leave=False, disable=None, delay=1))
