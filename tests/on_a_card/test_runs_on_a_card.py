"""Whole runs and commands on a GPU, which may be the simulated one."""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace

import dgl
import numpy as np
import pytest
import torch

import zoo
from tests.data import small_files
from tests.graph_cases import random_graph
from tests.toys import RECIPE
from zoo.cli import main
from zoo.config.recipe import SHIPPED, in_memory, load_recipe
from zoo.data.dataset import Split, Splits
from zoo.data.store import GraphStore
from zoo.data.transformed import transform_splits
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.graph import laplacian
from zoo.training import cuda_graphs, step

pytestmark = pytest.mark.cuda
RECIPES = sorted(path.stem for pattern in ("*.yaml", "ablations/*.yaml") for path in SHIPPED.glob(pattern))
OWN_DATA = "sga_molecules", "sga_molecules_pretrained", "sga_graphs", "grokformer_custom", "grokformer_tu", "gin_tu"
NOT_CAPTURED = {"gcn_cora": "Running on the CPU", "gin_tu": "Running on the CPU", "grokformer_tu": "single graph only"}
NOT_CAPTURED |= {"sga_mnist_fast": "train.augment"}
NO_DROPOUT = {
    "sga_mnist": ["attention_dropout"],
    "grit_zinc": ["attention_dropout"],
    "gps_zinc": ["attention_dropout"],
    "grokformer_custom": ["dropout", "feature_dropout"],
}


def features(kind, rows, sparse=False):
    if isinstance(kind, list):
        return torch.stack([torch.randint(count, (rows,)) for count in kind], 1)
    return (torch.rand(rows, kind) < 0.1).float().to_sparse_csr() if sparse else torch.rand(rows, kind)


def splits_like(info, single):
    """A few random graphs with the dataset's kind of features and labels."""
    torch.manual_seed(0)
    dgl.seed(0)
    store = GraphStore.from_graphs([dgl.rand_graph(40, 90)] if single else [random_graph(seed, 9) for seed in range(8)])
    nodes, wide = int(store.node_counts.sum()), single and info.node_features > 200
    store.ndata["feat"] = features(info.node_features, nodes, wide)
    store.edata.update({"feat": features(info.edge_features, len(store.src))} if info.edge_features else {})
    rows = nodes if info.level == "node" else len(store)
    classes = torch.arange(rows) % max(2, info.outputs)
    labels = classes if info.loss.endswith("cross_entropy") else (classes % 2).float()[:, None].repeat(1, info.outputs)
    return Splits(info, *[Split(store, labels, info.level)] * 3)


def fit(name, device, keys=(), **settings):
    recipe, single = load_recipe(name), name.startswith(("grokformer", "gcn")) and not name.endswith("_tu")
    keys = [*["train.init_from=null"] * ("init_from" in recipe["train"]), *keys]
    recipe = load_recipe(name, [*["vars.layers=2"] * (recipe["vars"].get("layers", 0) > 2), *keys])
    graphs = [(small_files.ring(3 + n), n % 2) for n in range(12)]
    if single:
        graphs = small_files.ring(30)
        graphs.ndata["label"] = torch.arange(30) % 3
    for g in [graphs] if single else [g for g, _ in graphs]:
        g.ndata["feat"] = torch.arange(2.0 * g.num_nodes()).view(-1, 2).cos()
    experiment = Experiment(in_memory(recipe), device, graphs) if name in OWN_DATA else Experiment(recipe, device)
    splits, figures = splits_like(experiment.info, single), []
    splits = transform_splits(splits, experiment.pipeline.per_graph)
    experiment._untransformed, experiment.callbacks = splits.train, [lambda line, _: figures.append(line)]
    settings = {"epochs": 2, "batch_size": 8, "norm_graphs": 8, "folds": None} | settings
    experiment.fit(splits, replace(experiment.settings, **settings))
    return [line[key] for line in figures for key in ("train_loss", "valid_loss")]


@pytest.fixture
def replays(monkeypatch):
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(replay(graph)))
    return seen


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_trains_two_steps_through_a_graph(name, replays, caplog, request):
    if not request.config.is_simulated and name.startswith(("grit", "sga_")) and not name.endswith(("mnist", "zinc")):
        pytest.skip("each width compiles its own kernels")
    caplog.set_level("INFO")
    assert all(map(math.isfinite, fit(name, "cuda")))
    assert NOT_CAPTURED[name] in caplog.text if name in NOT_CAPTURED else len(replays) >= 2, caplog.text


@pytest.mark.parametrize("capture", [True, False])
@pytest.mark.parametrize("name", NO_DROPOUT)
def test_training_follows_the_cpus(name, capture):
    keys = [f"vars.{key}=0" for key in NO_DROPOUT[name]]
    found, expected = (
        fit(name, device, keys, epochs=3, capture=capture, lr=1e-3, warmup_epochs=0) for device in ("cuda", "cpu")
    )
    assert found == pytest.approx(expected, rel=5e-3) and found[0] != pytest.approx(found[-2], rel=5e-3)


@pytest.mark.parametrize("name", ["sga_zinc", "gps_mnist", "grokformer_cora"])
@pytest.mark.parametrize("setting", [{"precision": "bf16"}, {"optimizer": "muon", "ema": 0.9}], ids=["bf16", "muon"])
def test_other_settings_are_captured_too(name, setting, replays):
    assert all(map(math.isfinite, fit(name, "cuda", **setting))) and len(replays) >= 2


def test_an_eigenbasis_goes_through_the_cache(monkeypatch):
    monkeypatch.setattr(laplacian, "ON_DISK_FROM", 10)
    spectral, feat = zoo.FourierKANFilter(route="eigenbasis"), torch.randn(30, 2)
    expected = spectral(small_files.ring(30), feat)
    for _ in range(2):
        found = spectral.cuda()(small_files.ring(30).add_self_loop().remove_self_loop(), feat.cuda())
        torch.testing.assert_close(found.cpu(), expected)


def test_every_command_runs(tmp_path, capsys):
    folder, run = small_files.graph_folder(tmp_path / "graphs", 20), str(tmp_path / "run")
    keys = [
        "sga_graphs",
        f"data.path={folder}",
        "data.task=regression",
        "vars.layers=1",
        "train.epochs=3",
        "train.spectra_every=1",
    ]

    def stop(figures, _):
        if figures["epoch"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        zoo.train(keys[0], keys[1:], out=run, callbacks=[stop])
    assert main(["train", *keys, "--out", run, "--resume"]) == 0
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert (result["device"], result["epochs"]) == ("cuda:0", 3)
    assert zoo.evaluate(run)["test"] == pytest.approx(result["test"], rel=1e-4)
    columns = []
    for device in "cuda", "cpu":
        assert main(["predict", run, str(folder), "--out", str(tmp_path / device), "--device", device]) == 0
        columns.append(np.genfromtxt(tmp_path / device, delimiter=",", names=True)["pred_label"])
    np.testing.assert_allclose(*columns, rtol=1e-3, atol=1e-4)
    assert main(["diagnose", run]) == main(["plot", "--generate", "ring", "--out", str(tmp_path / "plots")]) == 0


def test_a_sweep_runs(tmp_path, request):
    (tmp_path / "s.yaml").write_text(f"recipes: [{RECIPE}]\nseeds: [0, 1]")
    program = "zoo.benchmark.simulated_gpu.card" if request.config.is_simulated else "zoo"
    command = [sys.executable, "-m", program, "sweep", tmp_path / "s.yaml", "train.epochs=1", "--out", tmp_path]
    subprocess.run(command, check=True, env=os.environ)
    assert json.loads((tmp_path / "toy/seed_1/result.json").read_text())["device"] == "cuda:0"


def test_a_card_that_torch_cannot_drive_is_told_what_to_install(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (12, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_80", "sm_90"])
    assert zoo.train(RECIPE, ["train.epochs=1"], out=os.environ["ZOO_CACHE"] + "/too_new")["device"] == "cpu"
    assert "pip install torch==2.13.0" in caplog.text
    with pytest.raises(ZooError, match=r"no code for .* 12\.0.*pip install"):
        zoo.train(RECIPE, device="cuda")


def test_a_card_without_bfloat16_says_so_and_trains(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (7, 5))
    monkeypatch.setattr(step, "_has_bfloat16", step._has_bfloat16.__wrapped__)
    assert fit("grokformer_cora", "cuda", precision="bf16") == pytest.approx(fit("grokformer_cora", "cuda"), rel=1e-4)
    assert "has no bfloat16" in caplog.text


@pytest.mark.gpu
@pytest.mark.parametrize("override", ["train.precision=fp32", "train.precision=bf16"])
def test_the_quick_recipe_learns_with_no_fallback(override, caplog):
    experiment = Experiment(load_recipe("sga_mnist_quick", [override]), "cuda")
    assert experiment.fit(experiment.load(0), experiment.settings)["test"] > 0.85
    assert "plain torch" not in caplog.text and cuda_graphs.log.name not in caplog.text
