"""Timing that stays fair on a noisy machine."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch


def side_by_side(
    contenders: Mapping[str, Callable[[], object]], repeats: int, device: str = "cpu", warmups: int = 1
) -> dict[str, float]:
    """Return each contender's median milliseconds. They take turns, so that a slow moment hits all of them."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(warmups + repeats):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            if device.startswith("cuda"):
                torch.cuda.synchronize()
            times[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(values[warmups:]) for name, values in times.items()}
