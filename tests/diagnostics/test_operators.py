import dgl
import networkx as nx
import numpy as np
import pytest

from zoo.diagnostics import operator_spectrum


@pytest.mark.parametrize(("operator", "radius"), [("adjacency", 2 * 63**0.5), ("laplacian", 2 * (0.7 / 90) ** 0.5)])
def test_a_random_graph_follows_the_semicircle(operator, radius):
    upper = np.triu(np.random.default_rng(0).random((300, 300)) < 0.3)
    spectrum = operator_spectrum(dgl.graph(np.nonzero(upper)), operator)
    assert spectrum.outliers == 1
    assert spectrum.radius == pytest.approx(radius, rel=0.02)
    assert spectrum.ks_distance < 0.02


def test_a_ring_does_not():
    spectrum = operator_spectrum(dgl.from_networkx(nx.cycle_graph(200)))
    np.testing.assert_allclose(spectrum.eigenvalues, np.sort(2 * np.cos(2 * np.pi * np.arange(200) / 200)), atol=1e-9)
    assert spectrum.ks_distance > 0.08


@pytest.mark.parametrize("graph", [nx.empty_graph(5), nx.complete_graph(30)])
def test_a_bulk_of_one_value_gets_no_distance(graph):
    assert operator_spectrum(dgl.from_networkx(graph)).ks_distance is None
