import csv
import json
import os
import statistics
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests import processes
from tests.toys import RECIPE
from zoo.cli import main
from zoo.commands.sweep import running


@pytest.fixture(autouse=True)
def quick_workers(monkeypatch):
    monkeypatch.setattr(running, "PROCESSES", processes.context)


def test_a_sweep_outlives_failures_skips_finished_runs_and_resumes_broken_ones(tmp_path, capsys):
    (tmp_path / "crash.yaml").write_text(f"extends: {RECIPE}\nmodel: {{_block_: tests.toys.Crash}}")
    (tmp_path / "typo.yaml").write_text(f"extends: {RECIPE}\nmodel: {{dmi: 3}}")
    (tmp_path / "small.yaml").write_text(f"extends: {RECIPE}\nvars: {{dim: 2}}")
    (tmp_path / "s.yaml").write_text(
        f"base: {RECIPE}\nrecipes: [crash, typo, small]\nseeds: [0, 1]\npaper: {{full: 0.5}}"
    )
    out = tmp_path / "out"
    command = ["sweep", str(tmp_path / "s.yaml"), "--out", str(out), "--devices", "cpu", "cpu"]
    assert main(command) == 1
    error = capsys.readouterr().err
    assert all(text in error for text in ("4 of 8 runs failed", "crash/seed_1", "status 3", "model.dmi: unknown key"))

    summary = (out / "summary.csv").read_text()
    rows = {row["name"]: row for row in csv.DictReader(summary.splitlines())}
    full, small = (
        [json.loads(path.read_text())["test"] for path in out.glob(f"{name}/*/result.json")]
        for name in ("full", "small")
    )
    assert [row["seeds"] for row in rows.values()] == ["2", "0", "0", "2"]
    assert float(rows["small"]["change"]) == pytest.approx(statistics.mean(small) - statistics.mean(full))
    table = (out / "summary.md").read_text()
    assert f"{100 * statistics.mean(full):.2f} ± {100 * statistics.stdev(full):.2f} |  | 50.00 |" in table
    assert "typo/seed_0" in table
    assert (out / "summary.png").read_bytes().startswith(b"\x89PNG")

    finished = (out / "full/seed_0/result.json").stat().st_mtime_ns
    (out / "small/seed_1/result.json").unlink()
    assert main(command) == 1
    assert (out / "full/seed_0/result.json").stat().st_mtime_ns == finished
    assert (out / "small/seed_1/result.json").exists()
    assert (out / "summary.csv").read_text() == summary


def test_values_multiply_and_overrides_reach_every_run(tmp_path):
    (tmp_path / "s.yaml").write_text(f"recipes: [{RECIPE}]\nvalues: {{vars.dim: [2, 4], train.lr: [1e-5, 0.1]}}")
    assert main(["sweep", str(tmp_path / "s.yaml"), "train.epochs=1", "--out", str(tmp_path), "--device", "cpu"]) == 0
    results = {path.parents[1].name: json.loads(path.read_text()) for path in tmp_path.glob("*/seed_0/result.json")}
    assert {name: (result["parameters"], result["epochs"]) for name, result in results.items()} == {
        f"toy,dim={dim},train.lr={lr}": (6 * dim + 5, 1) for dim in (2, 4) for lr in (1e-5, 0.1)
    }


def test_a_worker_stops_when_its_sweep_is_killed(tmp_path):
    (tmp_path / "s.yaml").write_text(f"recipes: [{RECIPE}]")
    command = [sys.executable, "-m", "zoo", "sweep", tmp_path / "s.yaml", "train.epochs=1000000", "--out", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as sweep:
        next(line for line in sweep.stdout if "epoch 1/" in line)
        workers = psutil.Process(sweep.pid).children()
        sweep.kill()
        try:
            sweep.communicate(timeout=60)  # the pipe closes when its last writer has gone
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
    assert (tmp_path / "toy/seed_0/resume.safetensors").exists()
