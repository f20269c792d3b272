import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from tests.graph_cases import graph, random_graph
from tests.ops.cuda import stand_ins
from tests.ops.cuda.stand_ins import on_both_devices, on_triton_devices
from tests.padded_cases import labelled_split, small_model
from tests.toys import task
from zoo import Enhancer, Modulation, PageRankTransform
from zoo.assembly import build_model
from zoo.config.recipe import load_recipe
from zoo.experiment import Experiment
from zoo.graph import as_batch
from zoo.graph.padding import Capacity, pad
from zoo.training.captured import CapturedTrainer, capture_obstacles
from zoo.training.cuda_graphs import Replayed
from zoo.training.loader import Loader
from zoo.training.padded_loader import PaddedLoader
from zoo.training.settings import TrainSettings
from zoo.training.trainer import Trainer
from zoo.transforms.pipeline import Pipeline

CPU = torch.device("cpu")
BIAS = "{_block_: BiasEnhancer, features: 3, heads: 2}"


@pytest.fixture(autouse=True)
def graphs_on_the_cpu(request, monkeypatch):
    if not request.node.get_closest_marker("gpu"):
        stand_ins.imitate_cuda_graphs(monkeypatch)


def padded_star(leaves, room):
    g = as_batch(graph([(0, leaf + 1) for leaf in range(leaves)], leaves + 1))
    return pad(g, Capacity(1, room + 1, room, room, room + 1)), torch.tensor([leaves])


@on_both_devices
def test_each_batch_counts_once_and_outputs_outlive_later_replays(device):
    total = torch.zeros(1, dtype=torch.int64, device=device)

    def count(batch, labels):
        total.add_(labels)
        return batch.cached("real", lambda: batch.padding.edges.sum()), (batch.graph_ids == 0).sum() - 1, labels

    replayed, stars = Replayed(count, device), [(3, 8), (5, 8), (2, 4), (7, 8), (1, 4), (4, 4)]
    outputs = [replayed(*padded_star(*star)) for star in stars]
    assert [[int(value) for value in row] for row in outputs] == [[leaves] * 3 for leaves, _ in stars]
    assert total == 22 and len(replayed.captures) == 2
    assert len({capture.graph.pool() for capture in replayed.captures.values()}) == 1
    replayed(*padded_star(9, 16))
    assert total == 31 and len(replayed.captures) == 1  # a new largest size starts a new pool


@on_both_devices
def test_a_function_that_waits_runs_without_graphs(device, caplog):
    total, abandoned = torch.zeros(1, dtype=torch.int64, device=device), []
    replayed = Replayed(lambda _, labels: (total.add_(labels).nonzero(),), device, lambda: abandoned.append(True))
    for leaves in 1, 2, 3:
        replayed(*padded_star(leaves, 4))
    assert total == 6 and abandoned == [True] and not replayed.captures
    assert caplog.text.count("without CUDA graphs") == 1


@pytest.mark.parametrize(
    ("recipe", "precision", "overrides"),
    [
        ("sga_zinc", "fp32", []),
        ("grit_mnist", "bf16", []),
        ("sga_mnist", "fp32", ["model.fused=false"]),
        (
            "grit_mnist",
            "fp32",
            ["model.layers.norm=rms", "vars.pooling=max", f"model.layers.attention.enhancer={BIAS}"],
        ),
    ],
)
def test_a_padded_step_never_waits_for_the_device(recipe, precision, overrides, monkeypatch, caplog):
    monkeypatch.setattr("zoo.ops.sparse.dgl_sparse", lambda: None)  # as on a GPU
    stand_ins.use_triton_on_the_cpu(monkeypatch, launch=lambda *arguments, **constants: None)
    model, pipeline = small_model(recipe, overrides=["vars.attention_dropout=0.2", "vars.dropout=0.1", *overrides])
    trainer = CapturedTrainer(model, task(outputs=3), TrainSettings(precision=precision), pipeline=pipeline)
    stand_ins.imitate_fused_adam(monkeypatch, trainer.step.optimizer)
    loader = PaddedLoader(labelled_split([random_graph(seed, 5) for seed in range(3)]), 3, pipeline, CPU)
    trainer.updates(*next(loader.load_padded([np.arange(3)])))
    trainer.evaluate(loader)
    assert len(trainer.updates.captures) == len(trainer.predictions.captures) == 1, caplog.text


@on_triton_devices
def test_training_through_graphs_follows_plain_training(device, monkeypatch):
    settings = TrainSettings(epochs=1, batch_size=2, lr=1e-3, norm_graphs=0)
    model, pipeline = small_model("sga_mnist", overrides=["vars.k=2", "vars.keep=0.5"])
    paths = [graph([(0, 1), (1, 2)], 3) for _ in range(3)]
    split = labelled_split([*paths, graph([(0, 1), (2, 1)], 3), graph([(1, 0), (0, 2)], 3), graph([(1, 0), (2, 1)], 3)])
    valid = split.select(np.arange(3))
    plain = Trainer(copy.deepcopy(model), task(outputs=3), settings)
    expected = plain.fit(*(Loader(part, 2, pipeline, CPU) for part in (split, valid)))

    trainer = CapturedTrainer(model.to(device), task(outputs=3), settings, pipeline=pipeline)
    if device == CPU:
        stand_ins.use_triton_on_the_cpu(monkeypatch)
        stand_ins.imitate_fused_adam(monkeypatch, trainer.step.optimizer)
    found = trainer.fit(*(PaddedLoader(part, 2, pipeline, device) for part in (split, valid)))
    assert len(trainer.updates.captures) == len(trainer.predictions.captures) == 1
    assert found.best_valid == expected.best_valid
    assert found.lowest_loss == pytest.approx(expected.lowest_loss, rel=1e-3)
    assert trainer.step.loss_sum.item() == pytest.approx(plain.step.loss_sum.item(), rel=1e-3)
    assert trainer.step.optimizer.steps == 3
    # Adam's mean holds every step's gradient. Its update would turn rounding into whole steps where that is zero.
    mean, expected_mean = trainer.step.optimizer.mean.cpu(), plain.step.optimizer.mean
    assert (mean - expected_mean).norm() < 1e-2 * expected_mean.norm()
    torch.testing.assert_close(dict(model.cpu().named_buffers()), dict(plain.model.named_buffers()), rtol=0, atol=2e-3)


def test_only_whole_batches_of_pairs_are_captured():
    (model, pipeline), settings = small_model("sga_mnist"), TrainSettings()
    assert not dict(capture_obstacles(model, pipeline, settings))
    assert dict(capture_obstacles(model, Pipeline([]), settings))
    for change in {"capture": False}, {"accumulate": 2}, {"max_pairs": 10**6}:
        assert dict(capture_obstacles(model, pipeline, replace(settings, **change)))
    assert dict(capture_obstacles(*small_model("sga_mnist", overrides=["model.recompute=true"]), settings))
    assert "PageRankTransform" in dict(capture_obstacles(model, Pipeline([PageRankTransform(0.3)]), settings))


def test_a_block_says_whether_it_can_be_captured():
    class Silent(Enhancer):
        def modulate(self, g):
            return Modulation()

    class Declared(Silent):
        capturable = True

    class Renamed(Declared):
        def __init__(self):
            super().__init__()

    class Changed(Declared):
        def modulate(self, g):
            return Modulation(keep=g.src != g.dst)

    class OwnReLU(nn.ReLU):
        def forward(self, x):
            return x - x.mean(0)

    hooked, patched = Declared(), Declared()
    hooked.register_forward_hook(lambda *_: None)
    patched.modulate = lambda g: Modulation()
    allowed, refused = (
        [Declared(), Renamed(), nn.GELU()],
        [Silent(), Changed(), OwnReLU(), nn.BatchNorm1d(2), hooked, patched],
    )
    model, pipeline = small_model("sga_mnist")
    for block in allowed + refused:
        model.layers[1].low.enhancer = block
        found = list(dict(capture_obstacles(model, pipeline, TrainSettings())))
        assert found == ["model.layers.1.low.enhancer"] * (block in refused), block


@pytest.mark.parametrize("recipe", ["sga_zinc", "sga_peptides_func", "sga_cluster", "grit_pattern"])
def test_the_papers_recipes_are_captured(recipe):
    experiment = Experiment(load_recipe(recipe, ["vars.layers=1"]), "cpu")
    assert not dict(capture_obstacles(*build_model(experiment.recipe, experiment.info), experiment.settings))


@pytest.mark.gpu
@pytest.mark.parametrize("override", ["train.precision=fp32", "train.precision=bf16", "train.capture=false"])
def test_the_quick_recipe_learns_with_no_fallback(override, caplog):
    experiment = Experiment(load_recipe("sga_mnist_quick", [override]), "cuda")
    assert experiment.fit(experiment.load(0), experiment.settings)["test"] > 0.7
    assert "plain torch" not in caplog.text and "without CUDA graphs" not in caplog.text
