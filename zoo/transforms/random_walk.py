"""Return probabilities of random walks as a description of each node's surroundings."""

import dgl
import numpy as np
import torch

from zoo.graph.matrices import dense_adjacencies


class RandomWalkTransform(dgl.transforms.BaseTransform):
    r"""Store in ``ndata["rwse"]`` the chance that a walk is back at its start (Dwivedi et al., arXiv:2110.07875).

    .. math:: r_i = (T_{ii}, T^2_{ii}, \dots, T^K_{ii}), \qquad T = D^{-1} A

    The graph is used as given, directed if it is, and keeps its edges.

    Args:
        steps: :math:`K`, the longest walk.
        eweight_name: The edge data that holds weights.

    Example:
        >>> path = dgl.to_bidirected(dgl.graph(([0, 1], [1, 2])))
        >>> RandomWalkTransform(steps=2)(path).ndata["rwse"].tolist()
        [[0.0, 0.5], [0.0, 1.0], [0.0, 0.5]]
    """

    def __init__(self, steps: int, *, eweight_name: str | None = None) -> None:
        if steps < 1:
            raise ValueError(f"steps must be at least 1, got {steps}")
        self.steps, self.eweight_name = steps, eweight_name

    def __call__(self, g: dgl.DGLGraph) -> dgl.DGLGraph:
        returns = np.empty((g.num_nodes(), self.steps), np.float32)
        for nodes, adjacency in dense_adjacencies(g, self.eweight_name):
            degree = adjacency.sum(1, keepdims=True)
            walk = adjacency / np.where(degree > 0, degree, 1)
            shorter, longer = np.eye(len(walk)), walk
            for step in range(self.steps):  # diag(T^(a+b)) needs only T^a and T^b: half of the products
                returns[nodes, step] = np.einsum("ij,ji->i", shorter, longer)
                shorter, longer = (shorter, longer @ walk) if step % 2 else (longer, longer)
        g = g.local_var()
        g.ndata["rwse"] = torch.from_numpy(returns).to(g.device)
        return g
