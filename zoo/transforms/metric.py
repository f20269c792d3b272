"""What every pair metric shares: the pruner, its tie rule and the batching."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import torch
from torch import Tensor

from zoo.graph import GraphBatch
from zoo.graph.pairs import dense_graphs, input_edges, pair_kernels_run, to_pairs
from zoo.graph.weights import edge_weights
from zoo.ops.capture import is_capturable
from zoo.ops.dense_graphs import DenseGraphs, undirected
from zoo.ops.pruner import prune
from zoo.transforms.batch_transform import BatchTransform


class MetricTransform(BatchTransform):
    r"""The base of a pair metric. It replaces each graph's edges by the node pairs that rank highest (Eq. 9).

    A subclass lists its metrics in ``names``, and gives their :meth:`values`. Each metric keeps its
    :math:`\lceil \alpha n^2 \rceil` largest entries, all that tie with the last of them, and the diagonal. So the
    result does not depend on how the nodes are numbered. A pair whose values are all 0 is unrelated, and stays only
    if :math:`\alpha = 1`.

    The result has ``edata[name]`` and ``edata[name + "_mask"]`` for each metric. ``edata["is_edge"]`` and
    ``ndata["log_degree"]`` say what the input graph was. Edge data is carried over, with zeros where there was no edge.

    Args:
        keep: The paper's :math:`\alpha`: one number, or one for each metric. With 0 a metric keeps nothing.
        keep_edges: Also keep every edge of the input graph, in both directions.
        eweight_name: The edge data that holds weights.
        fused: False runs torch's operations in place of the kernels.

    Example:
        >>> import dgl
        >>> class SharedNeighbours(MetricTransform):
        ...     names = ("shared",)
        ...     def values(self, adjacency):
        ...         return adjacency @ adjacency
        >>> SharedNeighbours(keep=0.9)(dgl.graph(([0, 1], [1, 2]))).edata["shared"]
        tensor([1., 1., 2., 1., 1.])
    """

    names: tuple[str, ...] = ("metric",)
    directed = False
    """Whether :meth:`values` gets the edges as they are. Otherwise they run both ways, and self-loops are removed."""

    def __init__(
        self,
        keep: float | Sequence[float],
        *,
        keep_edges: bool = False,
        eweight_name: str | None = None,
        fused: bool = True,
    ) -> None:
        shares = (keep,) * len(self.names) if isinstance(keep, Real | float | int) else tuple(keep)
        if len(shares) != len(self.names) or not all(0 <= share <= 1 for share in shares) or not any(shares):
            raise ValueError(f"keep must be a number in (0, 1], or one for each of {self.names}, got {keep}")
        self.keep, self.keep_edges = tuple(map(float, shares)), keep_edges
        self.eweight_name, self.fused = eweight_name, fused

    @abstractmethod
    def values(self, adjacency: Tensor) -> Tensor | Sequence[Tensor]:
        """Map float64 matrices ``(graphs, n, n)`` to finite values of that shape: one tensor for each name.

        Entry ``[i, j]`` belongs to the pair that ``i`` receives from ``j``. The graphs of a call have the same size.
        """

    def cells(self, graphs: DenseGraphs) -> Tensor:
        """The :meth:`values` of a whole batch, ``(metrics, cells)``."""

        def stacked(adjacency: Tensor) -> Tensor:
            values = self.values(adjacency if self.directed else undirected(adjacency))
            values = values.unsqueeze(0) if isinstance(values, Tensor) else torch.stack(list(values))
            if values.shape != (len(self.names), *adjacency.shape):
                raise ValueError(
                    f"{type(self).__name__}.values must give a tensor of shape {tuple(adjacency.shape)} for each of "
                    f"{self.names}, got {len(values)} of shape {tuple(values.shape[1:])}"
                )
            return values.double()

        with torch.autocast(graphs.src.device.type, enabled=False):
            cells = graphs.map(stacked, graphs.adjacency(torch.float64))
        if graphs.max_pairs is None and not cells.isfinite().all():
            raise ValueError(f"{type(self).__name__}.values must be finite. Give 0 for a pair that is unrelated")
        return cells

    def has_kernel(self, like: Tensor) -> bool:
        """Whether :meth:`cells` can do without :meth:`values`."""
        return False

    def apply(self, g: GraphBatch) -> GraphBatch:
        return keep_pairs(g, [self])


def keep_pairs(g: GraphBatch, transforms: Sequence[MetricTransform]) -> GraphBatch:
    """Keep the pairs that any metric of these transforms keeps."""
    fused = all(pair_kernels_run(transform, g) for transform in transforms)
    weights = [edge_weights(input_edges(g, each.eweight_name), each.eweight_name) for each in transforms]
    in_torch = not all(each.has_kernel(g.src) for each in transforms) or any(
        w.requires_grad for w in weights if w is not None
    )
    graphs = dense_graphs(g, fused, in_torch=in_torch, fillable=all(map(is_capturable, transforms)))
    metrics: dict[str, tuple[Tensor, Tensor]] = {}
    for transform, own in zip(transforms, weights, strict=True):
        values = transform.cells(graphs if own is None else replace(graphs, weights=own))
        masks = prune(graphs, values, transform.keep, transform.keep_edges)
        metrics |= {name: (values[b], masks[b]) for b, name in enumerate(transform.names)}
    return to_pairs(g, graphs, metrics)
