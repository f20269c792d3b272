import csv
import os
import shutil
import threading
from itertools import count

import dgl
import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.data import small_files
from zoo import cli, runs
from zoo.data.io.tables import Row
from zoo.data.user import inputs
from zoo.errors import ZooError
from zoo.prediction import Predictor

SMALL = ["vars.dim=16", "vars.layers=1", "train.epochs=3"]


def train(recipe, out, *overrides, **options):
    return runs.train(recipe, [*SMALL, *overrides], out=out, device="cpu", **options)


def train_molecules(folder, targets, **options):
    table = small_files.molecule_table(folder / "mine.csv")
    result = train("sga_molecules", folder / "run", f"data.path={table}", f"data.targets={targets}", **options)
    return table, folder / "run", result


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    table, run, _ = train_molecules(tmp_path_factory.mktemp("ensemble"), "[logS]", seeds=[0, 1])
    table.unlink()
    return run


def test_predictions_give_the_runs_test_score_in_the_users_units(tmp_path):
    table, run, result = train_molecules(tmp_path, "[logS]")
    test = zoo.MoleculeCSV(str(table), targets="logS").load(0).test.labels.flatten().tolist()
    assert cli.main(["predict", str(run), str(table), "--out", str(tmp_path / "new" / "out.csv")]) == 0
    out = pd.read_csv(tmp_path / "new" / "out.csv")
    pd.testing.assert_frame_equal(out.iloc[:, :6], pd.read_csv(table))
    errors = (out["pred_logS"] - out["logS"])[out["logS"].isin(test)]
    assert errors.pow(2).mean() ** 0.5 == pytest.approx(result["test"], rel=1e-4)


def test_an_ensemble_gives_the_mean_and_spread_of_its_members(ensemble):
    smiles = ["CCO", "[Na+].[Cl-]", "[Xe]", "c1ccccc1"]
    each = np.array([Predictor(run).predict_smiles(smiles)["pred_logS"] for run in ensemble.glob("seed*")])
    together = Predictor(ensemble).predict_smiles(smiles)
    np.testing.assert_allclose(together[["pred_logS", "std_logS"]].T, [each.mean(0), each.std(0, ddof=1)], atol=1e-4)
    assert together["warning"].tolist() == [
        "",
        "no training molecule has Cl, Na; no training molecule has a charge",
        "no training molecule has Xe",
        "no training molecule has an aromatic ring; no training molecule has a ring",
    ]


def test_a_molecule_gets_one_prediction_however_it_is_written_or_batched(ensemble, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_ROWS", 3)
    smiles = ["OCC(=O)c1ccccc1", None, "C" * 300, " c1ccc(cc1)C(CO)=O ", "[H]OCC(=O)C1=CC=CC=C1"]
    values = Predictor(ensemble).predict_smiles(smiles)["pred_logS"]
    assert values[[3, 4]].tolist() == pytest.approx([values[0]] * 2, rel=1e-5)
    assert values.isna().tolist() == [False, True, False, False, False]


def test_bad_rows_keep_their_place_and_formulas_stay_text(ensemble, tmp_path, capsys):
    lines = ["Batch 7", "error;SMILES;note", "-0,5;CCO;=1+1", "1;C1CC;@home", "2;;-", f"3;{'C' * 1001};", "4;CCN;a;b"]
    (tmp_path / "in.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert cli.main(["predict", str(ensemble), str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")]) == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["error"] for row in rows] == ["-0,5", "1", "2", "3", "4"]
    assert [row["note"] for row in rows] == ["'=1+1", "'@home", "-", "", "a;b"]
    assert [bool(row["pred_logS"]) for row in rows] == [True, False, False, False, False]
    assert [row["error_new"][:10] for row in rows] == ["", "not valid ", "no SMILES", "1001 atoms", "4 cells un"]
    assert "in.csv:4: not valid SMILES" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "out", "message"),
    [
        ("smiles\nxyz", "old.csv", "none of its 1 rows"),
        ('smiles\nCC\n"C', "old.csv", "quotation mark"),
        ("structure\nCC", "old.csv", "--smiles names"),
        ("smiles\nCC", "in.csv", "is an input"),
    ],
)
def test_a_failure_loses_nothing(ensemble, tmp_path, text, out, message):
    files = {"in.csv": text, "old.csv": "earlier predictions"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(ZooError, match=message):
        Predictor(ensemble).predict_file(tmp_path / "in.csv", tmp_path / out)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_rows_are_read_only_as_they_are_needed(ensemble):
    numbers = count()
    next(inputs.molecule_chunks((Row(number, ["C"]) for number in numbers), 0, Predictor(ensemble).info))
    assert next(numbers) == inputs.CHUNK_ROWS


def test_classes_come_back_by_name(tmp_path):
    out = Predictor(train_molecules(tmp_path, "[state]")[1]).predict_smiles(["CO", "C" * 19 + "O"])
    probabilities = out[["prob_state_gas", "prob_state_liquid", "prob_state_solid"]]
    assert probabilities.sum(axis=1).tolist() == pytest.approx([1, 1])
    assert ("prob_state_" + out["pred_state"]).tolist() == probabilities.idxmax(axis=1).tolist()


def test_several_binary_targets(tmp_path):
    out = Predictor(train_molecules(tmp_path, "[toxic,long]")[1]).predict_smiles(["CO", "C" * 19 + "O"])
    assert list(out) == ["smiles", "pred_toxic", "pred_long", "prob_toxic_1", "prob_long_1", "warning", "error"]
    assert out["pred_long"].tolist() == [str(int(p > 0.5)) for p in out["prob_long_1"]]


def test_a_folder_a_dgl_file_and_dgl_graphs_agree(tmp_path):
    folder = small_files.graph_folder(tmp_path / "paths")
    result = train("sga_graphs", tmp_path / "run", f"data.path={folder}", "data.task=regression")
    predictor, g = Predictor(tmp_path / "run"), dgl.graph(([0, 1], [1, 2]))
    g.ndata["feat"], g.edata["feat"] = torch.tensor([[2.5, 0], [2.5, 1], [2.5, 2]]), torch.tensor([2, 2.25])
    dgl.save_graphs(str(tmp_path / "one.bin"), [g])
    predictor.predict_file(folder, tmp_path / "all.csv")
    predictor.predict_file(tmp_path / "one.bin", tmp_path / "one.csv")
    found = [pd.read_csv(tmp_path / "all.csv")["pred_label"][2], *pd.read_csv(tmp_path / "one.csv")["pred_label"]]
    assert predictor.predict_graphs(dgl.batch([g, g]))["pred_label"].tolist() == pytest.approx(found, abs=1e-5)
    (test,) = zoo.GraphCSV(str(folder), task="regression").load(0).test.graphs.node_counts.tolist()
    row = pd.read_csv(tmp_path / "all.csv").iloc[test - 1]
    assert abs(row["pred_label"] - row["label"]) == pytest.approx(result["test"], abs=1e-5)
    g.ndata["feat"] = torch.ones(3, 5)
    with pytest.raises(ZooError, match="2 node features in 'feat', and these graphs have 5"):
        predictor.predict_graphs(g)
    with pytest.raises(ZooError, match="not on molecules"):
        predictor.predict_file(folder / "graphs.csv", tmp_path / "all.csv")


def test_a_node_task_gives_a_row_for_each_node_in_the_files_order(tmp_path):
    train("sga_pattern", tmp_path / "run", "data._block_=PATTERNGenerated", "data.limit=1")
    folder = small_files.graph_folder(tmp_path / "paths", graphs=3)
    nodes = pd.read_csv(folder / "nodes.csv")
    nodes.assign(feat=nodes["feat"] + ",1").to_csv(folder / "nodes.csv", index=False)
    predictor, g = Predictor(tmp_path / "run"), dgl.graph(([0, 1], [1, 2]))
    g.ndata["feat"] = torch.tensor([[2.5, 0, 1], [2.5, 1, 1], [2.5, 2, 1]])
    assert predictor.predict_file(folder, tmp_path / "out.csv") == 6
    found = pd.read_csv(tmp_path / "out.csv").query("graph_id == 2")["prob_label_1"]
    assert found.tolist() == pytest.approx(predictor.predict_graphs(g)["prob_label_1"].tolist(), abs=1e-6)


def test_a_benchmark_run_predicts_smiles_in_its_own_features(tmp_path, monkeypatch):
    pytest.importorskip("rdkit")
    monkeypatch.setenv("ZOO_DATA", str(tmp_path / "data"))
    small_files.zinc_smiles(tmp_path / "data")
    result = train("sga_zinc", tmp_path / "run", "data._block_=ZINCFromSmiles")
    shutil.rmtree(tmp_path / "data")
    out = Predictor(tmp_path / "run").predict_smiles([*small_files.SMILES, "C[PH2]"])
    assert (out["pred_penalized_logp"][:8] - range(8)).abs().mean() == pytest.approx(result["test"], rel=1e-4)
    assert out["error"][8] == "ZINC has no atoms of the type 'P H2'"


def test_each_member_scales_graph_features_its_own_way_and_odd_graphs_are_named(tmp_path):
    folder = small_files.graph_folder(tmp_path / "paths")
    train("sga_graphs", tmp_path / "run", f"data.path={folder}", "data.task=regression", seeds=[0, 1])
    predictor, g = Predictor(tmp_path / "run"), dgl.graph(([0], [1]))
    g.ndata["feat"], g.edata["feat"] = torch.tensor([[2.5, 0], [2.5, 1]]).bfloat16(), torch.ones(1)
    each = [Predictor(run).predict_graphs(g)["pred_label"][0] for run in (tmp_path / "run").glob("seed*")]
    spoilt = g.clone()
    spoilt.ndata["feat"] = torch.tensor([[0, 0], [torch.nan, 0]])
    out = predictor.predict_graphs([g, spoilt])
    assert out["pred_label"][0] == pytest.approx(np.mean(each), abs=1e-5)
    assert out["error"].tolist() == ["", "the features of node 1 are NaN or infinite"]
    with pytest.raises(ZooError, match="is the run's training data"):
        predictor.predict_file(folder, folder / "nodes.csv")
    (folder / "edges.csv").write_text("graph_id;src_id;dst_id;weight\n1;0;1;1.250\n")
    with pytest.raises(ZooError, match="--decimal"):
        predictor.predict_file(folder, tmp_path / "out.csv")
    assert predictor.predict_file(folder, tmp_path / "out.csv", decimal="point") == 10


def test_what_training_never_showed_has_no_effect_or_a_warning(ensemble):
    spellings = ["CC(O)CC", "C[C@H](O)CC", "C[C@@H](O)CC |&1:1|", "[2H]C([2H])([2H])C(O)[13CH2]C", "[CH3:4]C(O)CC"]
    out = Predictor(ensemble).predict_smiles([*spellings, "C" * 900])
    assert out["pred_logS"][:5].tolist() == pytest.approx([out["pred_logS"][0]] * 5, rel=1e-5)
    assert out["warning"].tolist() == [""] * 5 + ["900 atoms, and training had at most 21"]


def test_every_row_of_a_pipe_is_predicted_and_pipes_and_links_are_written_through(ensemble, tmp_path, capfd):
    text, written = "smiles\n" + "CCCCCCCCCO\n" * 1128, []
    for name in "in", "out":
        os.mkfifo(tmp_path / name)
    threading.Thread(target=(tmp_path / "in").write_text, args=[text], daemon=True).start()
    (reader := threading.Thread(target=lambda: written.append((tmp_path / "out").read_text()), daemon=True)).start()
    assert Predictor(ensemble).predict_file(tmp_path / "in", tmp_path / "out") == 1128
    reader.join()
    (tmp_path / "in.csv").write_text(text)
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    for out in tmp_path / "link.csv", "-":
        capfd.readouterr()
        assert cli.main(["predict", str(ensemble), str(tmp_path / "in.csv"), "--out", str(out)]) == 0
    assert capfd.readouterr().out.split() == written[0].split() == (tmp_path / "real.csv").read_text().split()
    assert (tmp_path / "out").is_fifo() and (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600


def test_predictions_replace_no_file_of_a_run_and_not_its_training_data(tmp_path):
    table, run, _ = train_molecules(tmp_path, "[logS]")
    (tmp_path / "in.csv").write_text("smiles\nCC\n")
    (tmp_path / "link.csv").symlink_to(run / "best.safetensors")
    files = {path: path.read_bytes() for path in [table, tmp_path / "link.csv", *run.glob("[a-z]*")]}
    for out in [*files, tmp_path / "out.xlsx"]:
        with pytest.raises(ZooError, match=r"Name a new file|ends in \.csv"):
            Predictor(run).predict_file(tmp_path / "in.csv", out)
    assert {path: path.read_bytes() for path in files} == files
    assert Predictor(run).predict_file(tmp_path / "in.csv", run / "predictions.csv") == 1


def test_a_run_does_not_replace_a_users_file_that_is_called_as_its_own(tmp_path):
    table = small_files.molecule_table(tmp_path / "rows.csv")
    with pytest.raises(ZooError, match="would be replaced"):
        train("sga_molecules", tmp_path, f"data.path={table}", "data.targets=logS")
    assert len(pd.read_csv(table)["smiles"]) == 20
