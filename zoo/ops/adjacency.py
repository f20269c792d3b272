"""The operator that spectral filters are functions of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from zoo.ops.sparse import SparsePattern


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The normalised adjacency ``S = D^-1/2 A D^-1/2`` of a symmetric 0/1 matrix ``A``. The Laplacian is ``I - S``.

    Rows are stored in order of degree, so that a loop over one row's neighbours is as long as the last one and the
    processor predicts its end. Row ``i`` is node ``nodes[i]``, and its neighbours are the rows
    ``neighbours[starts[i]:starts[i + 1]]``.

    Example:
        >>> star = Adjacency.from_edges(torch.tensor([0, 0, 0, 0]), torch.tensor([1, 2, 3, 4]), num_nodes=5)
        >>> star.product(torch.float32)(torch.ones(5, 1)).flatten()
        tensor([2.0000, 0.5000, 0.5000, 0.5000, 0.5000])
    """

    nodes: Tensor
    starts: Tensor
    neighbours: Tensor

    @classmethod
    def from_edges(cls, src: Tensor, dst: Tensor, num_nodes: int) -> Adjacency:
        """Join two nodes if an edge runs either way, however often. Self-loops stay, and none are added."""
        pairs = torch.cat([src * num_nodes + dst, dst * num_nodes + src]).sort().values.unique_consecutive()
        row, col = pairs // num_nodes, pairs % num_nodes
        degrees, nodes = row.bincount(minlength=num_nodes).sort(stable=True)
        place = nodes.argsort()
        neighbours = (place[row] * num_nodes + place[col]).sort().values % num_nodes
        return cls(nodes, torch.cat([degrees.new_zeros(1), degrees.cumsum(0)]), neighbours.int())

    @cached_property
    def root_degree(self) -> Tensor:
        """For each row, in float64. An isolated node counts as degree 1, so its Laplacian eigenvalue is 1."""
        return self.starts.diff().clamp(min=1).double().sqrt()

    def entries(self) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, columns and float64 values of ``S``, in the graph's own node numbers."""
        row, col = torch.repeat_interleave(self.starts.diff()), self.neighbours.long()
        return self.nodes[row], self.nodes[col], 1 / (self.root_degree[row] * self.root_degree[col])

    def product(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        """The map ``x -> S x``."""
        if dtype not in self._products:
            row, col, values = self.entries()
            self._products[dtype] = SparsePattern(row, col, (len(self.nodes),) * 2).operator(values.to(dtype))
        return self._products[dtype]

    @cached_property
    def _products(self) -> dict[torch.dtype, Callable[[Tensor], Tensor]]:
        return {}
