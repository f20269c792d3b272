import dgl
import pytest
import torch

from tests.graph_cases import awkward_graphs, random_graph
from zoo.graph import as_batch
from zoo.graph.pairs import edges_of
from zoo.ops import walk_reference
from zoo.ops.cpu import walks
from zoo.ops.walks import Pruning


@pytest.mark.parametrize(
    "pruning",
    [
        None,
        Pruning(1, (0.3, 0.3), False),
        Pruning(7, (0.05, 0.6), True),
        Pruning(18, (0.3, 0), False),
        Pruning(4, (1, 0.5), False),
    ],
    ids=str,
)
def test_kernels_match_the_dense_products(pruning):
    g = as_batch(dgl.batch([*awkward_graphs().values(), *map(random_graph, range(12))]))
    edges = edges_of(g)
    expected, found = (backend.select_pairs(edges, (g.src, g.dst), pruning) for backend in (walk_reference, walks))
    torch.testing.assert_close(found._asdict(), expected._asdict(), rtol=1e-6, atol=1e-12)
    asked = edges, expected.receiver, expected.sender, 7
    torch.testing.assert_close(walks.walk_probabilities(*asked), walk_reference.walk_probabilities(*asked))
