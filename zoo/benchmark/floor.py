"""How far a training step is from the time that its matrix products alone must take."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from zoo.benchmark import Options, baseline
from zoo.benchmark.step import DEFAULT_CASES, INFO, case_graphs, case_model, pair_case
from zoo.benchmark.timing import side_by_side
from zoo.graph import GraphBatch
from zoo.ops.linear import linear
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep
from zoo.training.tasks import task_of


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for name in cases or DEFAULT_CASES:
        yield {"case": name} | _compare(pair_case(name), options.batch_size or 16, options.repeats)


def step_flops(case: baseline.PairCase, g: GraphBatch) -> float:
    """Each product once forward and twice backward, with nothing computed again and nothing unused."""
    dim, branches = case.width, 2 if case.hops else 1
    kept = int(g.edata["low_mask"].sum() + g.edata["high_mask"].sum()) if case.hops else g.num_edges
    first_projection = 2 * (2 * kept + g.num_edges) * (case.steps + 1) * dim  # its input needs no gradient
    later_layers = 3 * (case.layers - 1) * (2 * kept + g.num_edges) * dim**2
    nodes = 3 * case.layers * g.num_nodes * (4 * branches + 4) * dim**2
    return 2 * (first_projection + later_layers + nodes)


def _compare(case: baseline.PairCase, size: int, repeats: int) -> dict[str, object]:
    (model, pipeline), labels = case_model(case), torch.randint(10, (size,))
    batch = pipeline(case_graphs(case, size).take(np.arange(size)))
    step = TrainStep(model, task_of(INFO), TrainSettings())
    square, rows, weight = torch.randn(1024, 1024), torch.randn(32768, 256), torch.randn(128, 256)
    work = {
        "step": lambda: step(replace(batch, derived={}), labels),
        "torch": lambda: square @ square,
        "kernel": lambda: linear(rows, weight, weight[:, 0]),
    }
    ms = side_by_side(work, repeats)
    flops_per_ms = 2 * 1024**3 / min(ms["torch"], ms["kernel"])  # both products have that many
    floor = step_flops(case, batch) / flops_per_ms
    with _CountedOps() as ops:
        work["step"]()
    times = {"best GFLOP/s": flops_per_ms / 1e6, "floor ms": floor, "step ms": ms["step"], "ratio": ms["step"] / floor}
    return times | {"torch ops": ops.count}


class _CountedOps(TorchDispatchMode):
    """Counts those that are not views."""

    count = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not op.is_view
        return op(*args, **kwargs or {})
