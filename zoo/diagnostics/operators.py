"""The spectrum of a symmetric graph operator against Wigner's semicircle law."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import kstest, semicircular

from zoo.graph import Graph
from zoo.graph.matrices import dense_adjacencies

# The largest eigenvalue of n x n noise passes the radius by about n^(-2/3) of it once in 100 times. Uneven degrees
# soften a graph's edge, so twice that is allowed.
_EDGE_MARGIN = 2.0


@dataclass(frozen=True, eq=False)
class OperatorSpectrum:
    """Ascending eigenvalues, and the semicircle that has the mean and variance of their bulk."""

    eigenvalues: np.ndarray
    centre: float
    radius: float
    outliers: int
    """Eigenvalues beyond the semicircle: one for a dense random graph, and one more for each further community."""
    ks_distance: float | None
    """The largest gap between the bulk's distribution and the law. None if the bulk is a single value."""

    def density(self, eigenvalues: np.ndarray) -> np.ndarray:
        return semicircular.pdf(eigenvalues, self.centre, self.radius)


def operator_spectrum(g: Graph, operator: Literal["adjacency", "laplacian"] = "adjacency") -> OperatorSpectrum:
    """Compare a graph's adjacency matrix, or its normalised Laplacian, with the semicircle law.

    The graph is made symmetric and loses its self-loops. The eigenvalues of a batch are pooled.

    Example:
        >>> import dgl, networkx
        >>> communities = networkx.planted_partition_graph(3, 60, p_in=0.6, p_out=0.2, seed=0)
        >>> operator_spectrum(dgl.graph(list(communities.edges))).outliers
        3
    """
    if operator not in ("adjacency", "laplacian"):
        raise ValueError(f"operator must be 'adjacency' or 'laplacian', got {operator!r}")
    spectra = []
    for _, adjacency in dense_adjacencies(g):
        matrix = np.maximum(adjacency, adjacency.T)
        np.fill_diagonal(matrix, 0)
        if operator == "laplacian":
            scale = matrix.sum(1).clip(min=1) ** -0.5
            matrix = np.eye(len(matrix)) - scale[:, None] * matrix * scale
        spectra.append(np.linalg.eigvalsh(matrix))
    bulk = eigenvalues = np.sort(np.concatenate(spectra))
    if not len(bulk):
        raise ValueError("the graph has no nodes")
    reach = 2 * (1 + _EDGE_MARGIN * max(map(len, spectra)) ** (-2 / 3))
    while not (inside := abs(bulk - bulk.mean()) <= reach * bulk.std() + 1e-9).all():
        bulk = bulk[inside]
    centre, radius = float(bulk.mean()), float(2 * bulk.std())
    distance = float(kstest(bulk, semicircular(centre, radius).cdf).statistic) if radius > 1e-9 else None
    return OperatorSpectrum(eigenvalues, centre, radius, len(eigenvalues) - len(bulk), distance)
