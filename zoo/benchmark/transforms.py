"""The pair transforms through each of their interfaces, beside the baseline's ``encode``."""

from collections.abc import Iterator

import dgl
import numpy as np

from zoo import RRWPTransform, SpectralMetricTransform
from zoo.benchmark import Options, baseline
from zoo.benchmark.step import case_edges, case_graphs, pair_case
from zoo.benchmark.timing import side_by_side
from zoo.transforms.pipeline import Pipeline


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for name in cases or ["sga_zinc", "sga_mnist", "sga_cifar10", "sga_peptides_func"]:
        yield {"case": name} | _compare(pair_case(name), options.batch_size or 32, options.repeats)


def _compare(case: baseline.PairCase, count: int, repeats: int) -> dict[str, object]:
    edges, store = case_edges(case, count), case_graphs(case, count)
    graphs = [store.take([index]).to_dgl() for index in range(count)]
    transforms = [RRWPTransform(case.steps), *([SpectralMetricTransform(case.hops, case.keep)] if case.hops else [])]
    composed, pipeline, batched = dgl.transforms.Compose(transforms), Pipeline(transforms), dgl.batch(graphs)
    ms = side_by_side(
        {
            "baseline": lambda: [baseline.encode(graph, case) for graph in edges],
            "Compose, each graph": lambda: [composed(g) for g in graphs],
            "Compose, a batch": lambda: composed(batched),
            "Pipeline, each graph": lambda: [pipeline(g) for g in graphs],
            "Pipeline, in the Trainer": lambda: pipeline(store.take(np.arange(count))),
        },
        repeats,
    )
    plain = ms.pop("baseline")
    return {"baseline ms a graph": plain / count, **{f"{name} speed-up": plain / time for name, time in ms.items()}}
