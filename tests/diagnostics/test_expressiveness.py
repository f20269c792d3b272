import dgl
import networkx as nx
import numpy as np
import pytest

from zoo.diagnostics import colour_refinement, tells_apart

METRICS = ["low", "high", "shortest_path"]


def test_the_metrics_tell_the_dodecahedron_from_the_desargues_graph():
    graphs = [dgl.from_networkx(g) for g in (nx.dodecahedral_graph(), nx.desargues_graph())]
    assert [tells_apart(*graphs, metric, k=6) for metric in METRICS] == [True, True, False]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("graph", [nx.desargues_graph(), *(nx.gnp_random_graph(30, p, seed=0) for p in (0.05, 0.3))])
def test_a_graph_is_never_told_from_itself_renumbered(metric, graph):
    src, dst = np.array(graph.edges).T
    for seed in range(4):
        new = np.random.default_rng(seed).permutation(len(graph))
        graphs = (dgl.graph(edges, num_nodes=len(graph)) for edges in ((src, dst), (new[dst], new[src])))
        assert not tells_apart(*graphs, metric, k=9)


@pytest.mark.parametrize("metric", METRICS)
def test_strongly_regular_twins_are_beyond_every_metric(metric):
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    steps = (0, 1), (1, 0), (1, 1)
    shrikhande = nx.Graph(((i, j), ((i + a) % 4, (j + b) % 4)) for i, j in rook for a, b in steps)
    assert not tells_apart(dgl.from_networkx(rook), dgl.from_networkx(shrikhande), metric)


def test_with_the_adjacency_matrix_it_is_the_weisfeiler_lehman_test():
    graph = nx.gnp_random_graph(25, 0.07, seed=1)
    (colours,) = colour_refinement([nx.to_numpy_array(graph)])
    nx.set_node_attributes(graph, "", "start")
    hashes = [found[-1] for found in nx.weisfeiler_lehman_subgraph_hashes(graph, None, "start", 25).values()]
    assert 1 < len(set(hashes)) == len(set(colours)) == len(set(zip(hashes, colours, strict=True))) < 25
