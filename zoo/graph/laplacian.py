"""A graph's normalised Laplacian, as a sparse operator or as its eigenbasis."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.cache import cached_tensors
from zoo.graph.batch import GraphBatch, as_batch
from zoo.graph.blocks import to_blocks
from zoo.ops.adjacency import Adjacency
from zoo.ops.cpu.eigenbasis import BLOCK

log = logging.getLogger(__name__)

ON_DISK_FROM = 1500
"""Smaller graphs are decomposed in under half a second."""

_MATRICES: WeakKeyDictionary[Any, GraphBatch] = WeakKeyDictionary()


class Eigenbasis(NamedTuple):
    """Each graph's eigenpairs, in float64 ``(graphs, rank)`` and ``(graphs, rank, nodes)``, padded with zeros.

    Pairs with eigenvalue 1 may be missing: they do not count in ``h(L) = h(1) I + U (h(values) - h(1)) U^T``. Twin
    nodes make that a large share of many real graphs.
    """

    values: Tensor
    vectors: Tensor


def as_structure(graph: Any) -> GraphBatch:
    """View a graph, or the stored entries of a square ``dgl.sparse.SparseMatrix``, as tensors."""
    if type(graph).__name__ != "SparseMatrix":  # by name, because dgl.sparse does not load on every stack
        return as_batch(graph)
    if graph not in _MATRICES:
        size, columns = graph.shape
        if size != columns:
            raise ValueError(f"an adjacency matrix must be square, got {graph.shape}")
        row, col = (ids.long() for ids in graph.coo())
        _MATRICES[graph] = GraphBatch(row, col, row.new_tensor([size]), size, size)
    return _MATRICES[graph]


def adjacency(g: GraphBatch) -> Adjacency:
    return g.cached("adjacency", lambda: Adjacency.from_edges(g.src, g.dst, g.num_nodes))


def eigenbasis(g: GraphBatch, dtype: torch.dtype) -> Eigenbasis:
    """Decompose in float64 and keep the vectors as ``dtype``: with the graph and, for a large one, in the cache."""

    def build() -> Eigenbasis:
        if g.num_graphs > 1 or g.num_nodes < ON_DISK_FROM:
            return Eigenbasis(**_decompose(g, dtype))
        key = [str(dtype), *(part.cpu().numpy() for part in adjacency(g).entries()[:2]), g.num_nodes]
        stored = cached_tensors("eigenbasis", key, lambda: _decompose(g, dtype))
        return Eigenbasis(**{name: part.to(g.device, copy=True) for name, part in stored.items()})

    return g.cached(("eigenbasis", dtype, g.num_graphs), build)


def _decompose(g: GraphBatch, dtype: torch.dtype) -> dict[str, Tensor]:
    if g.max_nodes >= ON_DISK_FROM:
        log.info("Finding the eigenbasis of %d nodes, which suits this filter better than a series.", g.max_nodes)
    row, col, entries = adjacency(g).entries()
    dense = entries.new_zeros(g.num_nodes, to_blocks(g, entries.new_empty(g.num_nodes, 0)).shape[1])
    dense[row, col - g.node_starts[g.graph_ids[col]]] = entries
    values, vectors = torch.linalg.eigh(to_blocks(g, dense))
    needed = (values.abs() > 1e-12).any(0)
    values, vectors = values[:, needed], vectors.mT.to(dtype)[:, needed]
    spare = -values.shape[1] % BLOCK
    return {"values": 1 - F.pad(values, (0, spare)), "vectors": F.pad(vectors, (0, 0, 0, spare)).contiguous()}
