"""A training step of each GraphGPS recipe, beside the same layers in PyTorch Geometric.

Both sides share the encoders, head, loss and optimiser, so only the layers differ.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

import dgl
import numpy as np
import torch
from torch import Tensor, nn

from zoo.assembly import build_model
from zoo.benchmark import Options
from zoo.benchmark.baseline import chain_graph, knn_graph
from zoo.benchmark.peers import import_peer
from zoo.benchmark.timing import side_by_side
from zoo.config.recipe import load_recipe
from zoo.data.published.block_models import cluster_graph, pattern_graph
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.graph import GraphBatch, as_batch
from zoo.training.step import TrainStep
from zoo.training.tasks import task_of

CASES: dict[str, Callable[[np.random.Generator], tuple]] = {
    "gps_cluster": lambda rng: cluster_graph(int(rng.integers(10_000))),
    "gps_pattern": lambda rng: pattern_graph(int(rng.integers(10_000))),
    "gps_cifar10": lambda rng: knn_graph(rng, int(rng.integers(100, 136))),
    "gps_mnist": lambda rng: knn_graph(rng, int(rng.integers(66, 76))),
    "gps_zinc": lambda rng: chain_graph(rng, int(rng.integers(15, 32))),
}
"""Each gives a node count, senders and receivers, for a graph like those of the recipe's dataset."""


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    if unknown := [case for case in cases if case not in CASES]:
        raise ZooError(f"{unknown[0]}: no such case. There are: {', '.join(CASES)}")
    for case in cases or CASES:
        experiment = Experiment(load_recipe(case), options.device)
        batch, labels = synthetic_batch(case, experiment, options.batch_size or experiment.settings.batch_size)
        batch, labels = batch.to(experiment.device), labels.to(experiment.device)
        ours, _ = build_model(experiment.recipe, experiment.info)
        contenders = {}
        for name, model in ("PyG", with_pyg_layers(ours)), ("zoo", ours):
            step = TrainStep(model.to(batch.device), task_of(experiment.info), experiment.settings)
            # A fresh batch each time, as in training: nothing derived from the edges is kept.
            contenders[name] = lambda step=step, batch=batch, labels=labels: step(replace(batch, derived={}), labels)
        ms = side_by_side(contenders, options.repeats, options.device)
        row = {"recipe": case, "graphs": batch.num_graphs, "PyG ms": ms["PyG"], "zoo ms": ms["zoo"]}
        yield row | {"speed-up": ms["PyG"] / ms["zoo"]}


def with_pyg_layers(model: nn.Module) -> nn.Module:
    layer = import_peer("zoo.benchmark.pyg_layers").PyGLayer
    twin = copy.deepcopy(model)
    twin.layers = nn.ModuleList(layer(source, last=source is twin.layers[-1]) for source in twin.layers)
    return twin


def synthetic_batch(case: str, experiment: Experiment, size: int) -> tuple[GraphBatch, Tensor]:
    rng, info, graphs = np.random.default_rng(0), experiment.info, []
    for _ in range(size):
        nodes, src, dst, *_ = CASES[case](rng)
        g = dgl.graph((src.astype(np.int64), dst.astype(np.int64)), num_nodes=nodes)
        for data, rows, features in (g.ndata, nodes, info.node_features), (g.edata, len(src), info.edge_features):
            if isinstance(features, int):
                data["feat"] = torch.randn(rows, features)
            else:
                data["feat"] = torch.randint(min(features), (rows, len(features)))
        graphs.append(dgl.transforms.Compose(experiment.pipeline.per_graph)(g))
    batch = as_batch(dgl.batch(graphs))
    rows = batch.num_nodes if info.level == "node" else size
    return batch, torch.randint(info.outputs, (rows,)) if "cross_entropy" in info.loss else torch.rand(rows, 1).round()
