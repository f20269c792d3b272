"""PATTERN and CLUSTER: node classification on graphs from stochastic block models."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, cast

import numpy as np
import torch

from zoo.data.arrays import GraphArrays, build_all
from zoo.data.dataset import PARTS, DataInfo, Split
from zoo.data.io.downloads import Remote, dgl_url
from zoo.data.io.files import load_dgl_graphs, reading
from zoo.data.io.pickles import load_torch
from zoo.data.published.base import PYG_URL, Published, published
from zoo.data.published.block_models import cluster_graph, pattern_graph
from zoo.data.store import GraphStore

PATTERN_INFO = DataInfo("PATTERN", 3, 0, 1, "node", "weighted_binary", "balanced_accuracy")
CLUSTER_INFO = DataInfo("CLUSTER", 7, 0, 6, "node", "weighted_cross_entropy", "balanced_accuracy")


def _split(graphs: GraphStore, info: DataInfo) -> Split:
    """Make the nodes' integer ``feat`` one-hot, and their ``label`` what the loss takes."""
    feat = torch.eye(cast(int, info.node_features))[graphs.ndata["feat"].long().flatten()]
    labels = graphs.ndata["label"].long().flatten()
    graphs = replace(graphs, ndata={"feat": feat}, edata={})
    return Split(graphs, labels.float().unsqueeze(1) if info.outputs == 1 else labels, "node")


class _Official(Published):
    stem: ClassVar[str]

    def files(self) -> list[Path]:
        name = self.info.name
        return published(
            name.lower(),
            [Remote(f"{self.stem}_{part}.bin", dgl_url(f"SBM_{name}.zip")) for part in PARTS],
            [Remote(f"{name}_v2.pt", f"{PYG_URL}/{name}_v2.zip")],
            instead=f"Or add data._block_={name}Generated to your command: like graphs, with no download.",
        )

    def build(self, files: list[Path]) -> list[Split]:
        def from_pyg(g: dict[str, np.ndarray]) -> GraphArrays:
            src, dst = g["edge_index"]
            return GraphArrays(len(g["x"]), src, dst, {"feat": g["x"].argmax(1), "label": g["y"]}, {})

        with reading(files[0]) as file:
            if len(files) == len(PARTS):
                return [
                    _split(GraphStore.from_graphs(self.some(load_dgl_graphs(path)[0])), self.info) for path in files
                ]
            return [_split(GraphStore.from_arrays([*map(from_pyg, self.some(p))]), self.info) for p in load_torch(file)]


class PATTERN(_Official):
    """Find a planted subgraph, from the official files: 10,000 / 2,000 / 2,000 graphs."""

    info, stem = PATTERN_INFO, "SBM_PATTERN"


class CLUSTER(_Official):
    """Find six communities, from the official files: 10,000 / 1,000 / 1,000 graphs."""

    info, stem = CLUSTER_INFO, "CLUSTER"


class _Generated(Published):
    notes = ("Graphs are generated with the published parameters: they are not the benchmark's own.",)
    generate: ClassVar[Callable[[int], GraphArrays]]
    held_out: ClassVar[int]

    def build(self, files: list[Path]) -> list[Split]:
        parts = np.split(np.arange(10_000 + 2 * self.held_out), [10_000, 10_000 + self.held_out])
        drawn = (build_all(type(self).generate, self.sample(rows).tolist(), "Generating") for rows in parts)
        return [_split(GraphStore.from_arrays(graphs), self.info) for graphs in drawn]


class PATTERNGenerated(_Generated):
    """PATTERN's task and sizes, on graphs drawn anew with the published parameters. It needs no download."""

    info, generate, held_out = PATTERN_INFO, pattern_graph, 2000


class CLUSTERGenerated(_Generated):
    """CLUSTER's task and sizes, on graphs drawn anew with the published parameters. It needs no download."""

    info, generate, held_out = CLUSTER_INFO, cluster_graph, 1000
