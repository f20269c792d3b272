"""SGA-Former's spectral relation metrics."""

from collections.abc import Sequence

import torch
from torch import Tensor

from zoo.ops.dense_graphs import DenseGraphs, degrees
from zoo.ops.fusion import Kernel, kernels_of
from zoo.transforms.metric import MetricTransform


class SpectralMetricTransform(MetricTransform):
    r"""Replace each graph's edges by the node pairs that its low-pass or high-pass metric ranks highest (Eq. 6, 7, 9).

    .. math:: M_{low} = \frac1k \sum_{t=1}^k S^t, \qquad M_{high} = \frac1k \sum_{t=1}^k (-S)^t,
        \qquad S = D^{-1/2} A D^{-1/2}

    :math:`A` is made symmetric and has no self-loops. Pairs more than ``k`` steps apart are unrelated. The result has
    ``edata["low"]``, ``["high"]``, ``["low_mask"]`` and ``["high_mask"]``.

    Args:
        k: The longest walk.
        keep: The paper's :math:`\alpha`: one number, or one for each branch (low, high). 0 removes a branch.

    :class:`MetricTransform` describes the pruner and the other arguments.

    Example:
        >>> import dgl
        >>> path = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 4]))
        >>> g = SpectralMetricTransform(k=2, keep=0.3)(path)
        >>> g.num_edges(), int(g.edata["low_mask"].sum()), int(g.edata["high_mask"].sum())
        (17, 13, 9)
    """

    names = ("low", "high")
    capturable = True

    def __init__(
        self,
        k: int,
        keep: float | Sequence[float],
        *,
        keep_edges: bool = False,
        eweight_name: str | None = None,
        fused: bool = True,
    ) -> None:
        if k < 1:
            raise ValueError(f"k must be at least 1, got {k}")
        self.k = k
        super().__init__(keep, keep_edges=keep_edges, eweight_name=eweight_name, fused=fused)

    def values(self, adjacency: Tensor) -> Sequence[Tensor]:
        scale = degrees(adjacency).rsqrt()
        step = scale * adjacency * scale.mT
        # The sums of the even and of the odd powers. Horner's rule on the square halves the number of products.
        square, even = step @ step, torch.zeros_like(step)
        for _ in range((self.k - 1) // 2):
            even = torch.baddbmm(square, square, even)
        odd = torch.baddbmm(step, step, even)
        if self.k % 2 == 0:
            even = torch.baddbmm(square, square, even)
        return (even + odd) / self.k, (even - odd) / self.k

    _kernel = Kernel(("cpu", "cuda"), {"": values}, lambda metric, _: "it is directed" if metric.directed else None)

    def has_kernel(self, like: Tensor) -> bool:
        return self._kernel.runs(self, like)

    def cells(self, graphs: DenseGraphs) -> Tensor:
        if graphs.fused and not graphs.is_learned and self.has_kernel(graphs.src):
            return kernels_of("walks", graphs.src).spectral_metrics(graphs, self.k)
        return super().cells(graphs)
