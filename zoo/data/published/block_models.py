"""The generators of PATTERN and CLUSTER, with the parameters of Dwivedi et al. 2020 (arXiv:2003.00982)."""

import numpy as np

from zoo.data.arrays import GraphArrays

SIZES = (5, 35)
"""Communities and patterns have 5 to 34 nodes."""
PATTERNS = 100


def cluster_graph(index: int) -> GraphArrays:
    """Six communities, each with one node that shows its class.

    Example:
        >>> np.sort(cluster_graph(0).ndata["feat"])[-7:]
        array([0, 1, 2, 3, 4, 5, 6])
    """
    rng = np.random.default_rng([0, index])
    sizes = rng.integers(*SIZES, size=6)
    community = np.arange(6).repeat(sizes)
    feat = np.zeros_like(community)
    feat[sizes.cumsum() - 1] = np.arange(1, 7)
    return _draw(rng, np.where(community[:, None] == community, 0.55, 0.25), feat, community)


def pattern_graph(index: int) -> GraphArrays:
    """Five communities and one of 100 fixed patterns, whose nodes have the label 1."""
    own = np.random.default_rng([1, index % PATTERNS])
    size = own.integers(*SIZES)
    pattern_edges, pattern_feat = np.triu(own.random((size, size)) < 0.5, 1), own.integers(3, size=size)

    rng = np.random.default_rng([2, index])
    community = np.arange(5).repeat(rng.integers(*SIZES, size=5))
    n = len(community)
    chance = np.full((n + size, n + size), 0.5)
    chance[:n, :n] = np.where(community[:, None] == community, 0.5, 0.35)
    chance[n:, n:] = pattern_edges | pattern_edges.T
    return _draw(rng, chance, np.r_[rng.integers(3, size=n), pattern_feat], np.arange(2).repeat([n, size]))


def _draw(rng: np.random.Generator, chance: np.ndarray, feat: np.ndarray, label: np.ndarray) -> GraphArrays:
    """Shuffle the nodes, and join each pair with its ``chance``."""
    order = rng.permutation(len(feat))
    upper = np.triu(rng.random(chance.shape) < chance[order][:, order], 1)
    src, dst = np.array(np.nonzero(upper | upper.T), dtype=np.int16)
    return GraphArrays(len(feat), src, dst, {"feat": feat[order], "label": label[order]}, {})
