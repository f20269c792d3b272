import dgl
import numpy as np
import pytest
import torch

import zoo
from tests.data import small_files
from zoo.data import arrays, transformed
from zoo.data.published.block_models import cluster_graph
from zoo.data.store import GraphStore
from zoo.errors import ZooError


@pytest.fixture
def splits(data):
    small_files.block_models(data)
    return zoo.CLUSTER().load(0)


def test_a_store_batches_as_dgl_does():
    graphs = [dgl.rand_graph(n, edges) for n, edges in [(5, 9), (1, 0), (40_000, 7), (3, 2)]]
    for g in graphs:
        g.ndata["x"], g.edata["w"] = torch.rand(g.num_nodes(), 2), torch.rand(g.num_edges())
    batch, expected = GraphStore.from_graphs(graphs).take([2, 3, 1, 2]), dgl.batch([graphs[i] for i in (2, 3, 1, 2)])
    torch.testing.assert_close((batch.src, batch.dst), expected.edges())
    torch.testing.assert_close((batch.ndata["x"], batch.edata["w"]), (expected.ndata["x"], expected.edata["w"]))


def test_workers_build_the_same_graphs_in_the_same_order(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    built = arrays.build_all(cluster_graph, range(300), "", parallel_from=1)
    assert all(np.array_equal(graph.dst, cluster_graph(index).dst) for index, graph in enumerate(built))


def test_transforms_are_cached_by_their_settings(splits, monkeypatch):
    first = transformed.transform_splits(splits, [dgl.RandomWalkPE(2)])
    other = transformed.transform_splits(splits, [dgl.RandomWalkPE(3)])
    assert first.test.graphs.ndata["PE"].unique(dim=0).tolist() == [[0, 0.5]]
    assert other.test.graphs.ndata["PE"].shape == (24, 3)
    monkeypatch.delattr(transformed, "transform_store")
    assert transformed.transform_splits(splits, [dgl.RandomWalkPE(2)]).test.graphs.ndata["PE"].shape == (24, 2)


def test_a_random_transform_leaves_the_runs_random_state_alone(splits):
    state = torch.get_rng_state()
    dropped = transformed.transform_splits(splits, [dgl.DropEdge(0.5)])
    assert len(dropped.train.graphs.src) < len(splits.train.graphs.src)
    assert torch.get_rng_state().equal(state)


def test_dropping_labelled_nodes_is_refused(splits):
    with pytest.raises(ZooError, match="adds or removes nodes"):
        transformed.transform_splits(splits, [lambda g: dgl.remove_nodes(g, [0])])


def test_sparse_features_are_made_dense(splits):
    dense = splits.train.graphs.ndata["feat"]
    splits.train.graphs.ndata["feat"] = dense.to_sparse()
    assert transformed.transform_splits(splits, [dgl.AddSelfLoop()]).train.graphs.ndata["feat"].equal(dense)
