import pytest
import torch

import zoo
from tests.data import small_files
from zoo.errors import ZooError


def test_zinc_from_dgl_files_keeps_labels_with_their_graphs_under_limit(data):
    small_files.zinc_dgl(data)
    train = zoo.ZINC(limit=2).load(0).train
    assert len(train) == 2
    assert train.labels.flatten().tolist() == train.graphs.node_counts.tolist()


def test_zinc_from_pickles(data):
    small_files.zinc_pickles(data, "zinc12k")
    small_files.zinc_pickles(data, "zinc_full")
    assert zoo.ZINC().load(0).valid.labels.tolist() == [[7], [4]]
    g, labels = zoo.ZINCFull().load(0).test.take([0])
    assert (g.src.tolist(), g.dst.tolist(), labels.tolist()) == ([0, 1, 1, 2], [1, 0, 2, 1], [[3]])
    assert (g.ndata["feat"].tolist(), g.edata["feat"].tolist()) == ([[0], [1], [2]], [[2]] * 4)


def test_zinc_from_smiles_has_the_benchmarks_types(data):
    pytest.importorskip("rdkit")
    with pytest.raises(ZooError, match=r"train\.csv"):
        zoo.ZINCFromSmiles().load(0)
    small_files.zinc_smiles(data)
    train = zoo.ZINCFromSmiles().load(0).train
    assert train.take([2, 3, 6])[0].ndata["feat"].flatten().tolist() == [0, 0, 1, 7, 0, 4, 2, 0, 1, 1, 0, 0, 10]
    assert train.take([1])[0].edata["feat"].flatten().bincount().tolist() == [0, 8, 6]  # phenol, in Kekulé form


def test_peptides_have_ogb_features_and_the_published_split(data):
    pytest.importorskip("rdkit")
    small_files.peptides(data)
    splits = zoo.PeptidesFunc().load(0)
    assert splits.train.labels[:, 0].tolist() == [1, 0, 1, 0]
    alanine, nitrile = (splits.valid.take([index])[0] for index in range(2))
    assert alanine.ndata["feat"][1].tolist() == [5, 2, 4, 5, 1, 0, 2, 0, 0]
    assert nitrile.edata["feat"][::2].tolist() == [[0, 0, 0], [1, 2, 1], [0, 0, 1], [2, 0, 1]]
    assert splits.test.take([0])[0].ndata["feat"][3].tolist() == [6, 0, 3, 5, 1, 0, 1, 1, 1]  # pyrrole's nitrogen


def test_peptide_shapes_are_standardised_over_all_rows(data):
    pytest.importorskip("rdkit")
    small_files.peptides(data)
    expected = (torch.tensor([[5.0], [6.0]]) - 3.5) / 6**0.5
    torch.testing.assert_close(zoo.PeptidesStruct().load(0).test.labels, expected.expand(2, 11))
