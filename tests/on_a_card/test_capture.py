from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from tests.graph_cases import graph, random_graph
from tests.padded_cases import labelled_split, small_model
from tests.toys import task
from zoo import Enhancer, FourierKANFilter, Modulation, PageRankTransform
from zoo.graph import as_batch
from zoo.graph.padding import Capacity, pad
from zoo.training.captured import CapturedTrainer, capture_obstacles
from zoo.training.cuda_graphs import Replayed
from zoo.training.padded_loader import PaddedLoader
from zoo.training.settings import TrainSettings
from zoo.transforms.pipeline import Pipeline

device = torch.device("cuda", 0)
BIAS = "{_block_: BiasEnhancer, features: 3, heads: 2}"


def padded_star(leaves, room):
    g = as_batch(graph([(0, leaf + 1) for leaf in range(leaves)], leaves + 1))
    return pad(g, Capacity(1, room + 1, room, room, room, room + 1)), torch.tensor([leaves])


@pytest.mark.cuda
def test_each_batch_counts_once_and_outputs_outlive_later_replays():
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


@pytest.mark.cuda
def test_a_function_that_waits_runs_without_graphs(caplog):
    total, abandoned = torch.zeros(1, dtype=torch.int64, device=device), []
    replayed = Replayed(lambda _, labels: (total.add_(labels).nonzero(),), device, lambda: abandoned.append(True))
    for leaves in 1, 2, 3:
        replayed(*padded_star(leaves, 4))
    assert total == 6 and abandoned == [True] and not replayed.captures
    assert caplog.text.count("without CUDA graphs") == 1


@pytest.mark.cuda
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
def test_a_padded_step_never_waits_for_the_device(recipe, precision, overrides, caplog):
    model, pipeline = small_model(recipe, overrides=["vars.attention_dropout=0.2", "vars.dropout=0.1", *overrides])
    trainer = CapturedTrainer(model.to(device), task(outputs=3), TrainSettings(precision=precision), pipeline=pipeline)
    loader = PaddedLoader(labelled_split([random_graph(seed, 5) for seed in range(3)]), 3, pipeline, device)
    trainer.updates(*next(loader.load_padded([np.arange(3)])))
    trainer.evaluate(loader)
    assert len(trainer.updates.captures) == len(trainer.predictions.captures) == 1, caplog.text


def test_only_whole_batches_are_captured():
    (model, pipeline), settings = small_model("sga_mnist"), TrainSettings()
    assert not dict(capture_obstacles(model, pipeline, settings))
    for padded in True, False:
        assert bool(dict(capture_obstacles(FourierKANFilter(), Pipeline([]), settings, padded=padded))) == padded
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
