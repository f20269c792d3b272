"""A full-graph epoch of GrokFormer beside the baseline's, through the Trainer."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch

from zoo.benchmark import Options, baseline
from zoo.benchmark.timing import side_by_side
from zoo.config.recipe import load_recipe
from zoo.data.dataset import PARTS, Splits
from zoo.errors import ZooError
from zoo.experiment import Experiment

EPOCHS = 30
"""The zoo's time is that of a whole run this long, with its set-up and its test score, divided by this."""


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    logging.getLogger("zoo").setLevel(logging.WARNING)  # keeps the table in one piece
    for name in cases or baseline.NODE_CASES:
        if name not in baseline.NODE_CASES:
            raise ZooError(f"unknown case {name!r}. The cases are: {', '.join(baseline.NODE_CASES)}")
        yield {"case": name} | _compare(name, options)


def _compare(name: str, options: Options) -> dict[str, object]:
    case = baseline.NODE_CASES[name]
    sizes = [f"vars.layers={case[3]}", f"vars.orders={case[4]}", "vars.frequencies=8", "vars.hidden=128"]
    experiment = Experiment(load_recipe(name, [*sizes, f"train.epochs={EPOCHS}"]), options.device)
    splits = experiment.load(seed=0)
    work: dict[str, Callable[[], object]] = {
        "baseline": baseline.node_epoch(case, options.device),
        "real": partial(experiment.fit, splits, experiment.settings),
        "dense": partial(experiment.fit, _with_dense_features(splits), experiment.settings),
    }
    ms = side_by_side(work, options.repeats, options.device)
    return {
        "baseline ms": ms["baseline"],
        "zoo ms": ms["real"] / EPOCHS,
        "speed-up": EPOCHS * ms["baseline"] / ms["real"],
        "speed-up with dense random features": EPOCHS * ms["baseline"] / ms["dense"],
    }


def _with_dense_features(splits: Splits) -> Splits:
    """Features like the baseline's, on which a sparse product saves nothing."""
    graph = replace(splits.train.graphs, ndata={"feat": torch.rand(splits.train.graphs.ndata["feat"].shape)})
    return replace(splits, **{part: replace(getattr(splits, part), graphs=graph) for part in PARTS})
