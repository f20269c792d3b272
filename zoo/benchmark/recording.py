"""What ``train.spectra_every=1`` adds to an epoch, and how long the report of such a run takes."""

import contextlib
import io
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from zoo.benchmark import Options
from zoo.benchmark.timing import side_by_side
from zoo.commands.diagnose.reading import diagnose
from zoo.config.recipe import load_recipe
from zoo.experiment import Experiment
from zoo.spectra_recorder import SpectraRecorder
from zoo.trained import load_members
from zoo.training.loader import Loader
from zoo.training.run_folder import METRICS


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    """A case is any recipe. It is trained for two epochs."""
    logging.getLogger("zoo").setLevel(logging.WARNING)
    return (_measure(case, options) for case in cases or ["sga_mnist_quick"])


def _measure(case: str, options: Options) -> dict[str, object]:
    experiment = Experiment(load_recipe(case, ["train.epochs=2", "train.spectra_every=null"]), options.device)
    splits, settings = experiment.load(seed=0), experiment.settings
    with TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        folder = Path(name)
        experiment.fit(splits, settings, folder)
        epoch_ms = 1e3 * json.loads((folder / METRICS).read_text().splitlines()[-1])["seconds"]
        model = load_members(folder)[0].network.to(experiment.device)
        record = SpectraRecorder(1, Loader(splits.valid, settings.batch_size, experiment.pipeline, experiment.device))
        record.start(folder, 0, model)
        ms = side_by_side({"record": lambda: record({"epoch": 2}, model)}, options.repeats, options.device)
        ms |= side_by_side({"report": lambda: diagnose(folder)}, repeats=1, warmups=0)
    row = {"recipe": case, "epoch ms": epoch_ms, "recording ms": ms["record"]}
    return row | {"added, %": 100 * ms["record"] / epoch_ms, "report ms": ms["report"]}
