"""Prediction beside the baseline's forward pass on the same graphs, and from one CSV file to another."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from zoo import runs
from zoo.benchmark import Options, baseline
from zoo.benchmark.step import case_edges, case_graphs, case_model, pair_case
from zoo.benchmark.timing import side_by_side
from zoo.data.published.moleculenet import SCORED, tables
from zoo.prediction import Predictor

DEFAULT_CASES = ["sga_mnist", "grit_mnist", "sga_zinc", "sga_peptides_func", "csv"]


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    logging.getLogger("zoo").setLevel(logging.WARNING)  # keeps the table in one piece
    for name in cases or DEFAULT_CASES:
        if name == "csv":
            yield from _from_csv(options)
        else:
            yield {"case": name} | _forward(pair_case(name), options)


@torch.no_grad()
def _forward(case: baseline.PairCase, options: Options) -> dict[str, object]:
    """The baseline's encodings are built before the clock starts. The zoo is timed both without and with its own."""
    size, device = options.batch_size or 16, options.device
    encoded = [baseline.encode(g, case) | {"feat": torch.rand(g[0], 3)} for g in case_edges(case, size)]
    theirs = partial(baseline.PairModel(case).to(device).eval(), baseline.collate(encoded, device))
    store, (model, pipeline) = case_graphs(case, size), case_model(case)
    model = model.to(device).eval()
    batch = pipeline(store.take(np.arange(size)).to(device))
    work: dict[str, Callable[[], object]] = {
        "baseline": theirs,
        "forward": lambda: model(replace(batch, derived={})),
        "whole": lambda: model(pipeline(store.take(np.arange(size)).to(device))),
    }
    ms = side_by_side(work, options.repeats, device)
    return {
        "baseline ms": ms["baseline"],
        "zoo ms": ms["forward"],
        "speed-up": ms["baseline"] / ms["forward"],
        "speed-up, with the zoo's transforms on the clock": ms["baseline"] / ms["whole"],
    }


def _from_csv(options: Options) -> Iterator[dict[str, object]]:
    """Read, parse, featurise, transform, predict and write. The weights do not affect the time."""
    with TemporaryDirectory() as scratch:
        run, out = Path(scratch, "run"), Path(scratch, "predictions.csv")
        paths = {name: tables(SCORED[name].file)[0] for name in ("esol", "lipophilicity")}
        overrides = [f"data.path={paths['lipophilicity']}", "data.targets=[exp]", "data.limit=32", "train.epochs=1"]
        runs.train("sga_molecules", overrides, out=run, device=options.device)
        predictor = Predictor(run, options.device)
        for name, path in paths.items():
            predict = partial(predictor.predict_file, path, out)
            rows, ms = predict(), side_by_side({name: predict}, options.repeats, warmups=0)[name]
            yield {"CSV to CSV, with sga_molecules": name, "molecules": rows, "molecules a second": 1e3 * rows / ms}
