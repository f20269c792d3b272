"""Splits of the nodes of one graph. A split gives each node its part: 0 train, 1 validation, 2 test, -1 none."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from zoo.data.dataset import PARTS, DataInfo, Split, Splits, is_labelled
from zoo.data.store import GraphStore
from zoo.errors import ZooError


def random_split(labelled: np.ndarray, seed: int) -> np.ndarray:
    """Deal the labelled nodes 60/20/20, whatever their class.

    Example:
        >>> np.bincount(random_split(np.ones(10, bool), seed=0))
        array([6, 2, 2])
    """
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(labelled))
    return _deal(len(labelled), nodes, np.arange(len(nodes)) < round(0.6 * len(nodes)))


def capped_split(classes: np.ndarray, seed: int) -> np.ndarray:
    """GrokFormer's "60/20/20": training takes the same number from each class, or all of a smaller class.

    So the small classes are rare or absent among the other nodes, which makes some tasks easier.

    Example:
        >>> np.bincount(capped_split(np.array([0] * 8 + [1] * 2), seed=0))
        array([5, 2, 3])
    """
    rng, known = np.random.default_rng(seed), np.unique(classes[classes >= 0])
    nodes = rng.permutation(np.flatnonzero(classes >= 0))
    training = np.zeros(len(nodes), bool)
    for label in known:
        training[np.flatnonzero(classes[nodes] == label)[: round(0.6 * len(nodes) / len(known))]] = True
    shuffle = rng.permutation(len(nodes))  # in the first order, what is left of a large class comes early
    return _deal(len(classes), nodes[shuffle], training[shuffle])


def _deal(num_nodes: int, shuffled: np.ndarray, training: np.ndarray) -> np.ndarray:
    parts = np.full(num_nodes, -1, np.int8)
    parts[shuffled] = np.where(training, 0, 2)
    parts[shuffled[~training][: round(0.2 * len(shuffled))]] = 1
    return parts


def from_masks(train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> np.ndarray:
    return np.select([np.asarray(mask, bool) for mask in (train, valid, test)], [0, 1, 2], -1).astype(np.int8)


def one_graph(src: Tensor, dst: Tensor, feat: Tensor) -> GraphStore:
    return GraphStore(torch.tensor([len(feat)]), torch.tensor([len(src)]), src, dst, {"feat": feat})


def split_nodes(info: DataInfo, graph: GraphStore, labels: Tensor, parts: np.ndarray, notes: list[str]) -> Splits:
    """Three views of one graph, each with the labels of its own nodes alone."""
    hidden = torch.nan if labels.is_floating_point() else -1
    splits, counts = [], []
    for index, name in enumerate(PARTS):
        own = labels.clone()
        own[torch.from_numpy(parts != index)] = hidden
        counts.append(int(is_labelled(own).sum()))
        if not counts[-1]:
            raise ZooError(
                f"{info.name}: no labelled node is in the {name} split ({is_labelled(labels).sum()} in all)."
            )
        splits.append(Split(graph, own, "node"))
    sizes = "Labelled nodes: {:,} train, {:,} valid, {:,} test.".format(*counts)
    return Splits(info, splits[0], splits[1], splits[2], [*notes, sizes])


def describe_edges(graph: GraphStore) -> str:
    """Say what reading the graph as undirected does to it."""
    whole = graph.take(np.arange(len(graph)))
    nodes, src, dst = whole.num_nodes, whole.src, whole.dst
    listed = (src * nodes + dst).sort().values.unique_consecutive()
    pairs = len((src.minimum(dst) * nodes + src.maximum(dst)).sort().values.unique_consecutive())
    loops = int((listed // nodes == listed % nodes).sum())
    return (
        f"{nodes:,} nodes and {len(src):,} edges. Spectral filters read them as undirected: {len(src) - len(listed):,} "
        f"repeats are merged, {2 * pairs - loops - len(listed):,} reverse edges added and {loops:,} self-loops kept."
    )
