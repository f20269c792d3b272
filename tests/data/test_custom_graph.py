import dgl
import numpy as np
import pandas as pd
import pytest
import torch

from zoo import CustomGraph
from zoo.cli import main
from zoo.data.user.csv_folder import CSVFolder
from zoo.errors import ZooError
from zoo.runs import train

NODES = 60
CLASSES = np.arange(NODES) % 3
IDS = np.array([f"user-{7 * node % NODES}" for node in range(NODES)])
# On scales that no model could learn from as they are.
FEAT = np.random.default_rng(0).normal(np.eye(3)[CLASSES], 0.1) * [1e4, 1e-3, 1] + [0, 0, 2000]
SRC, DST = np.arange(NODES), (np.arange(NODES) + 3) % NODES


def write_folder(folder, **columns):
    folder.mkdir(exist_ok=True)
    (folder / "meta.yaml").write_text(
        "dataset_name: people\nedge_data:\n- file_name: edges.csv\nnode_data:\n- file_name: nodes.csv\n"
    )
    pd.DataFrame({"src_id": IDS[SRC], "dst_id": IDS[DST]}).to_csv(folder / "edges.csv", index=False)
    table = {"node_id": IDS, "label": CLASSES, "feat": [", ".join(map(str, row)) for row in FEAT]} | columns
    pd.DataFrame(table).to_csv(folder / "nodes.csv", index=False)
    return str(folder)


def write_saved(path, **ndata):
    g = dgl.graph((SRC, DST), idtype=torch.int32)
    g.ndata.update({name: torch.tensor(data) for name, data in ({"feat": FEAT, "label": CLASSES} | ndata).items()})
    dgl.save_graphs(str(path), [g])
    return str(path)


def known(splits):
    return [(split.labels >= 0).nonzero().flatten().tolist() for split in (splits.train, splits.valid, splits.test)]


def predictions(source, tmp_path, *keys):
    run, out = str(tmp_path / "run"), tmp_path / "predictions.csv"
    assert main(["train", "grokformer_custom", f"data.path={source}", "train.epochs=40", *keys, "--out", run]) == 0
    assert main(["predict", run, source, "--out", str(out)]) == 0
    return pd.read_csv(out)


def test_unlabelled_nodes_get_a_class_and_probabilities_under_their_own_ids(tmp_path):
    names = np.array(["cat", "dog", "owl"])[CLASSES]
    table = predictions(write_folder(tmp_path / "people", label=np.where(SRC < 45, names, "")), tmp_path)
    assert table["node_id"].tolist() == IDS.tolist()
    assert table["pred_label"].tolist() == names.tolist()
    np.testing.assert_allclose(table[["prob_label_cat", "prob_label_dog", "prob_label_owl"]].sum(axis=1), 1, 1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_saved_graph_trains_and_predicts_its_own_class_numbers(classes, tmp_path):
    labels = 10 * (CLASSES % classes)
    saved = write_saved(tmp_path / "people.bin", label=np.where(SRC < 45, labels, -1))
    table = predictions(saved, tmp_path, "data.task=classification")
    assert table["pred_label"].tolist() == labels.tolist()


@pytest.mark.parametrize("write", [write_folder, write_saved])
@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (np.where(SRC < 50, SRC % 12, -1), [str(number) for number in range(12)]),
        (np.where(SRC < 50, CLASSES + 1.0, np.nan), ["1", "2", "3"]),
        (np.where(SRC < 50, SRC % 2 * 2.0 - 1, np.nan), ["-1", "1"]),
        (np.where(SRC < 50, SRC / 4, np.nan), None),
        (np.where(SRC < 50, 18 + SRC % 20, -1), None),
        (np.where(SRC < 50, CLASSES, -1), ["0", "1", "2"]),
    ],
)
def test_both_containers_read_labels_alike(write, labels, classes, tmp_path):
    path = write(tmp_path / "graph.bin" if write is write_saved else tmp_path, label=labels)
    splits = CustomGraph(path, task="classification" if len(classes or ()) == 12 else "auto").load(0)
    assert splits.info.classes == classes
    sizes = (26, 12, 12) if len(classes or ()) == 12 else (30, 10, 10)  # every class is in every part
    assert "Of 60 rows, {} train, {} valid, {} test, and 10 are left out".format(*sizes) in splits.notes[1]


def test_masks_and_a_split_column_are_followed(tmp_path):
    masks = {"train_mask": SRC < 30, "val_mask": SRC // 10 == 3, "test_mask": SRC // 10 == 4}
    folder = write_folder(tmp_path / "people", fold=["train"] * 30 + ["Val"] * 10 + ["test"] * 10 + [""] * 10, **masks)
    saved = write_saved(tmp_path / "people.bin", **masks)
    expected = [[*range(30)], [*range(30, 40)], [*range(40, 50)]]
    for dataset in CustomGraph(folder), CustomGraph(folder, split="fold"), CustomGraph(saved):
        assert known(dataset.load(5)) == expected
    assert known(CustomGraph(folder, split="random").load(5)) != expected


def test_the_tables_are_read_again_only_after_a_change(tmp_path, monkeypatch):
    folder, reads, read = write_folder(tmp_path / "people", label=CLASSES + 1), [], CSVFolder.read
    monkeypatch.setattr(CSVFolder, "read", lambda *args, **options: reads.append(1) or read(*args, **options))
    first, second = (CustomGraph(folder).load(0) for _ in range(2))
    assert (len(reads), first.info, first.notes, known(first)) == (1, second.info, second.notes, known(second))
    with (tmp_path / "people/edges.csv").open("a") as file:
        file.write("user-0,user-1\n")
    assert len(CustomGraph(folder).load(0).train.graphs.src) == NODES + 1


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"train_mask": SRC < 30}, {}, "leaves no rows for test"),
        (
            {"train_mask": SRC < 30, "val_mask": SRC > 28, "test_mask": SRC < 0},
            {},
            "nodes.csv:31: this row is in val_mask and in train",
        ),
        (
            {"train_mask": "maybe", "val_mask": 0, "test_mask": 0},
            {},
            r"nodes\.csv:2: this row needs True or False in 'train_mask'",
        ),
        ({"train_mask": SRC < 30, "val_mask": SRC > 29, "test_mask": SRC < 0}, {}, "leaves no rows for test"),
        ({"label": CLASSES - 1}, {}, r"data\.missing=\[-1\]"),
        ({"label": SRC % 12}, {}, "12 whole numbers from 0 to 11"),
        ({}, {"target": "lable"}, "Did you mean 'label'"),
        ({}, {"node_features": ["feat", "Label"]}, "give the answers away"),
    ],
)
def test_a_bad_folder_is_explained(columns, options, message, tmp_path):
    with pytest.raises(ZooError, match=message):
        CustomGraph(write_folder(tmp_path, **columns), **options).load(0)


@pytest.mark.parametrize(
    ("ndata", "message"),
    [
        ({"feat": np.where(SRC == 4, np.nan, 1)}, "node 4 are NaN or infinite"),
        ({"label": np.full(NODES, np.nan)}, "has no labels"),
    ],
)
def test_a_bad_saved_graph_is_explained(ndata, message, tmp_path):
    with pytest.raises(ZooError, match=message):
        CustomGraph(write_saved(tmp_path / "graph.bin", **ndata)).load(0)


def test_the_filter_is_what_learns_the_generated_graph(tmp_path):
    settings = ["data.nodes=1000", "data.edges=15000", "data.classes=4", "train.epochs=60"]
    without = ["model.layers.filter=null", "model.layers.attention=null"]
    full, plain = (
        train("grokformer_generated", settings + more, out=tmp_path / str(len(more)))["test"] for more in ([], without)
    )
    assert full > plain + 0.2
