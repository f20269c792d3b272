"""A graph's normalised Laplacian, as a sparse operator or as its eigenbasis."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.cache import cached_tensors
from zoo.graph.batch import GraphBatch, as_batch
from zoo.graph.blocks import to_blocks
from zoo.graph.pairs import input_edges
from zoo.graph.weights import edge_weights
from zoo.ops.adjacency import Adjacency
from zoo.ops.eigenbasis import BLOCK

log = logging.getLogger(__name__)

ON_DISK_FROM = 1500
"""Smaller graphs are decomposed in under half a second."""

_WEIGHTS = "laplacian_weights"
_MATRICES: WeakKeyDictionary[Any, GraphBatch] = WeakKeyDictionary()


class Eigenbasis(NamedTuple):
    """Each graph's eigenpairs, in float64 ``(graphs, rank)`` and ``(graphs, rank, nodes)``, padded with zeros.

    Pairs with eigenvalue 1 may be missing: they do not count in ``h(L) = h(1) I + U (h(values) - h(1)) U^T``. Twin
    nodes make that a large share of many real graphs.
    """

    values: Tensor
    vectors: Tensor


def as_structure(graph: Any, eweight_name: str | None, device: torch.device) -> GraphBatch:
    """The input edges of a graph, or the entries of a square ``dgl.sparse.SparseMatrix``, with their weights alone."""
    is_matrix = type(graph).__name__ == "SparseMatrix"
    g = _of_matrix(graph, eweight_name) if is_matrix else input_edges(as_batch(graph), eweight_name)
    weights, bare = edge_weights(g, eweight_name), replace(g, ndata={}, edata={}, pairs=None)
    if g.device != device:
        bare = g.cached(("on", device), lambda: bare.to(device))
    if weights is None:
        return bare
    # What follows from the weights is kept for as long as they have the same values.
    known, derived = bare.derived.get(("weights", eweight_name), (None, {}))
    if weights.requires_grad or known is None or not known.equal(weights.to(known)):
        with torch.inference_mode(False):
            known, derived = weights.to(device, torch.float64, copy=True), {}
        if not weights.requires_grad:
            bare.derived["weights", eweight_name] = known, derived
    return replace(bare, edata={_WEIGHTS: known}, derived=derived)


def _of_matrix(matrix: Any, eweight_name: str | None) -> GraphBatch:
    if matrix not in _MATRICES:
        size, columns = matrix.shape
        if size != columns:
            raise ValueError(f"an adjacency matrix must be square, got {matrix.shape}")
        row, col = (ids.long() for ids in matrix.coo())
        _MATRICES[matrix] = GraphBatch(row, col, row.new_tensor([size]), size, size)
    return _MATRICES[matrix].with_data(edata={eweight_name: matrix.val} if eweight_name else None)


def adjacency(g: GraphBatch) -> Adjacency:
    return g.cached("adjacency", lambda: Adjacency.from_edges(g.src, g.dst, g.num_nodes, g.edata.get(_WEIGHTS)))


def eigenbasis(g: GraphBatch, dtype: torch.dtype) -> Eigenbasis:
    """Decompose in float64 and keep the vectors as ``dtype``: with the graph and, for a large one, in the cache."""

    def build() -> Eigenbasis:
        if g.num_graphs > 1 or g.num_nodes < ON_DISK_FROM:
            return Eigenbasis(**_decompose(g, dtype))
        key = [str(dtype), *(part.cpu().numpy() for part in adjacency(g).entries()), g.num_nodes]
        stored = cached_tensors("eigenbasis", key, lambda: {n: part.cpu() for n, part in _decompose(g, dtype).items()})
        return Eigenbasis(**{name: part.to(g.device, copy=True) for name, part in stored.items()})

    return g.cached(("eigenbasis", dtype), build)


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
