"""Personalised PageRank as a pair metric."""

import torch
from torch import Tensor

from zoo.transforms.metric import MetricTransform


class PageRankTransform(MetricTransform):
    r"""Replace each graph's edges by the node pairs of the highest personalised PageRank (Jeh and Widom, 2003).

    .. math:: M = \rho \, (I - (1 - \rho) D^{-1} A)^{-1}

    :math:`M_{ij}` is the share of its time that a walk spends at :math:`j`, if at each step it goes back to :math:`i`
    with probability :math:`\rho`. :math:`A` is made symmetric and has no self-loops, and a walk from an isolated node
    stays there. The result has ``edata["pagerank"]`` and ``["pagerank_mask"]``.

    Args:
        keep: The share of pairs to keep.
        restart: :math:`\rho`.

    :class:`MetricTransform` describes the pruner and the other arguments.

    Example:
        >>> import dgl
        >>> PageRankTransform(keep=1, restart=0.5)(dgl.graph(([0], [1]))).edata["pagerank"]
        tensor([0.6667, 0.3333, 0.3333, 0.6667])
    """

    names = ("pagerank",)

    def __init__(
        self,
        keep: float,
        *,
        restart: float = 0.15,
        keep_edges: bool = False,
        eweight_name: str | None = None,
        fused: bool = True,
    ) -> None:
        if not 0 < restart <= 1:
            raise ValueError(f"restart must be above 0 and at most 1, got {restart}")
        self.restart = restart
        super().__init__(keep, keep_edges=keep_edges, eweight_name=eweight_name, fused=fused)

    def values(self, adjacency: Tensor) -> Tensor:
        adjacency = adjacency + torch.diag_embed(adjacency.sum(2) == 0)
        degree = torch.diag_embed(adjacency.sum(2))
        # Multiplied by D, the matrix is symmetric and positive definite.
        return self.restart * torch.cholesky_solve(
            degree, torch.linalg.cholesky(degree - (1 - self.restart) * adjacency)
        )
