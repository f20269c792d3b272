"""The pair metrics of one graph, as dense matrices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import shortest_path

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.graph.matrices import dense_adjacencies
from zoo.transforms.spectral_metrics import SpectralMetricTransform

BRANCHES = ("low", "high")


def spectral_metrics(g: Graph, k: int) -> dict[str, np.ndarray]:
    """SGA-Former's ``low`` and ``high`` metrics, each ``(nodes, nodes)``."""
    return _dense(g, SpectralMetricTransform(k, keep=1.0), "")


def kept_pairs(g: Graph, k: int, keep: float | Sequence[float], keep_edges: bool = False) -> dict[str, np.ndarray]:
    """The pairs that the ``low`` and the ``high`` branch keep, each ``(nodes, nodes)``."""
    return _dense(g, SpectralMetricTransform(k, keep, keep_edges=keep_edges), "_mask")


def distances(g: Graph) -> np.ndarray:
    """Steps between each two nodes, along edges in either direction; infinite if there is no path."""
    ((_, adjacency),) = dense_adjacencies(_one_graph(g))
    return shortest_path(adjacency, directed=False, unweighted=True)


def _dense(g: Graph, transform: SpectralMetricTransform, suffix: str) -> dict[str, np.ndarray]:
    pairs = transform.apply(_one_graph(g))
    matrices = {}
    for branch in BRANCHES:
        values = pairs.edata[branch + suffix].numpy()
        matrices[branch] = np.zeros((pairs.num_nodes, pairs.num_nodes), values.dtype)
        matrices[branch][pairs.dst.numpy(), pairs.src.numpy()] = values
    return matrices


def _one_graph(g: Graph) -> GraphBatch:
    g = as_batch(g)
    if g.num_graphs != 1:
        raise ValueError(f"expected one graph, got a batch of {g.num_graphs}")
    return replace(g, ndata={}, edata={}).to("cpu")
