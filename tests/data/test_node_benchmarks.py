"""Each reader on a small graph written in its published format."""

import gzip
import json
import pickle
from collections import defaultdict

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch

import zoo
from zoo.config.recipe import SHIPPED, load_recipe
from zoo.data.published.nodes import capped_split
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.runs import train

NODES = 30
SRC, DST = np.arange(NODES), (7 * np.arange(NODES) + 1) % NODES
MASKS = [np.arange(NODES) // 10 == part for part in range(3)]


def contents(kind):
    features = (np.random.default_rng(0).random((NODES, kind.features)) < 0.02).astype(np.float32)
    return features, np.arange(NODES) % kind.classes


def write_planetoid(folder, kind, missing=()):
    features, labels = contents(kind)
    test = [node for node in np.random.default_rng(0).permutation(range(20, NODES)) if node not in missing]
    x, y = scipy.sparse.csr_matrix(features), np.eye(kind.classes)[labels]
    graph = defaultdict(list, {int(u): [int(v)] for u, v in zip(SRC, DST, strict=True)})
    for part, value in {
        "y": y[:10],
        "allx": x[:20],
        "ally": y[:20],
        "tx": x[test],
        "ty": y[test],
        "graph": graph,
    }.items():
        (folder / f"ind.{folder.name}.{part}").write_bytes(pickle.dumps(value, protocol=2))
    np.savetxt(folder / f"ind.{folder.name}.test.index", test, "%d")


def write_geom_gcn(folder, kind):
    features, labels = contents(kind)
    cells = [np.flatnonzero(row) if kind is zoo.Actor else row.astype(int) for row in features]
    rows = [f"{node}\t{','.join(map(str, cells[node]))}\t{labels[node]}\n" for node in reversed(range(NODES))]
    nodes = "node_id\tfeature\tlabel\n" + "".join(rows)
    (folder / "out1_node_feature_label.txt.gz").write_bytes(gzip.compress(nodes.encode()))
    np.savetxt(folder / "out1_graph_edges.txt", np.c_[SRC, DST], "%d", "\t", header="node_id\tnode_id", comments="")
    masks = {f"{part}_mask": mask.astype(np.uint8) for part, mask in zip(("train", "val", "test"), MASKS, strict=True)}
    for index in range(10):
        np.savez(folder / f"{'film' if kind is zoo.Actor else folder.name}_split_0.6_0.2_{index}.npz", **masks)


def write_filtered(folder, kind):
    features, labels = contents(kind)
    masks = {f"{part}_masks": [mask] * 10 for part, mask in zip(("train", "val", "test"), MASKS, strict=True)}
    np.savez(folder / f"{folder.name}.npz", node_features=features, node_labels=labels, edges=np.c_[SRC, DST], **masks)


def write_gnn_benchmark(folder, kind):
    features, labels = contents(kind)
    matrices = {"adj": scipy.sparse.csr_matrix((np.ones(NODES), (SRC, DST))), "attr": scipy.sparse.csr_matrix(features)}
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in parts}
    np.savez(folder / f"{kind.name}.npz", labels=labels, class_names=np.array([print], object), **arrays)


def write_wiki_cs(folder, kind):
    features, labels = contents(kind)
    data = {"features": features, "labels": labels, "links": DST[:, None], "test_mask": MASKS[2]}
    data |= {
        "train_masks": MASKS[0][None],
        "val_masks": [MASKS[1] & (SRC < 15)],
        "stopping_masks": [MASKS[1] & (SRC >= 15)],
    }
    (folder / "data.json").write_text(json.dumps(data, default=np.ndarray.tolist))


def write_facebook100(folder, kind):
    """The six columns of features have 4,814 values between them, as Penn94's do. The last node has no gender."""
    rows = np.arange(1000)
    table = np.stack([rows % 800, rows % 2 + 1, *[rows % 800] * 4, rows % 814], 1).astype(np.uint16)
    table[-1, 1] = 0
    edges = scipy.sparse.csc_matrix((np.ones(NODES), (SRC, DST)), (1000, 1000))
    scipy.io.savemat(folder / "Penn94.mat", {"A": edges, "local_info": table})
    splits = [
        {part: np.flatnonzero(mask) + shift for part, mask in zip(("train", "valid", "test"), MASKS, strict=True)}
        for shift in range(5)
    ]
    np.save(folder / "fb100-Penn94-splits.npy", np.array(splits))


FORMATS = {
    **dict.fromkeys(["Cora", "Citeseer", "Pubmed"], write_planetoid),
    **dict.fromkeys(["Texas", "Cornell", "Wisconsin", "Actor", "Chameleon", "Squirrel"], write_geom_gcn),
    **dict.fromkeys(["ChameleonFiltered", "SquirrelFiltered"], write_filtered),
    **dict.fromkeys(["Photo", "Physics"], write_gnn_benchmark),
    "WikiCS": write_wiki_cs,
    "Penn94": write_facebook100,
}


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", str(tmp_path))

    def write(name, **options):
        folder = tmp_path / name.lower().replace("filtered", "_filtered").replace("penn94", "facebook100")
        folder.mkdir(exist_ok=True)
        FORMATS[name](folder, getattr(zoo, name), **options)
        return folder

    return write


def known(split):
    return (split.labels >= 0).nonzero().flatten().tolist()


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "Penn94"])
def test_features_labels_and_edges_meet_at_the_right_nodes(name, place):
    place(name)
    kind = getattr(zoo, name)
    splits, (features, labels) = kind(split="public" if kind.has_public_split else "random").load(0), contents(kind)
    graph = splits.train.graphs
    np.testing.assert_array_equal(graph.ndata["feat"], features)
    np.testing.assert_array_equal(splits.train.labels + splits.valid.labels + splits.test.labels + 2, labels)
    assert {*map(frozenset, np.c_[graph.src, graph.dst].tolist())} == {*map(frozenset, np.c_[SRC, DST].tolist())}
    if kind.has_public_split:
        assert [known(splits.train), known(splits.valid), known(splits.test)] == SRC.reshape(3, 10).tolist()


def test_a_planetoid_node_without_a_row_has_no_label(place):
    place("Citeseer", missing=[25])
    splits = zoo.Citeseer(split="random").load(0)
    assert sorted(known(splits.train) + known(splits.valid) + known(splits.test)) == [*range(25), *range(26, NODES)]
    np.testing.assert_array_equal(splits.train.graphs.ndata["feat"][26:], contents(zoo.Citeseer)[0][26:])


def test_penn94_keeps_its_first_split_for_the_paper_and_hides_unknown_genders(place):
    place("Penn94")
    assert known(zoo.Penn94().load(3).train) == [*range(10)]
    assert known(zoo.Penn94(split="public").load(3).train) == [*range(3, 13)]
    splits = zoo.Penn94(split="random").load(0)
    assert (splits.train.labels + splits.valid.labels + splits.test.labels + 2).tolist() == [0, 1] * 499 + [0, -1]
    assert splits.train.graphs.ndata["feat"].sum(1).eq(6).all()


RECIPES = [
    path.stem
    for kind in ("grokformer", "gcn")
    for path in sorted(SHIPPED.rglob(f"{kind}_*.yaml"))
    if path.parent.name not in ("base", "sweeps")
]


@pytest.mark.parametrize(
    "name", [name for name in RECIPES if not name.endswith(("custom", "fitting", "generated", "tu"))]
)
def test_every_benchmark_recipe_trains(name, place):
    recipe = load_recipe(name, ["train.epochs=2"])
    place(recipe["data"]["_block_"])
    experiment = Experiment(recipe, "cpu")
    assert 0 <= experiment.fit(experiment.load(0), experiment.settings)["test"] <= 1


def test_features_too_large_to_be_dense_train_the_same(place, tmp_path, monkeypatch):
    def losses(name):
        train("grokformer_cora", ["train.epochs=3"], out=tmp_path / name, device="cpu")
        return [json.loads(line)["train_loss"] for line in (tmp_path / name / "metrics.jsonl").read_text().splitlines()]

    place("Cora")
    dense = losses("dense")
    monkeypatch.setattr(zoo.data.published.nodes, "MAX_DENSE_ENTRIES", 0)
    assert losses("sparse") == dense
    assert zoo.Cora().load(0).train.graphs.ndata["feat"].layout == torch.sparse_csr


def test_the_graph_is_read_once_until_an_edge_changes(place):
    folder = place("Texas")
    dataset = zoo.Texas()
    assert dataset.load(1).train.graphs is dataset.load(0).train.graphs
    with (folder / "out1_graph_edges.txt").open("a") as file:
        file.write("0\t1\n1\t0\n2\t2\n")
    note = zoo.Texas().load(0).notes[0]
    assert "Of 33 edges, 1 repeat another, 29 have no reverse and 1 are self-loops" in note


def test_the_paper_split_caps_each_class_and_draws_the_rest_evenly():
    texas = np.repeat(range(5), [33, 1, 18, 101, 30])
    parts = np.array([capped_split(texas, seed) for seed in range(200)])
    assert np.bincount(parts[0]).tolist() == [85, 37, 61]
    assert np.bincount(texas[parts[0] == 0]).tolist() == [22, 1, 18, 22, 22]
    assert (parts[:, texas == 3] == 1).mean() == pytest.approx(79 / 101 * 37 / 98, abs=0.005)


def test_wrong_files_and_splits_are_named(place):
    with pytest.raises(ValueError, match="'paper' and 'random'"):
        zoo.Photo(split="public")
    with pytest.raises(ZooError, match=r"(?s)ind\.cora\.allx.*grokformer_generated"):
        zoo.Cora().load(0)
    edges = place("Texas") / "out1_graph_edges.txt"
    edges.write_text("node_id\tnode_id\n0\t99\n")
    with pytest.raises(ZooError, match="nodes 0 to 99"):
        zoo.Texas().load(0)
    edges.write_text("node_id\tnode_id\n0\tx\n")
    with pytest.raises(ZooError, match=r"out1_graph_edges\.txt: damaged"):
        zoo.Texas().load(0)
