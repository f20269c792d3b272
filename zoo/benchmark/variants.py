"""What a change to a model costs: its training step beside the stock one's.

Batching and the transforms are on the clock, since a metric is a transform. A case is a case of the baseline, which
gets each of :data:`VARIANTS`, or a recipe file, which is compared with the recipe that it extends, on its own data.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from zoo.assembly import build_model
from zoo.benchmark import Options, baseline
from zoo.benchmark.step import INFO, case_graphs, case_model
from zoo.benchmark.timing import side_by_side
from zoo.config.recipe import find_recipe, load_recipe
from zoo.config.syntax import read_file
from zoo.data.dataset import Split
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.graph import Graph
from zoo.nn import GRITAttention, SGAEnhancer
from zoo.training.memory import peak_bytes
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep
from zoo.training.tasks import Task, task_of
from zoo.transforms import Pipeline


class OwnAttention(GRITAttention):
    def forward(self, g: Graph, node_feat: Tensor, pair_feat: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        messages, hidden = super().forward(g, node_feat, pair_feat)
        return messages * node_feat.sigmoid(), hidden


class OwnEnhancer(SGAEnhancer):
    def forward(self, g: Graph, scores: Tensor) -> Tensor:
        return super().forward(g, scores.tanh())


def _each_branch(*overrides: str) -> list[str]:
    return [f"model.layers.{line}".replace("BRANCH", branch) for line in overrides for branch in ("low", "high")]


_BIAS = "BRANCH.enhancer={_block_: BiasEnhancer, features: $walk_steps, heads: $heads, mask: %s}"
_SGA = "{_block_: %s, metric: BRANCH, heads: $heads, scale: $scale}"
_PAGERANK = "transforms.1={_block_: PageRankTransform, keep: $keep}"
VARIANTS: dict[str, list[str]] = {
    "stock": [],
    "an Enhancer with a learned bias": _each_branch(_BIAS % "BRANCH_mask"),
    "the same, with no mask": _each_branch(_BIAS % "null"),
    "the PageRank metric": [_PAGERANK, *_each_branch("BRANCH.enhancer.metric=pagerank")],
    "layer norm": ["model.layers.norm=layer"],
    "RMS norm": ["model.layers.norm=rms"],
    "an attention that overrides forward": _each_branch(
        f"BRANCH={{_block_: {__name__}.OwnAttention, dim: $dim, heads: $heads, dropout: $attention_dropout, "
        f"enhancer: {_SGA % 'SGAEnhancer'}}}"
    ),
    "an enhancer that overrides forward": _each_branch(f"BRANCH.enhancer={_SGA % f'{__name__}.OwnEnhancer'}"),
    "fused=False": ["model.fused=false"],
}


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    if options.device != "cpu":
        raise ZooError("this suite runs on the CPU")
    logging.getLogger("zoo").setLevel(logging.WARNING)  # keeps the table in one piece
    for name in cases or ["sga_mnist"]:
        is_built_in = name in baseline.PAIR_CASES and baseline.PAIR_CASES[name].hops
        yield from _built_in(baseline.PAIR_CASES[name], options) if is_built_in else _from_file(name, options)


def _built_in(case: baseline.PairCase, options: Options) -> Iterator[dict[str, object]]:
    size = options.batch_size or 16
    split, task = Split(case_graphs(case, size), torch.randint(10, (size,)), "graph"), task_of(INFO)
    work = {name: _step(*case_model(case, edits), task, split, size) for name, edits in VARIANTS.items()}
    work["the baseline"] = baseline.pair_step(case, size, "cpu")
    ms = side_by_side(work, options.repeats)
    for name, step in work.items():
        yield {
            "variant": name,
            "ms": ms[name],
            "times the stock step": ms[name] / ms["stock"],
            "MB": peak_bytes(step, torch.device("cpu")) / 2**20,
        }


def _from_file(name: str, options: Options) -> Iterator[dict[str, object]]:
    path = find_recipe(name)
    if not isinstance(parent := read_file(path).get("extends"), str):
        raise ZooError(f"{path} must extend one recipe, which it is then compared with")
    work = {}
    for recipe in path, find_recipe(parent, path.parent):
        experiment = Experiment(load_recipe(recipe), "cpu")
        splits, size = experiment.load(seed=0), options.batch_size or experiment.settings.batch_size
        model, pipeline = build_model(experiment.recipe, splits.info)
        work[str(recipe)] = _step(model, pipeline, task_of(splits.info), splits.train, size)
    own, stock = side_by_side(work, options.repeats).values()
    yield {"recipe": name, "extends": parent, "ms": own, "times its parent's step": own / stock}


def _step(model: nn.Module, pipeline: Pipeline, task: Task, split: Split, size: int) -> Callable[[], object]:
    step, take = TrainStep(model, task, TrainSettings()), partial(split.take, np.arange(min(size, len(split))))

    def work() -> object:
        batch, labels = take()
        return step(pipeline(batch), labels)

    return work
