import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

import zoo
from tests.toys import RECIPE, Paths
from zoo.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def test_overrides_may_follow_options_and_resume_of_a_finished_run_succeeds(capsys):
    command = ["train", RECIPE, "train.epochs=2", "--out", "run", "--seeds", "3", "vars.dim=4", "--resume"]
    assert main(command) == main(command) == 0
    printed = capsys.readouterr().out
    assert printed.count("epoch 2/2") == printed.count("has finished") == 1
    assert printed.count("train 31 graphs") == 2  # the finished run is checked against its data
    assert yaml.safe_load(Path("run/recipe.yaml").read_text())["model"]["dim"] == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sga_mnist_quik", "no such recipe file. Did you mean 'sga_mnist_quick'?"),
        ("toy train.epoch=3", "train.epoch: unknown key. Did you mean 'epochs'?"),
        ("toy train.epochs=ten", "train.epochs: expected a positive integer, got 'ten'"),
        ("toy train.precision=fp16", "expected one of fp32, bf16"),
        ("toy --seed -1", "train.seed: expected an integer from 0"),
        ("toy --seeds 1 1", "expected different integers"),
        ("toy data._block_=MLPHead", "not a Dataset or DGLDataset class"),
        ("toy model._repeat_=2", "expected one Module"),
        ("toy transforms=[3]", "transforms: expected a list of mappings"),
        ("sga_mnist data._block_=tests.toys.Paths vars.heads=5", "heads"),
        pytest.param(
            "toy --device cuda", "no GPU", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
        ),
        ("sga_mnist", "sga_mnist_quick"),
    ],
    ids=lambda text: text.split()[-1],
)
def test_bad_input_gets_one_message_before_any_data_loads(words, message, capsys, monkeypatch):
    monkeypatch.setattr(Paths, "load", lambda self, seed: pytest.fail("the data was loaded"))
    assert main(["train", *(RECIPE if word == "toy" else word for word in words.split())]) == 1
    error = capsys.readouterr().err
    assert message in error
    assert error.count("error:") == 1
    assert not list(Path().glob("runs/*"))


def test_a_folder_that_cannot_be_made_is_named(capsys):
    Path("file").touch()
    assert main(["train", RECIPE, "--out", "file/run"]) == 1
    assert "file/run: Not a directory" in capsys.readouterr().err


def test_a_block_in_the_working_directory_needs_no_installing():
    Path("my_blocks.py").write_text("from tests.toys import Pool\nclass Mine(Pool): pass")
    block = "model={_block_: my_blocks.Mine, features: 2, outputs: 2}"
    assert main(["train", RECIPE, block, "train.epochs=1"]) == 0


def test_help_and_recipe_mistakes_do_not_import_torch():
    Path("bad.yaml").write_text("a: [")
    calls = [
        ["--help"],
        *([name, "--help"] for name in COMMANDS),
        ["train", "bad.yaml"],
        ["show", RECIPE, "train.lr=x"],
    ]
    script = f"""
import contextlib, sys
from zoo.cli import main
for words in {calls}:
    with contextlib.suppress(SystemExit):
        assert main(words) == 1
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, env={"PYTHONPATH": str(ROOT)})


def test_list_gives_every_entry_a_line(capsys):
    assert main(["list"]) == 0
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines() if line.startswith(" ")]
    assert {*zoo.__all__, "sga_mnist", "mnist_no_low", "mnist_ablations"} <= {name for name, about in lines}


def test_show_counts_parameters_without_the_data(capsys):
    assert main(["show", "sga_mnist"]) == 0
    printed = capsys.readouterr().out
    assert (yaml.safe_load(printed)["model"]["layers"]["_repeat_"], printed.split()[-2]) == (5, "377,823")


def test_version_names_the_stack(capsys):
    assert main(["--version"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in (zoo.__version__, torch.__version__, "DGL", "device:", "kernels:"))
