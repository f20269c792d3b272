"""SGA-Former's spectral relation metrics and its pruner."""

from collections.abc import Sequence
from numbers import Real

from zoo.graph import GraphBatch
from zoo.graph.pairs import to_pairs
from zoo.ops.walks import Pruning
from zoo.transforms.batch_transform import BatchTransform


class SpectralMetricTransform(BatchTransform):
    r"""Replace each graph's edges by the node pairs that its low-pass or high-pass metric ranks highest (Eq. 6, 7, 9).

    .. math:: M_{low} = \frac1k \sum_{t=1}^k S^t, \qquad M_{high} = \frac1k \sum_{t=1}^k (-S)^t,
        \qquad S = D^{-1/2} A D^{-1/2}

    :math:`A` is made symmetric and has no self-loops. A branch keeps the :math:`\lceil \alpha n^2 \rceil` largest
    entries and all that tie with the last of them, but no pair more than ``k`` steps apart (unless
    :math:`\alpha = 1`), and always the diagonal. So the result does not depend on how the nodes are numbered.

    The result has ``edata["low"]``, ``["high"]``, ``["low_mask"]`` and ``["high_mask"]``. ``edata["is_edge"]`` and
    ``ndata["log_degree"]`` say what the input graph was. Edge data is carried over, with zeros where there was no edge.

    Args:
        k: The longest walk.
        keep: The paper's :math:`\alpha`: one number, or one for each branch (low, high). 0 removes a branch.
        keep_edges: Also keep every edge of the input graph, in both directions.

    Example:
        >>> import dgl
        >>> path = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 4]))
        >>> g = SpectralMetricTransform(k=2, keep=0.3)(path)
        >>> g.num_edges(), int(g.edata["low_mask"].sum()), int(g.edata["high_mask"].sum())
        (17, 13, 9)
    """

    def __init__(self, k: int, keep: float | Sequence[float], *, keep_edges: bool = False) -> None:
        shares = (keep, keep) if isinstance(keep, Real | float | int) else tuple(keep)
        if k < 1:
            raise ValueError(f"k must be at least 1, got {k}")
        if len(shares) != 2 or not all(0 <= share <= 1 for share in shares) or not any(shares):
            raise ValueError(f"keep must be a number in (0, 1], or one for each of the two branches, got {keep}")
        self.k, self.keep, self.keep_edges = k, (float(shares[0]), float(shares[1])), keep_edges

    def apply(self, g: GraphBatch) -> GraphBatch:
        return to_pairs(g, Pruning(self.k, self.keep, self.keep_edges))
