"""Relative random-walk probabilities."""

from zoo.graph import GraphBatch
from zoo.graph.pairs import edges_of, to_pairs
from zoo.ops.walk_ops import walk_probabilities
from zoo.transforms.batch_transform import BatchTransform


class RRWPTransform(BatchTransform):
    r"""Join all node pairs of each graph, and encode each by its random walks (GRIT, arXiv:2305.17589; Eq. 15).

    .. math:: P_{ij} = (I, T, T^2, \dots, T^{K-1})_{ij}, \qquad T = D^{-1} A

    The pair that ``i`` receives from ``j`` holds the walk from ``i`` to ``j``, along the edges as they are given.
    The result has ``edata["rrwp"]`` and ``ndata["rrwp"]`` (the diagonal). ``edata["is_edge"]`` and
    ``ndata["log_degree"]`` say what the input graph was. Edge data is carried over, with zeros where there was no edge.

    Args:
        steps: :math:`K`, counting the identity.

    Example:
        >>> import dgl
        >>> g = RRWPTransform(steps=3)(dgl.graph(([0, 1], [1, 0])))
        >>> g.edges(), g.edata["rrwp"][:2]
        ((tensor([0, 1, 0, 1]), tensor([0, 0, 1, 1])), tensor([[1., 0., 1.],
                [0., 1., 0.]]))
    """

    def __init__(self, steps: int) -> None:
        if steps < 1:
            raise ValueError(f"steps must be at least 1, got {steps}")
        self.steps = steps

    def apply(self, g: GraphBatch) -> GraphBatch:
        pairs = g if g.origin else to_pairs(g, None)
        assert pairs.origin is not None
        of_pairs, of_nodes = walk_probabilities(edges_of(pairs.origin), pairs.dst, pairs.src, self.steps)
        return pairs.with_data({"rrwp": of_nodes}, {"rrwp": of_pairs})
