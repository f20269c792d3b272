import errno
import json
import random
import shutil
import statistics
import time
from pathlib import Path

import pytest
import torch

from tests import processes
from tests.toys import RECIPE, Paths, Pool, paths
from zoo import runs
from zoo.errors import ZooError
from zoo.experiment import _fingerprint
from zoo.ops.sparse import as_csr
from zoo.trained import load_members
from zoo.training import trainer
from zoo.training.checkpoint import load_checkpoint
from zoo.training.results import mean_result
from zoo.training.run_folder import claim


def train(*overrides, recipe=RECIPE, **options):
    return runs.train(recipe, overrides, device="cpu", **options)


def losses(folder):
    return [json.loads(line)["train_loss"] for line in (folder / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def unfinished(tmp_path):
    """A run that was stopped in its fourth epoch."""

    def interrupt(self, figures):
        if figures["epoch"] == 4:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "_call_back", interrupt)
        train(out=tmp_path)
    return tmp_path


def test_the_run_folder_repeats_the_run_and_predicts_its_test_score(tmp_path):
    result = train("vars.dim=6", out=tmp_path / "a", seed=1)
    log = [json.loads(line) for line in (tmp_path / "a/metrics.jsonl").read_text().splitlines()]
    assert json.loads((tmp_path / "a/result.json").read_text()) == result
    assert {"epoch", "train_loss", "valid", "lr", "seconds"} <= log[0].keys()
    assert result["valid"] == log[result["best_epoch"] - 1]["valid"] == max(line["valid"] for line in log)
    assert (result["metric"], result["dataset"], result["parameters"]) == ("accuracy", "Paths", 12 + 12 + 14 + 3)

    assert "$" not in (tmp_path / "a/recipe.yaml").read_text()
    train(recipe=tmp_path / "a/recipe.yaml", out=tmp_path / "b")
    assert losses(tmp_path / "b") == losses(tmp_path / "a")

    (trained,) = load_members(shutil.copy(tmp_path / "a/best.safetensors", tmp_path))
    batch, labels = Paths().load(1).test.take(range(31))
    assert (trained.predict(batch).argmax(1) == labels).double().mean() == result["test"]


def test_seeds_get_a_folder_each_and_a_mean(tmp_path):
    train(out=tmp_path / "all", seeds=[10, 2])
    result = train(out=tmp_path / "all", seeds=[10, 2, 1], resume=True)
    tests = [json.loads((tmp_path / f"all/seed_{seed}/result.json").read_text())["test"] for seed in (1, 2, 10)]
    assert (result["test"], result["test_std"]) == pytest.approx((statistics.mean(tests), statistics.stdev(tests)))
    assert (result["seeds"], len(load_members(tmp_path / "all"))) == ([1, 2, 10], 3)
    train(out=tmp_path / "alone", seed=2)
    assert losses(tmp_path / "alone") == losses(tmp_path / "all/seed_2") != losses(tmp_path / "all/seed_1")


def test_default_folders_count_up_and_resume_finds_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, _ = train(), train(seed=1)
    before = contents(tmp_path)
    assert sorted(path.name for path in Path("runs").iterdir()) == ["toy", "toy-2"]
    assert (train(resume=True), contents(tmp_path)) == (first, before)


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ([], {}, "already holds a run"),
        (["train.lr=0.5"], {"resume": True}, "train.lr was 0.03, and is now 0.5"),
        ([], {"resume": True, "seed": 1}, "train.seed was 0"),
        ([], {"resume": True, "seeds": [0]}, "begun without --seeds"),
    ],
)
def test_a_run_never_overwrites_another(unfinished, overrides, options, message):
    before = contents(unfinished)
    with pytest.raises(ZooError, match=message):
        train(*overrides, out=unfinished, **options)
    assert contents(unfinished) == before


def test_a_run_that_failed_at_once_does_not_block_its_folder_but_a_user_s_recipe_does(tmp_path):
    with pytest.raises(ZooError, match=r"model.encode.0 \(Linear"):
        train("model.features=5", out=tmp_path / "run")
    assert train(out=tmp_path / "run")["epochs"] == 6
    shutil.copy(RECIPE, tmp_path / "recipe.yaml")
    with pytest.raises(ZooError, match="already holds"):
        train(out=tmp_path)


def test_runs_started_together_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start_another(self, seed, load=Paths.load):
        if seed == 0:
            train(seed=1)
        return load(self, seed)

    monkeypatch.setattr(Paths, "load", start_another)
    train()
    assert [json.loads(Path("runs", run, "result.json").read_text())["seed"] for run in ("toy", "toy-2")] == [0, 1]


def test_a_folder_in_use_is_refused(unfinished):
    with claim(unfinished), pytest.raises(ZooError, match="in use"):
        train(out=unfinished, resume=True)


def test_a_run_does_not_resume_on_other_data(unfinished, monkeypatch):
    monkeypatch.setattr("tests.toys.paths", lambda count, seed: paths(count, seed + 100))
    with pytest.raises(ZooError, match="not the one this run began on"):
        train(out=unfinished, resume=True)


def test_a_damaged_checkpoint_is_named_and_nothing_is_lost(unfinished):
    state = unfinished / "resume.safetensors"
    state.write_bytes(state.read_bytes()[:-9])
    before = contents(unfinished)
    with pytest.raises(ZooError, match=r"resume.safetensors is damaged"):
        train(out=unfinished, resume=True)
    assert contents(unfinished) == before


@pytest.mark.parametrize("name", ["best.safetensors", "result.json"])
def test_resume_rebuilds_a_finished_run_s_damaged_files(tmp_path, name):
    result = train(out=tmp_path)
    (tmp_path / name).write_bytes(b"{")
    assert train(out=tmp_path, resume=True) == result
    assert len(load_members(tmp_path)) == 1


def test_a_full_disk_leaves_the_last_checkpoint(unfinished, tmp_path_factory):
    def fill_up(path, data, write=Path.write_bytes):
        if write(path, data[:1000]) < len(data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match=r"No space left.*resume.safetensors"):
        patch.setattr(Path, "write_bytes", fill_up)
        train(out=unfinished, resume=True)
    assert load_checkpoint(unfinished / "resume.safetensors")[1]["standing"]["epoch"] == 3
    train(out=unfinished, resume=True)
    train(out=(unbroken := tmp_path_factory.mktemp("unbroken")))
    assert losses(unfinished) == losses(unbroken)


def test_running_out_of_memory_names_keys_with_which_the_run_resumes(unfinished):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZooError, match=r"out of memory.*train.accumulate=2"):
        patch.setattr(Pool, "forward", lambda self, g: torch.empty(2**60, dtype=torch.uint8))
        train(out=unfinished, resume=True)
    assert train("train.accumulate=2", out=unfinished, resume=True)["epochs"] == 6


def test_kill_9_at_20_random_moments_then_resume_is_bit_for_bit(tmp_path):
    overrides, rng = ["train.epochs=200", "data.graphs=16"], random.Random(0)
    for _ in range(20):
        started, signal = processes.context.Pipe()
        child = processes.context.Process(
            target=processes.train, args=(RECIPE, overrides, tmp_path / "a", None, signal)
        )
        child.start()
        started.recv()
        time.sleep(rng.uniform(0, 0.15))
        child.kill()
        child.join()
    train(*overrides, out=tmp_path / "a", resume=True)
    train(*overrides, out=tmp_path / "b")
    assert losses(tmp_path / "a") == losses(tmp_path / "b")
    for name in ("resume.safetensors", "best.safetensors"):
        torch.testing.assert_close(*(load_checkpoint(tmp_path / run / name)[0] for run in "ab"), rtol=0, atol=0)
    assert not list((tmp_path / "a").glob(".partial*"))


def test_a_run_folder_of_format_1_still_predicts_and_resumes(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "golden/run_format_1", tmp_path / "old")
    (trained,) = load_members(folder)
    batch, labels = Paths().load(0).valid.take(range(31))
    best = max(json.loads(line)["valid"] for line in (folder / "metrics.jsonl").read_text().splitlines())
    assert (trained.predict(batch).argmax(1) == labels).double().mean() == best
    train(recipe=folder / "recipe.yaml", out=folder, resume=True)
    train(recipe=folder / "recipe.yaml", out=tmp_path / "new")
    assert losses(folder) == pytest.approx(losses(tmp_path / "new"), rel=1e-4)


def test_a_released_run_whose_last_pair_weights_were_frozen_resumes(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "golden/sga_run_format_1", tmp_path / "old")
    train(recipe=folder / "recipe.yaml", out=folder, resume=True)
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    # What the release itself went on to.
    assert [line["valid_loss"] for line in lines[2:]] == pytest.approx([0.680883, 0.670172], rel=1e-3)


@pytest.mark.parametrize("seeds", [[0, 1], [1]])
def test_finished_seeds_are_not_averaged_with_seeds_on_other_data(tmp_path, monkeypatch, seeds):
    train("train.epochs=1", out=tmp_path, seeds=[0])
    monkeypatch.setattr("zoo.experiment._fingerprint", lambda splits: 1)
    with pytest.raises(ZooError, match="not the one this run began on"):
        train("train.epochs=1", out=tmp_path, seeds=seeds, resume=True)


def test_a_folder_of_seeds_takes_one_command_at_a_time(tmp_path):
    with claim(tmp_path), pytest.raises(ZooError, match="in use"):
        train(out=tmp_path, seeds=[2])


def test_undefined_scores_stay_out_of_the_mean():
    results = [
        {"seed": seed, "seconds": 1, "best_epoch": 1, "epochs": 1, "valid": 0.5, "test": test}
        for seed, test in enumerate([0.25, float("nan"), None, 0.75])
    ]
    assert mean_result(results)["test"] == 0.5


def test_a_changed_feature_makes_it_other_data():
    splits = Paths().load(0)
    before = _fingerprint(splits)
    assert _fingerprint(Paths().load(0)) == before
    splits.test.graphs.ndata["feat"][0] += 1
    assert _fingerprint(splits) != before


def test_a_sparse_feature_that_moves_makes_it_other_data():
    splits = Paths().load(0)
    facts = []
    for feat in torch.eye(3), torch.eye(3).flip(1):
        splits.test.graphs.ndata["feat"] = as_csr(feat)
        facts.append(_fingerprint(splits))
    assert facts[0] != facts[1]
