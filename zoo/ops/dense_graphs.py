"""A batch of graphs as one square matrix each. The matrices lie end to end in a flat tensor of cells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from zoo.ops.fusion import back_end


@dataclass(frozen=True, eq=False)
class DenseGraphs:
    """Nodes are numbered graph by graph, and edges come in any order.

    Example:
        >>> graphs = DenseGraphs(*torch.tensor([[1], [2]]), sizes=torch.tensor([1, 2]), num_nodes=3, max_nodes=2)
        >>> graphs.map(lambda matrices: matrices.mT, graphs.adjacency(torch.float32))
        tensor([0., 0., 0., 1., 0.])
    """

    src: Tensor
    dst: Tensor
    sizes: Tensor
    num_nodes: int
    max_nodes: int
    fused: bool = False
    """Whether the kernels list, prune and encode the pairs."""
    weights: Tensor | None = None
    """Repeated edges add theirs up. Without weights they count once."""
    width: int | None = None
    """Fill every matrix up to this many rows, with isolated nodes. Then nothing needs the sizes on the host."""
    max_pairs: int | None = None
    """If given, the last graph is padding, of any size. It has no pair, but fills a selection to this length."""
    max_cells: int | None = None
    """With padding and no ``width``: a bound on the real graphs' cells. Only the GPU's kernels know this layout."""

    @cached_property
    def count(self) -> int:
        """The number of cells."""
        if self.width is not None:
            return len(self.sizes) * self.width**2
        return int(self.sizes.square().sum()) if self.max_cells is None else self.max_cells + 1

    def adjacency(self, dtype: torch.dtype) -> Tensor:
        """The cells, with each edge's weight at ``[src, dst]``."""
        cells, edges = self.src.new_zeros(self.count, dtype=dtype), self.cell(self.src, self.dst)
        if self.weights is None:
            return cells.index_fill_(0, edges, 1)
        return cells.index_add(0, edges, self.weights.to(dtype))

    def cell(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The cell of each pair of nodes."""
        if self.fused and back_end(self.src) == "cuda":
            return import_module("zoo.ops._triton.graphs").cells_of(self.tables[1], rows, columns)
        row_starts, places = self._nodes
        return row_starts[rows] + places[columns]

    def nodes(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The row and the column of each cell. Those past the last node are given to it."""
        graph = torch.searchsorted(self._starts, cells, right=True) - 1
        place, width, first = cells - self._starts[graph], self._widths[graph], self._first_nodes[graph]
        last = self.num_nodes - 1
        return (first + place // width).clamp(max=last), (first + place % width).clamp(max=last)

    def present(self) -> Tensor:
        """Whether each cell joins two real nodes."""
        if self.width is None:
            return self.src.new_ones(self.count, dtype=torch.bool)
        sizes = self.sizes if self.max_pairs is None else torch.cat([self.sizes[:-1], self.sizes.new_zeros(1)])
        real = torch.arange(self.width, device=sizes.device) < sizes.unsqueeze(1)
        return (real.unsqueeze(2) & real.unsqueeze(1)).flatten()

    def map(self, function: Callable[..., Tensor], *cells: Tensor) -> Tensor:
        """Call ``function`` on each stack of equal matrices, ``(..., graphs, n, n)``, and lay its results out."""
        if self.width is not None:
            shape = len(self.sizes), self.width, self.width
            return function(*(part.unflatten(-1, shape) for part in cells)).flatten(-3)
        stacks, order = self._stacks
        results = [function(*(part[..., stack] for part in cells)).flatten(-3) for stack in stacks]
        return torch.cat(results, dim=-1)[..., order]

    @property
    def is_learned(self) -> bool:
        """The kernels pass no gradient to the weights."""
        return self.weights is not None and self.weights.requires_grad

    @cached_property
    def tables(self) -> tuple[Tensor, Tensor]:
        return import_module("zoo.ops._triton.graphs").tables(self)

    @cached_property
    def matrices(self) -> Tensor:
        """The adjacency as the GPU's kernels read it."""
        return self.adjacency(torch.float32)

    @cached_property
    def arrays(self) -> Any:
        return import_module("zoo.ops._numba.graphs").graph_arrays(self.sizes, self.src, self.dst, self.weights)

    @cached_property
    def _widths(self) -> Tensor:
        return self.sizes if self.width is None else torch.full_like(self.sizes, self.width)

    @cached_property
    def _starts(self) -> Tensor:
        return self._widths.square().cumsum(0) - self._widths.square()

    @cached_property
    def _first_nodes(self) -> Tensor:
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def _nodes(self) -> tuple[Tensor, Tensor]:
        """Each node's first cell and its column. Padding nodes that do not fit share the last."""
        graph = torch.repeat_interleave(self.sizes, output_size=self.num_nodes)
        width, places = (
            self._widths[graph],
            torch.arange(self.num_nodes, device=graph.device) - self._first_nodes[graph],
        )
        places = torch.minimum(places, width - 1)
        return self._starts[graph] + places * width, places

    @cached_property
    def _stacks(self) -> tuple[list[Tensor], Tensor]:
        """The cells of the graphs of each size, and where each cell is once those are joined."""
        stacks = [
            self._starts[self.sizes == n].view(-1, 1, 1) + torch.arange(n * n, device=self.src.device).view(n, n)
            for n in sorted(set(self.sizes.tolist()) - {0}) or [1]
        ]
        joined = torch.cat([stack.flatten() for stack in stacks])
        return stacks, torch.empty_like(joined).scatter_(0, joined, torch.arange(len(joined), device=joined.device))


def undirected(adjacency: Tensor) -> Tensor:
    """Give both directions of an edge the larger of their weights, and remove the self-loops."""
    loops = torch.eye(adjacency.shape[-1], dtype=torch.bool, device=adjacency.device)
    return torch.maximum(adjacency, adjacency.mT).masked_fill(loops, 0)


def degrees(adjacency: Tensor) -> Tensor:
    """The sum of each row, as a column. An empty row counts as 1, so that it can be divided."""
    sums = adjacency.sum(-1, keepdim=True)
    return sums + (sums == 0)
