import dgl
import numpy as np
import pytest
import torch

import zoo
from tests.data import small_files
from zoo.data import arrays, transformed
from zoo.data.dataset import Split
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


def test_a_warp_moves_each_graph_by_an_affine_map_of_its_own_and_only_as_an_augmentation():
    graphs = [dgl.rand_graph(9, 20) for _ in range(3)]
    for g in graphs:
        g.ndata["feat"] = torch.randn(9, 3, generator=torch.manual_seed(0))
    store, warp = GraphStore.from_graphs(graphs), zoo.RandomWarp([1, 2], stretch=0.3, shift=0.1)
    first, again, other = (
        transformed.augment_split(Split(store, torch.arange(3), "graph"), [warp], [], seed).graphs for seed in (0, 0, 1)
    )
    moved = first.ndata["feat"]
    assert moved.equal(again.ndata["feat"]) and not moved.equal(other.ndata["feat"]) and first.src.equal(store.src)
    assert moved[:, 0].equal(store.ndata["feat"][:, 0]) and not moved[:9].allclose(moved[9:18])
    places = torch.cat([graphs[0].ndata["feat"][:, 1:], torch.ones(9, 1)], dim=1)
    for own in moved[:, 1:].split(9):
        torch.testing.assert_close(places @ torch.linalg.lstsq(places, own).solution, own, atol=1e-5, rtol=0)
    with pytest.raises(ZooError, match="RandomWarp is random"):
        transformed.refuse_random(store, [zoo.Pipeline([warp])])
