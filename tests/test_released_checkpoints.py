"""Checkpoints that a release wrote must give the same predictions in every later one. Add files; never replace them."""

import json
import shutil
from pathlib import Path

import dgl
import pytest
import torch

from tests import user_runs
from zoo.errors import ZooError
from zoo.prediction import Predictor
from zoo.runs import train

FOLDER = Path(__file__).parent / "golden/checkpoints_format_1"


def predictions(file):
    """For a path with a triangle near one end, which has no symmetry."""
    g = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3, 4, 5, 1], [1, 2, 3, 4, 5, 6, 3])))
    g.ndata["feat"] = torch.eye(3)[[0, 1, 2, 2, 0, 1, 1]]
    return Predictor(file, "cpu").predict_graphs(g).filter(like="prob_").iloc[:, 0].tolist()


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.safetensors")), ids=lambda file: file.stem)
def test_a_released_checkpoint_predicts_as_it_did(file):
    expected = json.loads((FOLDER / "predictions.json").read_text())[file.stem]
    assert predictions(file) == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize("name", user_runs.RUNS)
@pytest.mark.parametrize("way", ["the same command", "no --out", "its own recipe"])
def test_a_released_run_on_a_users_data_predicts_and_resumes_as_it_was_begun(name, way, tmp_path, monkeypatch):
    golden, (recipe, keys) = FOLDER.with_name("user_runs_format_1"), user_runs.RUNS[name]
    expected, run = json.loads((golden / "expected.json").read_text())[name], tmp_path / "runs" / recipe
    monkeypatch.chdir(tmp_path)
    user_runs.write_inputs(tmp_path)
    shutil.copytree(golden / name, run)
    assert user_runs.predictions(run, name) == pytest.approx(expected["predictions"], rel=1e-4)
    with pytest.raises(ZooError, match="dim was 8, and is now 16"):
        train(recipe, [*keys, "vars.dim=16"], out=run, resume=True)
    command = (run / "recipe.yaml", []) if way == "its own recipe" else (recipe, keys)
    for _ in "unfinished", "finished":
        assert train(*command, out=None if way == "no --out" else run, device="cpu", resume=True)["epochs"] == 3
    log = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert (run / "metrics.jsonl").read_text().startswith((golden / name / "metrics.jsonl").read_text())
    # The nodes' recipe has dropout, whose masks a release may draw differently.
    assert log[-1]["valid_loss"] == pytest.approx(expected["valid_loss"], rel=0.05 if "nodes" in name else 1e-3)
