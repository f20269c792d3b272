"""Laplacian eigenvectors as node positions."""

import dgl
import numpy as np
import scipy.linalg
import torch

from zoo.graph.matrices import dense_adjacencies


class LaplacianTransform(dgl.transforms.BaseTransform):
    r"""Store the lowest eigenpairs of each graph's Laplacian on its nodes (Dwivedi and Bresson, arXiv:2012.09699).

    .. math:: L = I - D^{-1/2} A D^{-1/2} \quad \text{or} \quad L = D - A, \qquad L u_f = \lambda_f u_f

    :math:`A` is made symmetric and has no self-loops. The result has ``ndata["eigenvectors"]``,
    ``ndata["eigenvalues"]`` and ``ndata["eigen_mask"]``, each ``(nodes, k)``. A graph with too few nodes gets zeros in
    the columns it lacks, and False in the mask. Each vector's largest entry is positive.

    Args:
        k: Eigenpairs to keep.
        normalized: Use the normalised Laplacian. GraphGPS does not.
        skip_first: Leave out the lowest eigenvector, which says nothing of position. GraphGPS keeps it.
        eweight_name: The edge data that holds weights.

    Example:
        >>> path = dgl.graph(([0, 1, 2], [1, 2, 3]))
        >>> LaplacianTransform(k=4)(path).ndata["eigenvalues"][0]
        tensor([0.5000, 1.5000, 2.0000, 0.0000])
    """

    def __init__(
        self, k: int, *, normalized: bool = True, skip_first: bool = True, eweight_name: str | None = None
    ) -> None:
        if k < 1:
            raise ValueError(f"k must be at least 1, got {k}")
        self.k, self.normalized, self.skip_first, self.eweight_name = k, normalized, skip_first, eweight_name

    def __call__(self, g: dgl.DGLGraph) -> dgl.DGLGraph:
        values, vectors = np.zeros((2, g.num_nodes(), self.k), np.float32)
        mask = np.zeros(values.shape, bool)
        for nodes, adjacency in dense_adjacencies(g, self.eweight_name):
            if found := max(0, min(self.k, len(adjacency) - self.skip_first)):
                values[nodes, :found], vectors[nodes, :found] = self._lowest(adjacency, found)
                mask[nodes, :found] = True
        g = g.local_var()
        for name, array in (("eigenvalues", values), ("eigenvectors", vectors), ("eigen_mask", mask)):
            g.ndata[name] = torch.from_numpy(array).to(g.device)
        return g

    def _lowest(self, adjacency: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        adjacency = np.maximum(adjacency, adjacency.T)
        laplacian = np.diag(adjacency.sum(1)) - adjacency  # a self-loop cancels here
        if self.normalized:
            scale = np.where(laplacian.diagonal() > 0, laplacian.diagonal(), 1) ** -0.5
            laplacian = scale[:, None] * laplacian * scale
        # The drivers that solve for a subset can fail on repeated eigenvalues, which symmetric graphs are full of.
        values, vectors = scipy.linalg.eigh(laplacian, driver="evd", check_finite=False)
        wanted = slice(self.skip_first, self.skip_first + count)
        values, vectors = values[wanted].clip(min=0), vectors[:, wanted]
        # A solver's signs differ between machines, and a trained model's predictions would with them.
        return values, vectors * np.sign(vectors[np.abs(vectors).round(9).argmax(0), np.arange(count)])
