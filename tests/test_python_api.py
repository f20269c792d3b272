"""Training, loading, scoring and fine-tuning from Python and from the command line."""

import json
import re
import runpy
import shutil
from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.data import small_files
from tests.toys import RECIPE
from tools import write_reference
from zoo.cli import main
from zoo.errors import ZooError
from zoo.prediction import Predictor
from zoo.training.checkpoint import load_checkpoint

SMALL = ["vars.dim=16", "vars.layers=1", "train.epochs=2"]
PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")


def rings(count=30, label=lambda n: n / 4, offset=2000):
    graphs = [small_files.ring(3 + n) for n in range(count)]
    for g in graphs:
        g.ndata["feat"], g.edata["feat"] = offset + torch.arange(g.num_nodes()).cos(), torch.arange(g.num_edges()) / 9
    return [(g, label(n)) for n, g in enumerate(graphs)]


def train(data, out, *keys, recipe="sga_graphs", **options):
    return zoo.train(recipe, [*SMALL, *keys], data=data, out=out, device="cpu", **options)


def test_the_pages_examples_are_short_and_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))
    listings = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert max(sum(map(bool, listing.splitlines())) for listing in listings) <= 5
    Path("page.py").write_text("\n".join(listings))
    found = runpy.run_path("page.py", run_name="__main__")
    assert (found["of_graphs"].shape, len(found["of_nodes"])) == ((4, 32), found["g"].num_nodes())
    assert list(Path("runs/logged/tensorboard").glob("events.*"))
    assert json.loads(Path("runs/sga_graphs/result.json").read_text())["metrics"] == ["worst_error", "r2"]
    Path("r.yaml").write_text(*re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
    result = zoo.train("r.yaml", SMALL, out="runs/r")
    assert result["test"] == zoo.evaluate("runs/r")["test"]


def test_the_reference_is_that_of_the_docstrings():
    assert PAGE.endswith(write_reference.reference()), "Run tools/write_reference.py"
    assert all(f"`{name}(" in PAGE and thing.__doc__ for name, thing in write_reference.public_names().items())


def test_graphs_in_memory_train_as_the_same_graphs_in_a_file(tmp_path):
    graphs, labels = zip(*rings(), strict=True)
    dgl.save_graphs(str(tmp_path / "a.bin"), list(graphs), {"label": torch.tensor(labels)})
    assert train(rings(), tmp_path / "a")["test"] == train(None, tmp_path / "b", f"data.path={tmp_path}/a.bin")["test"]
    with pytest.raises(ZooError, match="given in Python"):
        zoo.evaluate(tmp_path / "a")


def test_three_splits_are_followed_for_graphs_and_for_nodes(tmp_path):
    named = rings(label=lambda n: ["cat", "dog", None][n % 3])
    train((named[:20], named[20:25], named[25:]), tmp_path / "a")
    parts = pd.read_csv(tmp_path / "a/rows.csv")["split"].fillna("")
    assert parts.tolist() == [
        part * (n % 3 < 2) for n, part in enumerate(["train"] * 20 + ["valid"] * 5 + ["test"] * 5)
    ]
    graphs = [g for g, _ in named[:6]]
    for g in graphs:
        g.ndata["label"] = g.nodes() % 3
    train((graphs[:4], graphs[4:5], graphs[5:]), tmp_path / "b")
    assert pd.read_csv(tmp_path / "b/rows.csv")["split"].value_counts().to_dict() == {
        "train": 18,
        "valid": 7,
        "test": 8,
    }
    assert all("label" in g.ndata for g in graphs)


def test_one_graph_with_masks_and_a_key_that_does_nothing_there(tmp_path, caplog):
    (g, _), nodes = rings()[-1], torch.arange(32)
    g.ndata.update(
        {"label": nodes % 3, "train_mask": nodes < 20, "val_mask": nodes // 10 == 2, "test_mask": nodes > 29}
    )
    result = train(g, tmp_path, "train.batch_size=4", recipe="grokformer_custom")
    assert (zoo.load(tmp_path)(g).argmax(1) == nodes % 3)[20:30].float().mean() == pytest.approx(result["valid"])
    assert "train.batch_size has no effect on one graph" in caplog.text
    assert "The test split has only 2 labels" in caplog.text


def test_categorical_features_are_embedded(tmp_path):
    data = rings()
    for g, _ in data:
        g.ndata["feat"], g.edata["feat"] = g.nodes() % 5, torch.ones(g.num_edges(), dtype=torch.int64)
    train(data, tmp_path, "data.categorical=true")
    assert (zoo.load(tmp_path).info.node_features, zoo.load(tmp_path)(data[0][0]).shape) == ([5], (1, 1))


@pytest.mark.parametrize(
    "data", [5, [], [1, 2], [(small_files.ring(3), 1, 2)], [(g, torch.ones(g.num_nodes())) for g, _ in rings(4)]]
)
def test_data_of_another_form_is_explained(data, tmp_path):
    with pytest.raises(ZooError, match=r"must|no graphs"):
        train(data, tmp_path)


@pytest.mark.parametrize("label", [lambda n: n / 4, lambda n: n % 2, lambda n: n % 3], ids=["values", "two", "three"])
@pytest.mark.parametrize(("recipe", "seeds"), [("sga_graphs", [0, 1]), ("gps_mnist", None)])
def test_a_loaded_model_agrees_with_predict_and_eval_repeats_the_scores(tmp_path, label, recipe, seeds):
    data = rings(label=label)
    result, g = train(data, tmp_path, recipe=recipe, seeds=seeds), dgl.batch([g for g, _ in data])
    model, table = zoo.load(tmp_path), Predictor(tmp_path, embeddings=True).predict_graphs(g)
    written = table.filter(like="prob_") if model.info.classes else table[["pred_label"]]
    np.testing.assert_allclose(model.predict(g).detach(), written, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(model.embed(g).detach(), table.filter(like="emb_"), rtol=1e-4, atol=1e-4)
    activation = {0: torch.clone, 2: torch.sigmoid, 3: lambda out: out.softmax(1)}[len(model.info.class_names)]
    torch.testing.assert_close(activation(model(g)), model.predict(g))
    assert zoo.evaluate(tmp_path, data=data, split="test")["test"] == result["test"]
    said = table["pred_label"].astype(float) - [value for _, value in data]
    if not seeds and len(model.info.class_names) != 2:
        everything = (said == 0).mean() if model.info.classes else said.pow(2).mean() ** 0.5
        assert zoo.evaluate(tmp_path, data=data)["test"] == pytest.approx(everything, rel=1e-4)


def test_eval_takes_other_files_in_the_runs_own_terms(tmp_path, capsys):
    table, run, out = small_files.molecule_table(tmp_path / "mine.csv"), str(tmp_path / "run"), tmp_path / "out.json"
    result = train(
        None, run, f"data.path={table}", "data.targets=state", "train.metrics=[mcc, f1]", recipe="sga_molecules"
    )
    assert main(["eval", run, "--out", str(out)]) == 0
    again = json.loads(out.read_text())
    assert again | {"seconds": 0} == result | {"seconds": 0}
    (tmp_path / "new.csv").write_text("smiles,state\nCCN,Solid\nCC,solid\n")
    keys = [f"data.path={tmp_path}/new.csv", "train.metrics=accuracy", "--split", "all", "--out", str(out)]
    assert main(["eval", run, *keys]) == 0
    assert (
        json.loads(out.read_text())["test"]
        == (Predictor(run).predict_smiles(["CCN", "CC"])["pred_state"] == "solid").mean()
    )
    (tmp_path / "new.csv").write_text("smiles,state\nCCN,plasma\n")
    assert main(["eval", run, *keys]) == main(["eval", run, "--out", f"{run}/result.json"]) == 1
    assert "and not 'plasma'" in capsys.readouterr().err
    model = zoo.load(run)
    assert model(model.molecules(["CCO", "C"])).shape == (2, 3)


def test_fine_tuning_starts_from_the_weights_and_the_scaling_and_then_needs_no_parent(tmp_path, caplog):
    caplog.set_level("INFO", "zoo")
    parent, child, data = tmp_path / "parent", tmp_path / "child", rings(label=lambda n: n % 3, offset=2001)
    train(rings(), parent)
    keys = [f"train.init_from={parent}", "train.lr=0", "train.norm_graphs=0"]
    result = train(data, child, *keys)
    old, new = zoo.load(parent), zoo.load(child)
    assert "these start afresh: head.network.0" in caplog.text
    torch.testing.assert_close(dict(old.network.layers.named_parameters()), dict(new.network.layers.named_parameters()))
    assert new.info.inputs["node_scaling"]["middle"] == old.info.inputs["node_scaling"]["middle"]
    with pytest.raises(ZooError, match="another model: layers"):
        train(data, tmp_path / "wider", *keys, "vars.dim=32")
    shutil.rmtree(parent)
    (child / "result.json").unlink()
    assert train(data, child, *keys, resume=True)["test"] == result["test"]


@pytest.mark.parametrize("data", [rings(label=lambda n: n % 2), None], ids=["own", "pooled"])
def test_each_row_is_tested_in_exactly_one_fold_by_a_fresh_model(tmp_path, data):
    keys = [] if data is None else SMALL
    result = zoo.train("sga_graphs" if data else RECIPE, keys, data=data, folds=3, out=tmp_path / "all")
    parts = np.array([pd.read_csv(tmp_path / f"all/fold_{fold}/rows.csv")["split"] for fold in range(3)])
    assert ((parts == "test").sum(0) == 1).all() and (parts == "valid").any(1).all()
    alone = zoo.train(tmp_path / "all/fold_2/recipe.yaml", data=data, out=tmp_path / "alone")
    weights = [load_checkpoint(tmp_path / name / "best.safetensors")[0] for name in ("all/fold_2", "alone")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    scores = [json.loads((tmp_path / f"all/fold_{fold}/result.json").read_text())["test"] for fold in range(3)]
    assert (result["folds"], result["test"], scores[2]) == ([0, 1, 2], pytest.approx(np.mean(scores)), alone["test"])
    assert zoo.evaluate(tmp_path / "all", data=data, split="test")["test"] == result["test"]


def test_an_unfinished_seed_is_left_out_of_an_ensemble_and_named(tmp_path, caplog):
    train(rings(), tmp_path, seeds=[0, 1])
    (tmp_path / "seed_1/result.json").unlink()
    assert len(Predictor(tmp_path).members) == 1
    assert "seed_1 has not finished, and is left out" in caplog.text


def test_a_score_that_cannot_be_computed_stops_the_run_before_it_trains(tmp_path):
    data = rings(label=lambda n: int(n < 5))
    with pytest.raises(ZooError, match=r"valid split has 5 labels that are all the same.*data\.split"):
        train((data[:20], data[20:25], data[25:]), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_tu_archive_is_read_by_a_dgl_dataset_class(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", str(tmp_path))
    small_files.tu(tmp_path)
    g, label = zoo.TU("MUTAG")[1]
    assert (g.ndata["feat"].tolist(), g.num_edges(), int(label)) == ([[0, 1], [1, 0], [0, 1], [1, 0]], 8, 1)
    for recipe in "grokformer_tu", "gin_tu":
        result = zoo.train(recipe, ["train.epochs=1", "train.fold=0"], out=tmp_path / recipe)
        assert (result["dataset"], result["metric"]) == ("TU(MUTAG)", "accuracy")


def test_fine_tuning_does_not_start_every_fold_from_the_first(tmp_path):
    train(rings(), tmp_path / "folds", "train.folds=3")
    with pytest.raises(ZooError, match=r"several folds.*fold_0"):
        train(rings(), tmp_path / "again", "train.folds=3", f"train.init_from={tmp_path / 'folds'}")
