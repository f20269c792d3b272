"""Readers for the formats that the node benchmarks are published in.

DGL's classes for them unpickle without limits, write beside their input, renumber nodes or make the features dense.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
import scipy.sparse

from zoo.data.dataset import PARTS
from zoo.data.io.files import reading
from zoo.data.io.pickles import load_pickle

PLANETOID_PARTS = ("test.index", "y", "allx", "ally", "tx", "ty", "graph")


class NodeGraph(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    features: Any
    """A NumPy or SciPy matrix."""
    labels: np.ndarray
    public_splits: list[np.ndarray]


def from_masks(train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> np.ndarray:
    return np.select([np.asarray(mask, bool) for mask in (train, valid, test)], [0, 1, 2], -1).astype(np.int8)


def read_planetoid(files: list[Path]) -> NodeGraph:
    """``files`` follow ``PLANETOID_PARTS``. A node that has no row, as 15 of Citeseer's do, gets no label."""
    with reading(files[0]) as file:
        test = np.loadtxt(file, np.int64, ndmin=1)
    y, allx, ally, tx, ty, neighbours = map(_unpickle, files[1:])
    nodes, ids = np.arange(test.max() + 1), np.r_[: len(ally), test]
    place = scipy.sparse.csr_matrix((np.ones(len(ids)), (ids, np.arange(len(ids)))))
    labels = np.full(len(nodes), -1)
    labels[ids] = np.vstack([ally, ty]).argmax(1)
    public = from_masks(nodes < len(y), nodes < min(len(y) + 500, len(ally)), np.isin(nodes, test))
    return NodeGraph(*_edges(neighbours.items()), place @ scipy.sparse.vstack([allx, tx]), labels, [public])


def read_geom_gcn(files: list[Path], width: int, lists_ones: bool) -> NodeGraph:
    """``files`` are the edges, the nodes and the splits. Rows go by their node id: Actor's are not in order."""
    with reading(files[0]) as file:
        src, dst = np.loadtxt(file, np.int64, skiprows=1, ndmin=2).T
    with reading(files[1]) as file:
        rows = sorted((int(node), cells, int(label)) for node, cells, label in map(bytes.split, list(file)[1:]))
        features = np.zeros((len(rows), width), np.float32)
        for node, cells, _ in rows:
            numbers = np.array(cells.split(b","), np.int64)
            features[node, numbers if lists_ones else slice(None)] = 1 if lists_ones else numbers
    public = []
    for path in files[2:]:
        with reading(path) as file, np.load(file) as masks:
            public.append(from_masks(masks["train_mask"], masks["val_mask"], masks["test_mask"]))
    return NodeGraph(src, dst, features, np.array([label for *_, label in rows]), public)


def read_filtered(files: list[Path]) -> NodeGraph:
    """The files of Platonov et al., which list each undirected edge once."""
    with reading(*files) as file, np.load(file) as data:
        src, dst = np.r_[data["edges"], data["edges"][:, ::-1]].T
        public = from_masks(data["train_masks"], data["val_masks"], data["test_masks"])
        return NodeGraph(src, dst, data["node_features"], data["node_labels"], list(public))


def read_gnn_benchmark(files: list[Path]) -> NodeGraph:
    """The files of Shchur et al."""
    with reading(*files) as file, np.load(file) as data:
        edges, features = (
            scipy.sparse.csr_matrix(
                tuple(data[f"{name}_{part}"] for part in ("data", "indices", "indptr")), data[f"{name}_shape"]
            )
            for name in ("adj", "attr")
        )
        for matrix in edges, features:
            matrix.check_format()
        src, dst = edges.nonzero()
        return NodeGraph(src, dst, features, data["labels"], [])


def read_wiki_cs(files: list[Path]) -> NodeGraph:
    """Validation takes the nodes that the authors set aside for it and for early stopping."""
    with reading(*files) as file:
        data = json.load(file)
        valid = np.logical_or(data["val_masks"], data["stopping_masks"])
        public = from_masks(data["train_masks"], valid, data["test_mask"])
        features = np.array(data["features"], np.float32)
        return NodeGraph(*_edges(enumerate(data["links"])), features, np.array(data["labels"]), list(public))


def read_facebook100(files: list[Path]) -> NodeGraph:
    """The label is the gender, where it is given. The features are the other six columns, each one-hot."""
    with reading(files[0]) as file:
        data = scipy.io.loadmat(file)
        (src, dst), table = data["A"].nonzero(), data["local_info"].astype(np.int64)
    columns = [column[:, None] == np.unique(column) for column in np.delete(table, 1, axis=1).T]
    with reading(files[1]) as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        masks = ([np.isin(np.arange(len(table)), split[part]) for part in PARTS] for split in load_pickle(file))
        public = [from_masks(*each) for each in masks]
    return NodeGraph(src, dst, np.hstack(columns), table[:, 1] - 1, public)


def _unpickle(path: Path) -> Any:
    with reading(path) as file:
        return load_pickle(file)


def _edges(neighbours: Iterable[tuple[int, list[int]]]) -> tuple[np.ndarray, np.ndarray]:
    src, dst = np.array([(node, other) for node, others in neighbours for other in others]).T
    return src, dst
