"""The default recipe for a user's graph, with no key set, beside boosted trees on the means of the neighbours."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace

import dgl
import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, roc_auc_score

from zoo.benchmark import Options
from zoo.benchmark.table import mean_and_spread
from zoo.config.recipe import in_memory, load_recipe
from zoo.data.dataset import Splits, is_labelled
from zoo.data.published.node_benchmarks import Cora, heterophilous_file
from zoo.data.published.node_formats import read_filtered
from zoo.errors import ZooError
from zoo.experiment import Experiment

CASES = ("minesweeper", "tolokers", "chameleon_filtered", "squirrel_filtered", "cora")
SEEDS = (5, 6, 7, 8, 9)
"""Each picks an official split, or draws Cora's. The recipe was chosen on the first five."""
HOPS = 3


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for name in (name for name in cases if name not in CASES):
        raise ZooError(f"unknown case {name!r}. The cases are: {', '.join(CASES)}")
    logging.getLogger("zoo").setLevel(logging.WARNING)  # keeps the table in one piece
    for name in cases or CASES:
        g, ours, theirs, seconds = users_graph(name), [], [], 0.0
        experiment = Experiment(in_memory(load_recipe("grokformer_custom")), options.device, g)
        for seed in SEEDS:
            start, splits = time.perf_counter(), experiment.load(seed)
            ours.append(100 * experiment.fit(splits, replace(experiment.settings, seed=seed))["test"])
            seconds += time.perf_counter() - start
            theirs.append(100 * trees_score(g, splits, seed))
        yield {
            "data": name,
            "metric": experiment.info.metric,
            "grokformer_custom": mean_and_spread(ours, 2),
            "trees": mean_and_spread(theirs, 2),
            "seconds a run": seconds / len(SEEDS),
        }


def users_graph(name: str) -> dgl.DGLGraph:
    """The graph as a user would hand it in: with features, labels, and any masks."""
    source = Cora().read(Cora().files()) if name == "cora" else read_filtered(heterophilous_file(name))
    g = dgl.graph((source.src.copy(), source.dst.copy()), num_nodes=len(source.labels))
    features = source.features.toarray() if name == "cora" else source.features
    g.ndata.update(feat=torch.tensor(features, dtype=torch.float32), label=torch.tensor(source.labels))
    for part, mask in enumerate(() if name == "cora" else ("train_mask", "val_mask", "test_mask")):
        g.ndata[mask] = torch.tensor(part == np.array(source.public_splits).T)
    return g


def trees_score(g: dgl.DGLGraph, splits: Splits, seed: int) -> float:
    """Each node's features, its degree, and their means over up to three steps. Words are cut to 64 components."""
    g, feat = dgl.to_bidirected(g), g.ndata["feat"]
    torch.manual_seed(seed)
    feat = feat @ torch.pca_lowrank(feat, 64)[2] if feat.shape[1] > 64 else feat
    columns = [torch.cat([feat, g.in_degrees().float().log1p().unsqueeze(1)], dim=1)]
    for _ in range(HOPS):
        columns.append(dgl.ops.copy_u_mean(g, columns[-1]))
    x, (train, test) = (
        torch.cat(columns, dim=1).numpy(),
        (is_labelled(own.labels) for own in (splits.train, splits.test)),
    )
    trees = HistGradientBoostingClassifier(random_state=seed).fit(x[train], splits.train.labels[train].flatten())
    truth = splits.test.labels[test].flatten()
    if splits.info.metric == "roc_auc":
        return roc_auc_score(truth, trees.predict_proba(x[test])[:, 1])
    return accuracy_score(truth, trees.predict(x[test]))
