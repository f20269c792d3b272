"""Relative random-walk probabilities."""

from zoo.graph import GraphBatch
from zoo.graph.pairs import dense_graphs, pair_kernels_run, to_pairs
from zoo.ops.walks import walk_probabilities
from zoo.transforms.batch_transform import BatchTransform


class RRWPTransform(BatchTransform):
    r"""Join all node pairs of each graph, and encode each by its random walks (GRIT, arXiv:2305.17589; Eq. 15).

    .. math:: P_{ij} = (I, T, T^2, \dots, T^{K-1})_{ij}, \qquad T = D^{-1} A

    The pair that ``i`` receives from ``j`` holds the walk from ``i`` to ``j``, along the edges as they are given.
    The result has ``edata["rrwp"]`` and ``ndata["rrwp"]`` (the diagonal). ``edata["is_edge"]`` and
    ``ndata["log_degree"]`` say what the input graph was. Edge data is carried over, with zeros where there was no edge.

    Args:
        steps: :math:`K`, counting the identity.
        eweight_name: The edge data that holds weights.
        fused: False runs torch's operations in place of the kernels.

    Example:
        >>> import dgl
        >>> g = RRWPTransform(steps=3)(dgl.graph(([0, 1], [1, 0])))
        >>> g.edges(), g.edata["rrwp"][:2]
        ((tensor([0, 1, 0, 1]), tensor([0, 0, 1, 1])), tensor([[1., 0., 1.],
                [0., 1., 0.]]))
    """

    capturable = True

    def __init__(self, steps: int, *, eweight_name: str | None = None, fused: bool = True) -> None:
        if steps < 1:
            raise ValueError(f"steps must be at least 1, got {steps}")
        self.steps, self.eweight_name, self.fused = steps, eweight_name, fused

    def apply(self, g: GraphBatch) -> GraphBatch:
        fused = pair_kernels_run(self, g)
        pairs = g if g.origin else to_pairs(g, dense_graphs(g, fused), {})
        graphs = dense_graphs(pairs, fused, self.eweight_name)
        of_pairs, of_nodes = walk_probabilities(graphs, pairs.dst, pairs.src, self.steps)
        return pairs.with_data({"rrwp": of_nodes}, {"rrwp": of_pairs})
