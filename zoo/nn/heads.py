"""Heads: from node features to a prediction for each node or graph."""

from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.nn.linear import Linear
from zoo.nn.norms import Norm, make_norm, normalize

Level = Literal["graph", "node"]
Pooling = Literal["mean", "sum", "max"]


class Head(nn.Module):
    """Pool the nodes of each graph if the task is about graphs, then apply ``network``."""

    capturable = True

    def __init__(self, network: nn.Module, level: Level, pooling: Pooling) -> None:
        super().__init__()
        if level not in ("graph", "node"):
            raise ValueError(f"level must be 'graph' or 'node', got {level!r}")
        if pooling not in get_args(Pooling):
            raise ValueError(f"pooling must be one of {', '.join(get_args(Pooling))}, got {pooling!r}")
        self.network, self.level, self.pooling = network, level, pooling

    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(graphs, outputs)`` or ``(nodes, outputs)``."""
        return self.network(self.pool(as_batch(g), feat).to(feat.dtype) if self.level == "graph" else feat)

    def pool(self, g: GraphBatch, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(graphs, dim)``. A graph with no node gets zeros."""
        feat = feat.float() if feat.element_size() < 4 else feat  # a bf16 sum loses the later nodes
        pooled = feat.new_zeros(g.num_graphs, feat.shape[1])
        if self.pooling == "max":
            lowest = (pooled - torch.inf).masked_fill(g.sizes.unsqueeze(1) == 0, 0)
            return lowest.scatter_reduce(0, g.graph_ids.unsqueeze(1).expand_as(feat), feat, "amax")
        pooled = pooled.index_add(0, g.graph_ids, feat)
        return pooled / g.sizes.clamp(min=1).unsqueeze(1) if self.pooling == "mean" else pooled


class MLPHead(Head):
    """GraphGym's head: ``layers - 1`` blocks of linear, ReLU and scaling to unit length, then a linear map.

    Example:
        >>> import dgl, torch
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> MLPHead(dim=8, outputs=3, level="graph", layers=2)(g, torch.ones(5, 8)).shape
        torch.Size([2, 3])
    """

    def __init__(self, dim: int, outputs: int, level: Level, *, pooling: Pooling = "mean", layers: int = 1) -> None:
        if layers < 1:
            raise ValueError(f"layers must be at least 1, got {layers}")
        hidden = [part for _ in range(layers - 1) for part in (nn.Linear(dim, dim), nn.ReLU(), UnitLength())]
        super().__init__(nn.Sequential(*hidden, nn.Linear(dim, outputs)), level, pooling)


class HalvingHead(Head):
    """The head of GRIT and GraphGPS on ZINC: ``dim -> dim/2 -> dim/4 -> outputs``, with ReLU between."""

    def __init__(self, dim: int, outputs: int, level: Level, *, pooling: Pooling = "sum") -> None:
        if dim < 4:
            raise ValueError(f"dim must be at least 4 to be halved twice, got {dim}")
        half, quarter = dim // 2, dim // 4
        parts = nn.Linear(dim, half), nn.ReLU(), nn.Linear(half, quarter), nn.ReLU(), nn.Linear(quarter, outputs)
        super().__init__(nn.Sequential(*parts), level, pooling)


class WideHead(Head):
    r"""Widen each node before pooling, so that ``dim`` numbers need not hold all of a graph.

    .. math:: y = \mathrm{MLP}(\mathrm{Norm}(\mathrm{pool}_i\, \mathrm{ReLU}(W x_i + b)))

    Args:
        hidden: The width of :math:`W` and of the MLP's one hidden layer.
        norm: ``"batch"``, ``"layer"`` or ``"rms"``, a module to copy, or None.

    Example:
        >>> import dgl, torch
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> WideHead(dim=8, outputs=3, level="graph", hidden=32)(g, torch.randn(5, 8)).shape
        torch.Size([2, 3])
    """

    capturable = True

    def __init__(
        self,
        dim: int,
        outputs: int,
        level: Level,
        *,
        pooling: Pooling = "mean",
        hidden: int = 256,
        norm: Norm | None = "batch",
    ) -> None:
        super().__init__(
            nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)), level, pooling
        )
        self.widen, self.norm = Linear(dim, hidden, relu=True), make_norm(norm or nn.Identity(), hidden)

    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        g = as_batch(g)
        if self.level == "node":
            return self.network(normalize(self.norm, self.widen(feat), g.real_nodes))
        return self.network(normalize(self.norm, self.pool(g, feat).to(feat.dtype), g.padding and g.padding.graphs))

    def pool(self, g: GraphBatch, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(graphs, hidden)``."""
        return super().pool(g, self.widen(feat))


class UnitLength(nn.Module):
    capturable = True

    def forward(self, feat: Tensor) -> Tensor:
        return F.normalize(feat, dim=1)
