"""Training runs: which folder each goes to, several seeds, and resuming."""

import logging
import math
import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import torch

from zoo.config import syntax
from zoo.config.recipe import find_recipe, load_recipe
from zoo.config.tree import leaves
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.files import write_atomically
from zoo.training import distributed
from zoo.training.run_folder import METRICS, RECIPE, claim, holds_run, read_result, seed_folders, write_result
from zoo.training.settings import TrainSettings

log = logging.getLogger(__name__)
Result = dict[str, Any]


def train(
    recipe: str | Path,
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    seeds: Sequence[int] | None = None,
    device: str | None = None,
    resume: bool = False,
) -> Result:
    """Do what ``zoo train`` does, and return the content of ``result.json``."""
    if seeds and (len(set(seeds)) < len(seeds) or not all(0 <= number < 2**32 for number in seeds)):
        raise ZooError(f"--seeds: expected different integers from 0 to {2**32 - 1}, got {list(seeds)}")
    overrides = [*overrides] if seed is None else [*overrides, f"train.seed={seed}"]
    experiment = Experiment(load_recipe(recipe, overrides), device)
    settings = replace(experiment.settings, seed=0) if seeds else experiment.settings
    torch.set_flush_denormal(True)  # weight decay makes denormal numbers, which are slow
    with distributed.process_group(experiment.device), ExitStack() as locks:
        text, name = experiment.resolved(settings), find_recipe(recipe).stem
        folder = Path(out).expanduser() if out else distributed.on_first(lambda: _default_folder(name, text, resume))
        distributed.on_first(lambda: _check_folder(folder, text, resume, several=bool(seeds)))
        if not seeds:
            return _run(experiment, settings, folder, resume)
        distributed.on_first(lambda: locks.enter_context(claim(folder)))
        for number in seeds:
            _run(experiment, replace(settings, seed=number), folder / f"seed_{number}", resume)
        return distributed.on_first(lambda: _summarise_seeds(folder, text))


def _run(experiment: Experiment, settings: TrainSettings, folder: Path, resume: bool) -> Result:
    text = experiment.resolved(settings)

    def take_folder() -> None:
        locks.enter_context(claim(folder))
        _check_folder(folder, text, resume, several=False)  # another run may have come while the data loaded
        write_atomically(folder / RECIPE, text)

    if resume and (result := distributed.on_first(lambda: read_result(folder))):
        log.info(f"{folder} has finished: {_scores(result)}")
        return result
    splits = experiment.load(settings.seed)
    with ExitStack() as locks:
        distributed.on_first(take_folder)
        log.info(f"Writing to {folder}")
        result = experiment.fit(splits, settings, folder)
        distributed.on_first(lambda: write_result(folder, result))
    log.info(f"Best epoch {result['best_epoch']}: {_scores(result)}")
    return result


def _summarise_seeds(folder: Path, recipe: str) -> Result:
    results = [result for run in seed_folders(folder) if (result := read_result(run))]
    summary = {key: value for key, value in results[0].items() if key != "seed"}
    summary |= {"seeds": [result["seed"] for result in results], "seconds": sum(r["seconds"] for r in results)}
    summary |= {key: [result[key] for result in results] for key in ("best_epoch", "epochs")}
    for split in ("valid", "test"):
        scores = [result[split] for result in results if result[split] is not None]
        summary[split] = statistics.fmean(scores) if scores else math.nan
        summary[f"{split}_std"] = statistics.stdev(scores) if len(scores) > 1 else 0.0
    write_atomically(folder / RECIPE, recipe)
    write_result(folder, summary)
    log.info(f"Mean of {len(results)} seeds: {_scores(summary)}")
    return summary


def _scores(result: Result) -> str:
    def show(split: str) -> str:
        spread = f" +- {result[f'{split}_std']:.4f}" if f"{split}_std" in result else ""
        return f"{split} {result['metric']} {math.nan if result[split] is None else result[split]:.4f}{spread}"

    return f"{show('valid')}, {show('test')}"


def _default_folder(name: str, recipe: str, resume: bool) -> Path:
    """The first free one of runs/NAME, runs/NAME-2, ...; to resume, the last of them that has this recipe."""
    taken: list[Path] = []
    for number in count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}")
        if not holds_run(folder):
            break
        taken.append(folder)
    return next((run for run in reversed(taken) if resume and not _differences(run, recipe)), folder)


def _check_folder(folder: Path, recipe: str, resume: bool, *, several: bool) -> None:
    if folder.is_file():
        raise ZooError(f"--out {folder} is a file. It should name a folder.")
    if not holds_run(folder):
        return
    if not resume:
        raise ZooError(f"{folder} already holds a run. Add --resume to go on with it, or choose another --out.")
    if (folder / METRICS).exists() if several else seed_folders(folder):
        raise ZooError(f"{folder} was begun {'without' if several else 'with'} --seeds. Resume it in the same way.")
    if changes := _differences(folder, recipe):
        raise ZooError(
            f"{folder} holds a run of another recipe. Resume it as it was begun, or choose another --out.\n  "
            + "\n  ".join(changes[:8])
        )


def _differences(folder: Path, recipe: str) -> list[str]:
    seeds = seed_folders(folder)
    old = dict(leaves(syntax.read_file((seeds[0] if seeds else folder) / RECIPE)))
    new = dict(leaves(syntax.parse(recipe, "the recipe")))
    # A run that ran out of memory may go on with the keys that help.
    free = {"train.accumulate", "train.max_pairs", "model.recompute"} | ({"train.seed"} if seeds else set())
    return [
        f"{key} was {old.get(key)}, and is now {new.get(key)}"
        for key in old | new
        if key not in free and old.get(key) != new.get(key) and (key in old or not key.startswith("train."))
    ]
