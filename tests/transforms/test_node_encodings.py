import dgl
import networkx as nx
import numpy as np
import pytest
import torch

from zoo import LaplacianTransform, RandomWalkTransform
from zoo.errors import ZooError

TRIANGLES_AND_A_LONE_NODE = nx.disjoint_union_all([nx.complete_graph(3), nx.complete_graph(3), nx.empty_graph(1)])


def test_one_eigenvector_is_the_first_that_is_not_constant():
    vector = LaplacianTransform(k=1)(dgl.from_networkx(nx.path_graph(5))).ndata["eigenvectors"]
    assert vector.shape == (5, 1)
    assert vector[0] * vector[4] < -0.1


def test_a_directed_graph_is_made_symmetric():
    g = LaplacianTransform(k=4, skip_first=False)(dgl.graph(([0, 1, 2], [1, 2, 3])))
    torch.testing.assert_close(g.ndata["eigenvalues"], torch.tensor([0, 0.5, 1.5, 2]).expand(4, 4))


@pytest.mark.parametrize("graph", [nx.star_graph(29), nx.complete_graph(10), TRIANGLES_AND_A_LONE_NODE])
@pytest.mark.parametrize("normalized", [True, False])
def test_repeated_eigenvalues_are_solved_exactly(graph, normalized):
    g = LaplacianTransform(k=3, normalized=normalized, skip_first=normalized)(dgl.from_networkx(graph))
    laplacian = (nx.normalized_laplacian_matrix if normalized else nx.laplacian_matrix)(graph).toarray()
    values, vectors = g.ndata["eigenvalues"][0].numpy(), g.ndata["eigenvectors"].numpy()
    np.testing.assert_allclose(values, np.linalg.eigvalsh(laplacian)[normalized : normalized + 3], atol=1e-5)
    np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(3), atol=1e-5)


def test_small_graphs_mask_the_eigenvectors_they_lack():
    batch = dgl.batch([dgl.from_networkx(nx.path_graph(n)) for n in (1, 2, 12)])
    g = LaplacianTransform(k=8, skip_first=False)(batch)
    assert g.ndata["eigen_mask"].sum(1).tolist() == [1] + [2] * 2 + [8] * 12
    assert not g.ndata["eigenvectors"][~g.ndata["eigen_mask"]].any()


def test_return_probabilities_are_the_diagonals_of_the_walk():
    adjacency = np.random.default_rng(0).random((9, 9)) < 0.3
    adjacency[4] = False  # a dead end
    src, dst = np.nonzero(adjacency)
    g = RandomWalkTransform(steps=7)(dgl.graph((np.r_[src, src[:3]], np.r_[dst, dst[:3]]), num_nodes=9))
    walk = adjacency / adjacency.sum(1, keepdims=True).clip(min=1)
    expected = np.stack([np.linalg.matrix_power(walk, t).diagonal() for t in range(1, 8)], axis=1)
    np.testing.assert_allclose(g.ndata["rwse"], expected, atol=1e-7)


@pytest.mark.parametrize("transform", [LaplacianTransform(k=4), RandomWalkTransform(steps=5)])
def test_a_batch_is_its_separate_graphs_and_the_input_is_left_alone(transform):
    graphs = [dgl.rand_graph(nodes, edges, idtype=torch.int32) for nodes, edges in ((7, 15), (1, 0), (0, 0), (12, 40))]
    batch = dgl.batch(graphs)
    together, apart = transform(batch), dgl.batch([transform(g) for g in graphs])
    torch.testing.assert_close(dict(together.ndata), dict(apart.ndata))
    assert together.batch_num_nodes().tolist() == [7, 1, 0, 12]
    assert not batch.ndata


def test_a_graph_too_large_for_a_dense_matrix_is_refused():
    with pytest.raises(ZooError, match="50,000 nodes"):
        LaplacianTransform(k=4)(dgl.graph(([0], [1]), num_nodes=50_000))
