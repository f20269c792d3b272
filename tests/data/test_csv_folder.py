from contextlib import nullcontext

import dgl
import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.data import small_files
from zoo.data.user.csv_folder import CSVFolder
from zoo.errors import ZooError


@pytest.fixture
def folder(tmp_path):
    return small_files.graph_folder(tmp_path / "paths")


def read(folder, node=(), edge=(), decimal=None):
    return CSVFolder(folder).read("graph", [], {"node": [*node], "edge": [*edge]}, decimal).graphs


def test_the_graphs_are_those_that_dgl_reads(folder):
    graphs = read(folder, ["feat"], ["weight"])
    assert graphs.edge_counts[0] == 0
    for name in ("nodes", "graphs"):  # DGL cannot read a graph without edges
        lines = (folder / f"{name}.csv").read_text().splitlines()
        (folder / f"{name}.csv").write_text("\n".join([lines[0], *lines[2:]]))
    expected = dgl.batch([g for g, _ in dgl.data.CSVDataset(str(folder), verbose=False)])
    batch = graphs.take(range(1, 10))
    torch.testing.assert_close((batch.src, batch.dst), expected.edges())
    torch.testing.assert_close(batch.ndata["feat"].float(), expected.ndata["feat"])
    torch.testing.assert_close(batch.edata["feat"].float().flatten(), expected.edata["weight"])
    torch.testing.assert_close(batch.edata["weight"], expected.edata["weight"])


def test_graph_labels(folder):
    splits = zoo.GraphCSV(str(folder)).load(0)
    assert (splits.info.node_features, splits.info.edge_features, splits.info.loss) == (2, 1, "binary")
    assert "0 repeat another, 45 have no reverse and 0 are self-loops" in splits.notes[-1]
    assert splits.train.labels.flatten().equal((splits.train.graphs.node_counts - 1) % 2.0)


def test_the_folder_is_read_again_only_after_an_edit(folder, monkeypatch):
    reads, read = [], CSVFolder.read
    monkeypatch.setattr(CSVFolder, "read", lambda *args, **kwargs: reads.append(1) or read(*args, **kwargs))
    for edge, total in [("", 1), ("", 1), ("1,1,0,0.5\n", 2)]:
        (folder / "edges.csv").write_text((folder / "edges.csv").read_text() + edge)
        zoo.GraphCSV(str(folder)).load(0)
        assert len(reads) == total


def test_a_graph_over_the_limit_or_without_nodes_is_left_out(folder):
    with (folder / "nodes.csv").open("a") as nodes, (folder / "graphs.csv").open("a") as graphs:
        nodes.writelines(f'big,{node},"0,0"\n' for node in range(1001))
        graphs.write("big,1\nempty,0\n")
    notes = zoo.GraphCSV(str(folder)).load(0).notes[2]
    assert "graphs.csv:12: 1001 nodes, over the limit" in notes
    assert "graphs.csv:13: no nodes" in notes


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("edges.csv", "1,0,5,1.0", "edges.csv:47: the node '5' is not in the node table"),
        ("edges.csv", "1,1,0,heavy", "edges.csv:47: 'weight' must hold a number"),
        ("nodes.csv", '1,1,"0,0"', "nodes.csv:57: the node '1' is listed twice"),
        ("nodes.csv", '77,0,"0,0"', "nodes.csv:57: the graph '77' is not in the graph table"),
        ("nodes.csv", '1,7,"0,0,0"', "nodes.csv:57: 'feat' must hold 2 numbers"),
        ("nodes.csv", "1,7,0,0", "nodes.csv:57: 4 cells under 3 names"),
        ("nodes.csv", '1,Total,"9,9"', "nodes.csv:57: 'Total' has no edges"),
        ("meta.yaml", "separator: [", "meta.yaml"),
    ],
)
def test_a_bad_row_is_named(folder, name, line, message):
    (folder / name).write_text((folder / name).read_text() + line)
    with pytest.raises(ZooError, match=message):
        zoo.GraphCSV(str(folder)).load(0)


@pytest.mark.parametrize(
    ("separator", "cells", "decimal", "expected"),
    [
        (",", ["1,0", "0,1"], None, [[1, 0], [0, 1]]),
        (",", ["[1,200.5]", "[2, 3]"], None, [[1, 200.5], [2, 3]]),
        (",", ["1,200.5", "30"], None, [[1200.5], [30]]),
        (",", ["1,200.5", "3,000"], None, None),
        (",", ["1,200.5", "3,000"], "point", [[1200.5], [3000]]),
        (",", ["0,05", "0,5"], None, None),
        ("\t", ["1,5", "0,5"], None, None),
        (";", ["1,5", "0,25"], None, None),
        (";", ["1,5", "0,25"], "comma", [[1.5], [0.25]]),
    ],
)
def test_a_comma_in_a_feature_is_read_rightly_or_questioned(tmp_path, separator, cells, decimal, expected):
    folder = small_files.graph_folder(tmp_path / "one", graphs=1)
    rows = "".join(f'{node}{separator}"{cell}"\n' for node, cell in enumerate(cells))
    (folder / "nodes.csv").write_text(f"node_id{separator}feat\n{rows}")
    with nullcontext() if expected else pytest.raises(ZooError, match="may be one number or a list"):
        assert read(folder, ["feat"], decimal=decimal).ndata["feat"].tolist() == expected


def test_edges_must_say_which_graph_they_are_in(folder):
    (folder / "edges.csv").write_text("src_id,dst_id\n0,0\n")
    with pytest.raises(ZooError, match="10 graphs, and no column 'graph_id'"):
        read(folder)


def test_what_dgl_reads_is_read(tmp_path):
    folder = small_files.graph_folder(tmp_path / "one", graphs=1)
    (folder / "meta.yaml").write_text(
        "dataset_name: one\nnode_data: [{file_name: nodes.csv, graph_id_field: null}]\n"
        "edge_data: [{file_name: edges.csv, graph_id_field: null}]\n"
    )
    masks = [[(node + fold) % 3 == part for fold in range(10)] for part in range(3) for node in range(6)]
    nodes = {"node_id": range(6), "label": [0, 1] * 3, "old": [True, False] * 3, "both": ["[true, FALSE]"] * 6}
    nodes |= {f"{name}_mask": masks[6 * at : 6 * at + 6] for at, name in enumerate(["train", "val", "test"])}
    pd.DataFrame(nodes).to_csv(folder / "nodes.csv", index=False)
    (folder / "edges.csv").write_text("src_id,dst_id\n0,1\n")
    dataset = zoo.CustomGraph(str(folder))
    assert dataset.contents[0].graphs.ndata["feat"][:2].tolist() == [[1, 1, 0], [0, 1, 0]]
    assert [dataset.load(seed).account.parts.tolist() for seed in (0, 11)] == [[0, 1, 2] * 2, [1, 2, 0] * 2]


def test_masks_in_a_graph_table_are_followed_and_lists_are_several_targets(folder):
    table, ids = pd.read_csv(folder / "graphs.csv"), np.arange(10)
    table = table.assign(train_mask=ids < 6, val_mask=ids // 2 == 3, test_mask=ids > 7)
    for labels in ["0,1", "1,0"], ["[0, 1]", "[1, 0]"]:
        table.assign(label=labels * 5).to_csv(folder / "graphs.csv", index=False)
        splits = zoo.GraphCSV(str(folder)).load(3)
        assert (splits.info.targets, splits.test.labels.tolist()) == (["label_0", "label_1"], [[0, 1], [1, 0]])
        assert splits.account.parts.tolist() == [0] * 6 + [1, 1, 2, 2]
    table.assign(label=["3,7", "2,5"] * 5).to_csv(folder / "graphs.csv", index=False)
    with pytest.raises(ZooError, match="may be one number or a list"):
        zoo.GraphCSV(str(folder)).load(0)


def test_a_file_of_many_labelled_graphs_is_the_same_as_its_folder(folder, tmp_path):
    graphs = dgl.unbatch(read(folder, ["feat"], ["weight"]).take(range(10)).to_dgl())
    dgl.save_graphs(str(tmp_path / "paths.bin"), graphs, {"labels": torch.arange(10) % 2})
    saved, listed = (zoo.GraphCSV(str(path)).load(0).train for path in (tmp_path / "paths.bin", folder))
    torch.testing.assert_close(*[(part.labels, part.graphs.ndata, part.graphs.edata) for part in (saved, listed)])


def test_copies_of_a_graph_share_a_split_and_a_graph_without_edges_needs_no_edge_data(tmp_path):
    graphs = [small_files.ring(n) if n else dgl.graph(([], []), num_nodes=1) for n in [0, *range(3, 32)] * 2]
    for g in graphs[1:30] + graphs[31:]:
        g.edata["feat"] = torch.arange(g.num_edges()).float()
    dgl.save_graphs(str(tmp_path / "a.bin"), graphs, {"label": torch.arange(60.0).cos()})
    splits = zoo.GraphCSV(str(tmp_path / "a.bin")).load(0)
    assert splits.info.edge_features == 1
    assert np.array_equal(splits.account.parts[:30], splits.account.parts[30:])
