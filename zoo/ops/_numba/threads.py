"""Threads for numba kernels.

Numba's OpenMP layer binds to the runtime that torch has loaded, so kernels and torch ops share one pool.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch

from zoo.ops._numba.compiling import compiled


def threaded(function: Any) -> Callable[..., Any]:
    """Compile a function with a ``numba.prange`` loop to run on as many threads as torch uses.

    On one thread, or when called with ``alone=True``, no pool is touched. That is quicker for a small job, and keeps
    kernels safe in the forked workers of a data loader.
    """
    serial, parallel = compiled()(function), compiled(parallel=True)(function)

    def run(*args: Any, alone: bool = False) -> Any:
        threads = 1 if alone else thread_count()
        if threads == 1:
            return serial(*args)
        _start_pool()
        numba.set_num_threads(threads)
        return parallel(*args)

    return run


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def even_cuts(cumulative_work: np.ndarray) -> np.ndarray:
    """Cut items into one run for each thread, of about equal work. ``cumulative_work`` starts at 0."""
    items = len(cumulative_work) - 1
    runs = min(thread_count(), items)
    if runs <= 1:
        return np.array([0, items])
    return np.append(cumulative_work.searchsorted(np.arange(runs) * (cumulative_work[-1] / runs)), items)


@cache
def _start_pool() -> None:
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)  # starting numba's pool resets the count that both share
