"""One rule from label cells to a task, whatever holds them."""

import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.data import small_files
from zoo.data.dataset import DataInfo
from zoo.errors import ZooError
from zoo.training.tasks import task_of

NAN = np.nan


def molecules(path, smiles=None, **columns):
    count = len(next(iter(columns.values())))
    smiles = smiles or ["C" * (1 + n % 20) + "N" * (n // 20) for n in range(count)]
    pd.DataFrame({"smiles": smiles} | columns).to_csv(path / "mine.csv", index=False)
    return str(path / "mine.csv")


def dataset(kind, path, cells, **options):
    if kind == "molecules":
        return zoo.MoleculeCSV(molecules(path, y=cells), targets="y", **options)
    folder = small_files.graph_folder(path / "paths", graphs=len(cells) if kind == "graphs" else 1)
    if kind == "graphs":
        pd.DataFrame({"graph_id": range(len(cells)), "y": cells}).to_csv(folder / "graphs.csv", index=False)
        return zoo.GraphCSV(str(folder), targets="y", **options)
    pd.DataFrame({"node_id": range(len(cells)), "x": 1, "y": cells}).to_csv(folder / "nodes.csv", index=False)
    return zoo.CustomGraph(str(folder), target="y", **options)


every_kind = pytest.mark.parametrize("kind", ["molecules", "graphs", "nodes"])


@every_kind
@pytest.mark.parametrize(
    ("cells", "options", "classes", "values"),
    [
        ("0.5|NA|oops|2", {}, None, [0.5, NAN, NAN, 2]),
        ("1.0|0||1", {}, ["0", "1"], [1, 0, NAN, 1]),
        ("1|0|0|1", {"task": "regression"}, None, [1, 0, 0, 1]),
        ("Active|inactive|active |Active", {}, ["inactive", "Active"], [1, 0, 1, 1]),
        ("active|inactive|#VALUE!|active", {}, ["inactive", "active"], [1, 0, NAN, 1]),
        ("s\u00e9v\u00e8re|se\u0301ve\u0300re|nul", {}, ["nul", "s\u00e9v\u00e8re"], [1, 1, 0]),
        ("gas|gas.|\uff47\uff41\uff53|gas|solid", {}, ["gas", "solid"], [0, 0, 0, 0, 1]),
        ("\uff11\uff0e\uff15|2|3", {}, None, [1.5, 2, 3]),
        ("TRUE|FALSE|TRUE", {}, ["FALSE", "TRUE"], [1, 0, 1]),
        ("none|weak|strong", {}, ["none", "strong", "weak"], [0, 2, 1]),
        ("Na|K|Li", {}, ["K", "Li", "Na"], [2, 0, 1]),
        ("EU|NA|AS", {"missing": []}, ["AS", "EU", "NA"], [1, 2, 0]),
        ("Y|NA|N", {}, ["N", "Y"], [1, NAN, 0]),
        ("1|2|3|3|2|1", {}, ["1", "2", "3"], [0, 1, 2, 2, 1, 0]),
        ("2|4|4", {}, ["2", "4"], [0, 1, 1]),
        ("-|+|++|", {}, ["+", "++", "-"], [2, 0, 1, NAN]),
        ("\u2013|+|++|<NA>", {}, ["+", "++", "\u2013"], [2, 0, 1, NAN]),
        ("[0. 1.]|[True, False]|[NaN, 1]|[1, None]", {}, ["0", "1"], [0, 1, NAN, 1]),
        ("cat|-1|dog|NA", {}, ["cat", "dog"], [0, NAN, 1, NAN]),
        ("1A|1B|1A", {"task": "classification"}, ["1A", "1B"], [0, 1, 0]),
        ("0|1|3+|1", {"task": "classification"}, ["0", "1", "3+"], [0, 1, 2, 1]),
        ("0|1|3+|1", {"drop": True}, ["0", "1"], [0, 1, NAN, 1]),
        ("3|7|9|3|7|9", {}, None, [3, 7, 9, 3, 7, 9]),
        ("18|89|40|18|89|40|41", {}, None, [18, 89, 40, 18, 89, 40, 41]),
        ("3|7|9", {"task": "classification"}, ["3", "7", "9"], [0, 1, 2]),
        ("-1|0|1", {"task": "classification"}, ["-1", "0", "1"], [0, 1, 2]),
        ("-1.0|0|1|1", {"missing": [-1]}, ["0", "1"], [NAN, 0, 1, 1]),
    ],
)
def test_the_task_comes_from_the_labels(kind, tmp_path, cells, options, classes, values):
    labels = dataset(kind, tmp_path, cells.split("|"), **options).labels
    assert labels.classes == classes
    np.testing.assert_array_equal(labels.values[:, 0], values)
    assert list(labels.faults) == ([2] if "oops" in cells or "drop" in options else [])


@every_kind
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["0", "1", "2", "3+"] * 3, r"such as 3\+.*data\.task=classification"),
        (["0", "1", "2"] * 4 + ["3+"], r"such as 3\+"),
        (["1A", "1B", "2", "3"] * 3, "such as 1A, 1B"),
        (["1.5", "2.5", "3.5", "4.5", "insoluble"] * 3, r"insoluble.*data\.drop=true"),
        (["(3.5)", "(12)", "(1)", *map(str, np.arange(9) + 0.5)], r"such as \(3\.5\)"),
        (["1 mM", "2 mM", "3 mM"], "without units"),
        ([">10", "<10", ">10"], "no plain numbers"),
        (["-1", "0", "1"] * 3, r"data\.task=classification.*data\.missing=\[-1\]"),
        ([str(n % 12) for n in range(36)], "12 whole numbers from 0 to 11"),
        (["active", "inactive"] * 8 + ["actve"], r"data\.missing=\[actve\]"),
        (["0", "1"] * 8 + ["0.1"], "'0.1' only once"),
        (["EU", "AS", "NA"], "'NA', which may be a class"),
        (["0", "1", "-999"] * 3, r"data\.missing=\[-999\]"),
        (["[0, 1]", "[-1, 1]", "[1, 0]"] * 3, r"data\.missing=\[-1\]"),
        (["active", "inactive", "None"], "'None', which may be a class"),
        (["1", "1", "1"], "nothing to learn"),
        (["", "NA", ""], "has no labels"),
        (["[1]", "[0, 2]", "[1]"], "must hold 1 numbers in every row"),
    ],
)
def test_labels_that_could_be_read_two_ways_are_questioned(kind, tmp_path, cells, message):
    with pytest.raises(ZooError, match=message):
        dataset(kind, tmp_path, cells).describe()


def test_a_bad_cell_in_one_target_masks_only_that_cell(tmp_path):
    path = molecules(tmp_path, a=["oops", *np.arange(9) + 0.5], b=np.arange(10) + 0.25)
    splits = zoo.MoleculeCSV(path, targets=["a", "b"]).load(0)
    assert torch.cat([splits.train.labels, splits.valid.labels, splits.test.labels]).isnan().sum(0).tolist() == [1, 0]
    line, _, part, reason = next(splits.account.rows())
    assert (line, bool(part), reason) == ("2", True, "'oops' in 'a' is not a number")
    with pytest.raises(ZooError, match="'b' holds classes and 'a' holds other numbers"):
        zoo.MoleculeCSV(molecules(tmp_path, a=[1.5, 2.5, 3], b=[0, 1, 1]), targets=["a", "b"]).describe()


def test_bounds_are_read_from_cells_and_from_a_relation_column_and_mixed_units_are_refused(tmp_path):
    values, signs = np.arange(20) + 0.5, [">", "=", "<=", "="] * 5
    inline = zoo.MoleculeCSV(
        molecules(tmp_path, y=[f"{s} {v}" for s, v in zip(signs, values, strict=True)]), targets="y"
    )
    expected = inline.labels.tensor()
    assert expected[:3, 0].tolist() == [[0.5, np.inf], [1.5, 1.5], [-np.inf, 2.5]]
    export = {"Standard Value": values, "Standard Relation": [f"'{sign}'" for sign in signs], "pChEMBL Value": values}
    path = molecules(tmp_path, **export, **{"Standard Units": "nM"})
    assert zoo.MoleculeCSV(path, targets="Standard Value").labels.tensor().equal(expected)
    path = molecules(tmp_path, **export, **{"Standard Units": ["nM", "ug.mL-1"] * 10})
    assert not zoo.MoleculeCSV(path, targets="pChEMBL Value").labels.sides.any()
    with pytest.raises(ZooError, match=r"the units nM, ug\.mL-1"):
        zoo.MoleculeCSV(path, targets="Standard Value").describe()


def test_a_bound_costs_only_when_it_is_broken_and_is_not_scored():
    task, outputs = (
        task_of(DataInfo("", 0, 0, 1, "graph", "mse", "rmse", target_mean=[10.0], target_std=[2.0])),
        torch.tensor([[1.0], [1], [1], [1], [1]], requires_grad=True),
    )
    labels = torch.tensor([[11, np.inf], [16, np.inf], [-np.inf, 10], [15, 15], [NAN, NAN]]).unsqueeze(1)
    task.loss(outputs, labels).backward()
    assert outputs.grad.flatten().tolist() == [0, -1, 0.5, -0.75, 0]
    assert task.scores(outputs.detach(), labels) == {"rmse": 3}


@pytest.mark.parametrize(
    ("labels", "broken", "message"),
    [
        (["a", "b"] * 18 + ["c"] * 4, range(36, 40), "most of the class c of 'y'"),
        ([0, 1] * 17 + [2] * 6, range(36, 40), "most of the class 2"),
        (np.arange(40) + 0.5, range(37, 40), "the highest values of 'y'"),
        (np.arange(40) + 0.5, [0, 2, 3, 5, 7, 8], "the lowest values of 'y'"),
        (np.arange(40) + 0.5, range(1, 40, 4), "so large a share"),
    ],
)
def test_leaving_out_rows_that_matter_stops_the_run(tmp_path, labels, broken, message):
    path = molecules(tmp_path, ["C(" if row in broken else "C" * (row + 1) for row in range(40)], y=labels)
    with pytest.raises(ZooError, match=rf"(?s){message}.*mine\.csv:{broken[0] + 2}: not valid.*data\.drop=true"):
        zoo.MoleculeCSV(path, targets="y").describe()
    assert (zoo.MoleculeCSV(path, targets="y", drop=True).load(0).account.parts < 0).sum() == len(broken)


@pytest.mark.parametrize(
    ("target", "others", "outcome"),
    [
        ("IC50", ["relation"], "bounds"),
        ("IC50", ["Standard Relation"], "bounds"),
        ("IC50 [nM]", ["Relation IC50"], "bounds"),
        ("IC50_nM", ["IC50_qualifier"], "bounds"),
        ("pic50", ["relation"], "data.relation=null"),
        ("logS", ["Qualifier"], "data.relation=Qualifier"),
        ("MW", ["IC50", "IC50 Relation"], "exact"),
        ("active", ["relation"], "exact"),
    ],
)
def test_a_relation_column_goes_with_its_own_target_or_is_asked_about(tmp_path, target, others, outcome):
    values = [0, 1] * 5 if target == "active" else np.arange(10) + 0.5
    path = molecules(tmp_path, **{target: values}, **dict.fromkeys(others, [">", "="] * 5))
    if outcome.startswith("data."):
        with pytest.raises(ZooError, match=outcome):
            zoo.MoleculeCSV(path, targets=target).describe()
    else:
        assert zoo.MoleculeCSV(path, targets=target).labels.sides.sum() == 5 * (outcome == "bounds")
    assert not zoo.MoleculeCSV(path, targets=target, relation=None).labels.sides.any()
