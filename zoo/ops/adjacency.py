"""The operator that spectral filters are functions of."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from zoo.ops.sparse import SparsePattern


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The normalised adjacency ``S = D^-1/2 A D^-1/2`` of a symmetric matrix ``A``. The Laplacian is ``I - S``.

    Rows are stored in order of degree, so that a loop over one row's neighbours is as long as the last one and the
    processor predicts its end. Row ``i`` is node ``nodes[i]``, and its neighbours are the rows
    ``neighbours[starts[i]:starts[i + 1]]``.

    Example:
        >>> star = Adjacency.from_edges(torch.tensor([0, 0, 0, 0]), torch.tensor([1, 2, 3, 4]), num_nodes=5)
        >>> star.product(torch.ones(5, 1)).flatten()
        tensor([2.0000, 0.5000, 0.5000, 0.5000, 0.5000])
    """

    nodes: Tensor
    starts: Tensor
    neighbours: Tensor
    weights: Tensor | None = None
    """The float64 entry of ``A`` for each neighbour. None stands for ones."""

    @classmethod
    def from_edges(cls, src: Tensor, dst: Tensor, num_nodes: int, weights: Tensor | None = None) -> Adjacency:
        """Join two nodes if an edge runs either way. Self-loops stay, and none are added.

        Repeated edges add up their weights, and both directions get the larger sum. Without weights they count once.
        """
        pairs = torch.cat([src * num_nodes + dst, dst * num_nodes + src])
        if weights is None:
            pairs = pairs.sort().values.unique_consecutive()
        else:
            pairs, ids = pairs.unique(return_inverse=True)
            zeros = weights.new_zeros(len(pairs), dtype=torch.float64)
            weights = torch.maximum(*(zeros.index_add(0, way, weights.double()) for way in ids.view(2, len(src))))
        row, col = pairs // num_nodes, pairs % num_nodes
        degrees, nodes = row.bincount(minlength=num_nodes).sort(stable=True)
        place = nodes.argsort()
        pairs, order = (place[row] * num_nodes + place[col]).sort()
        starts = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        return cls(nodes, starts, (pairs % num_nodes).int(), None if weights is None else weights[order])

    @property
    def is_learned(self) -> bool:
        return self.weights is not None and self.weights.requires_grad

    @cached_property
    @torch.inference_mode(False)
    def root_degree(self) -> Tensor:
        """For each row, in float64. An isolated node counts as degree 1, so its Laplacian eigenvalue is 1."""
        degree = self.starts.diff().double()
        if self.weights is not None:
            degree = torch.zeros_like(degree).index_add(0, torch.repeat_interleave(self.starts.diff()), self.weights)
        return (degree + (degree == 0)).sqrt()

    def entries(self) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, columns and float64 values of ``S``, in the graph's own node numbers."""
        row, col = torch.repeat_interleave(self.starts.diff()), self.neighbours.long()
        weights = 1 if self.weights is None else self.weights
        return self.nodes[row], self.nodes[col], weights / (self.root_degree[row] * self.root_degree[col])

    def product(self, x: Tensor) -> Tensor:
        """``S x``."""
        pattern, values = self._matrix
        return pattern.spmm(values[x.dtype], x)

    @cached_property
    @torch.inference_mode(False)
    def _matrix(self) -> tuple[SparsePattern, dict[torch.dtype, Tensor]]:
        row, col, values = self.entries()
        row, order = row.sort(stable=True)
        pattern = SparsePattern(row, col[order], (len(self.nodes),) * 2, is_sorted=True)
        return pattern, {dtype: values[order].to(dtype) for dtype in (torch.float32, torch.float64)}
