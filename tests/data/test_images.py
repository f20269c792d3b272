from pathlib import Path

import numpy as np
import pytest
import torch
from dgl.data import superpixel
from skimage.segmentation import slic

import zoo
from tests.data import small_files
from zoo.data.published import superpixels
from zoo.errors import ZooError


@pytest.mark.skipif(np.__version__ >= "2", reason="DGL's own edges differ there")
@pytest.mark.parametrize(("dataset", "channels", "side"), [("MNIST", 1, 28), ("CIFAR10", 3, 32)])
def test_official_superpixels_give_the_edges_that_dgl_gives(data, dataset, channels, side):
    small_files.superpixels(data)
    splits = getattr(zoo, f"{dataset}Superpixels")().load(0)
    assert splits.valid.labels.tolist() == [0, 1]
    assert splits.train.labels[:3].tolist() == [2, 3, 4]
    for index, (colours, centres, _) in enumerate(small_files.superpixel_samples(channels, side, [30, 10, 9, 7, 2])):
        g, _ = splits.test.take([index])
        weights = superpixel.compute_adjacency_matrix_images(centres / side, colours, use_feat=False)
        targets, values = superpixel.compute_edges_list(weights)
        assert g.dst.tolist() == targets.ravel().tolist()
        assert g.src.tolist() == np.arange(len(centres)).repeat(targets.shape[1]).tolist()
        np.testing.assert_allclose(g.edata["feat"].flatten(), values.ravel(), atol=1e-3)
        np.testing.assert_allclose(g.ndata["feat"], np.c_[colours, centres / side], atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "start", "cap", "compactness"), [((7, 7, 1), 95, 75, 0.25), ((8, 8, 3), 200, 150, 10)]
)
def test_skipping_requests_gives_the_segments_of_lowering_them_one_by_one(shape, start, cap, compactness):
    rng = np.random.default_rng(0)
    for contrast in (0, 0.3, 1):
        image = contrast * rng.random(shape).repeat(4, 0).repeat(4, 1)
        tries = (slic(image, count, compactness, start_label=0) for count in range(start, 0, -1))
        expected = next(segments for segments in tries if len(np.unique(segments)) <= cap)
        assert np.array_equal(superpixels.segment(image, request=start, cap=cap, compactness=compactness), expected)


def test_the_sample_is_split_by_class_and_limit_builds_only_what_it_keeps(monkeypatch):
    built, graph = [], zoo.MNISTSample.to_graph(np.zeros((28, 28, 1), np.uint8))
    monkeypatch.setattr(zoo.MNISTSample, "to_graph", lambda pixels: built.append(pixels.tobytes()) or graph)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert len(zoo.MNISTSample(limit=7).load(0).train) == 7
    assert len(built) == 21
    splits = zoo.MNISTSample().load(0)
    counts = [split.labels.bincount().tolist() for split in (splits.train, splits.valid, splits.test)]
    assert counts == [[400] * 10, [50] * 10, [50] * 10]
    assert len(set(built[21:])) == 5000
    zoo.MNISTSample().load(1)
    assert len(built) == 5021


def test_graphs_from_image_files(data):
    small_files.mnist_images(data)
    small_files.cifar10_images(data)
    digits = zoo.MNISTFromImages().load(0)
    assert (digits.valid.labels.tolist(), digits.train.labels.tolist()) == ([0], list(range(1, 10)))
    assert digits.train.graphs.node_counts.max() <= 75
    assert digits.train.graphs.edge_counts.equal(8 * digits.train.graphs.node_counts)
    g, label = zoo.CIFAR10FromImages().load(0).test.take([0])
    red, green, blue, row, _ = g.ndata["feat"].T
    assert label == 5
    assert red.equal((row < 0.49).float())
    assert green.max() == blue.max() == 0


def test_offline_the_message_gives_the_commands_that_work(data):
    with pytest.raises(ZooError, match=r"python tools/train.py recipes/sga_mnist_quick.yaml$"):
        zoo.MNISTSuperpixels().load(0)
    small_files.mnist_images(data)
    with pytest.raises(ZooError, match=r"data\._block_=MNISTFromImages"):
        zoo.MNISTSuperpixels().load(0)


def test_a_cut_off_file_is_named(data):
    small_files.mnist_images(data)
    path = data / "mnist" / "t10k-images-idx3-ubyte.gz"
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(ZooError, match=r"t10k-images-idx3-ubyte\.gz: damaged"):
        zoo.MNISTFromImages().load(0)


def test_the_edges_are_those_of_numpy_1_on_every_stack():
    golden = np.load(Path(__file__).parents[1] / "golden/superpixel_edges.npz")
    for index in range(len(golden) // 2):
        centres = golden[f"centres_{index}"]
        graph = superpixels.superpixel_graph((np.zeros(len(centres)), centres), side=28)
        assert graph.dst.tolist() == golden[f"dst_{index}"].tolist()


def test_pygs_archive_can_be_chosen_and_goes_by_its_own_name(data):
    graph = {"x": torch.tensor([[0.5], [1]]), "pos": torch.eye(2), "edge_index": torch.tensor([[1], [0]])}
    graph |= {"edge_attr": torch.tensor([0.25]), "y": torch.tensor([7])}
    torch.save([[graph] * 3, [graph] * 2, [graph]], small_files.folder(data, "superpixels") / "MNIST_v2.pt")
    splits = zoo.MNISTSuperpixels(source="pyg").load(0)
    g, labels = splits.test.take([0])
    assert (splits.info.name, len(splits.train), labels.tolist()) == ("MNISTSuperpixels (PyG's graphs)", 3, [7])
    assert (g.ndata["feat"].tolist(), g.edata["feat"].tolist()) == ([[0.5, 1, 0], [1, 0, 1]], [[0.25]])
    assert (g.src.tolist(), g.dst.tolist()) == ([1], [0])
    with pytest.raises(ZooError, match=r"CIFAR10_v2\.zip  from https://data\.pyg\.org"):
        zoo.CIFAR10Superpixels(source="pyg").load(0)
