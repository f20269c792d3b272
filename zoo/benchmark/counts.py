"""What a training step asks of a GPU, counted on a simulated one."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from zoo.benchmark import Options, simulated_gpu
from zoo.errors import ZooError


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    if not simulated_gpu.is_available():
        raise ZooError("The simulated GPU needs Linux, a C compiler and torch 2.2.1.")
    for name in cases or ["sga_mnist"]:
        for kernels in "counted", "missing":
            command = [sys.executable, "-m", __name__, name, str(options.batch_size or 0)]
            printed = subprocess.check_output(command, env=os.environ | {"SIMULATED_KERNELS": kernels})
            yield from map(json.loads, printed.splitlines())


def measure(build: Callable[[], Callable[[], object]]) -> dict[str, Any]:
    """The second step's counts, and the peak memory of both. The simulated card must be plugged in."""
    cuda, counts = import_module("torch").cuda, import_module("zoo.benchmark.simulated_gpu.operations").counts
    before = cuda.memory_allocated()
    cuda.reset_peak_memory_stats()
    (step := build())()
    counts.launches, counts.waits = [], []
    step()
    moved, peak = sum(size for _, size in counts.launches), cuda.max_memory_allocated() - before
    return {
        "launches": len(counts.launches),
        "GB moved": moved / 1e9,
        "waits": len(counts.waits),
        "peak MB": peak / 2**20,
    }


def _print_rows(name: str, batch_size: str) -> None:
    import_module("zoo.benchmark.simulated_gpu.card")
    from zoo.benchmark import baseline, step

    case, size = step.pair_case(name), int(batch_size) or step.PAPER_BATCH_SIZES.get(name, 64)
    builders = {"zoo": lambda: step.gpu_step(case, size, "fp32")}
    if os.environ["SIMULATED_KERNELS"] == "missing":
        builders = {"zoo without kernels": builders["zoo"], "baseline": lambda: baseline.pair_step(case, size, "cuda")}
    for label, build in builders.items():
        print(json.dumps({"case": name, "batch": size, "step": label} | measure(build)))


if __name__ == "__main__":
    _print_rows(*sys.argv[1:])
