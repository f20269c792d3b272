import gzip

import numpy as np
import pytest
import torch

import zoo
from tests.data import small_files
from zoo.data.published import block_models
from zoo.errors import ZooError


def test_dgl_files_gzipped_or_not(data):
    small_files.block_models(data)
    plain = data / "cluster" / "CLUSTER_test.bin"
    plain.with_suffix(".bin.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    g, labels = zoo.CLUSTER().load(0).test.take([0])
    assert g.ndata["feat"].equal(torch.eye(7))
    assert labels.equal(torch.arange(7) % 6)
    g, labels = zoo.PATTERN().load(0).valid.take([1, 0])
    assert labels.flatten().tolist() == [0.0, 1.0] * 7 + [0.0]
    assert (g.num_edges, g.edata) == (30, {})


def test_a_damaged_dgl_file_is_named(data):
    small_files.block_models(data)
    path = data / "cluster" / "CLUSTER_valid.bin"
    path.write_bytes(path.read_bytes()[:4500])
    with pytest.raises(ZooError, match=r"CLUSTER_valid\.bin: damaged"):
        zoo.CLUSTER().load(0)


def test_the_second_source(data):
    graph = {"x": torch.eye(3)[[2, 0]], "edge_index": torch.tensor([[0, 1], [1, 0]]), "y": torch.tensor([1, 0])}
    torch.save([[graph] * 3, [graph] * 2, [graph]], small_files.folder(data, "pattern") / "PATTERN_v2.pt")
    splits = zoo.PATTERN().load(0)
    g, labels = splits.test.take([0])
    assert (len(splits.train), labels.tolist(), g.src.tolist()) == (3, [[1], [0]], [0, 1])
    assert g.ndata["feat"].equal(graph["x"])


def adjacency(graph):
    matrix = np.zeros((graph.num_nodes, graph.num_nodes))
    matrix[graph.src, graph.dst] = 1
    assert np.array_equal(matrix, matrix.T) and not matrix.trace()
    return matrix


def test_cluster_has_the_published_densities_and_one_hint_for_each_community():
    inside, between = [], []
    for graph in map(block_models.cluster_graph, range(30)):
        feat, label = graph.ndata.values()
        assert sorted(label[feat > 0]) == list(range(6))
        assert np.array_equal(feat[feat > 0], label[feat > 0] + 1)
        same = label[:, None] == label
        inside += adjacency(graph)[same ^ np.eye(len(label), dtype=bool)].tolist()
        between += adjacency(graph)[~same].tolist()
    assert (np.mean(inside), np.mean(between)) == pytest.approx((0.55, 0.25), abs=0.01)


def test_pattern_plants_the_same_subgraph_in_every_hundredth_graph():
    def pattern(index):
        graph = block_models.pattern_graph(index)
        planted = graph.ndata["label"] == 1
        assert adjacency(graph)[planted][:, ~planted].mean() == pytest.approx(0.5, abs=0.06)
        return sorted(zip(graph.ndata["feat"][planted], adjacency(graph)[planted][:, planted].sum(1), strict=True))

    assert pattern(3) == pattern(10_003) != pattern(4)


def test_generated_data_goes_by_its_own_name():
    splits = zoo.PATTERNGenerated(limit=2).load(0)
    assert splits.info.name == "PATTERNGenerated"
    assert splits.train.labels.shape == (splits.train.graphs.node_counts.sum(), 1)
