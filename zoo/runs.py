"""Training runs: which folder each goes to, several seeds, and resuming."""

import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from zoo.config.editing import set_paths
from zoo.config.recipe import find_recipe, in_memory, load_recipe, users_own
from zoo.config.syntax import dump, parse
from zoo.config.tree import Section, leaves
from zoo.data.dataset import DataInfo, Splits
from zoo.data.io.tables import write_table
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.files import write_atomically
from zoo.training import distributed
from zoo.training.checkpoint import load_checkpoint
from zoo.training.results import Result, describe_scores, mean_result, read_result, write_result
from zoo.training.run_folder import BEST, RECIPE, RESUME, ROWS, claim, holds_run, require_same_run, seed_folders
from zoo.training.settings import TrainSettings, check_seeds
from zoo.training.trainer import AnyCallback

log = logging.getLogger(__name__)
ROW_HEADER = ["line", "name", "split", "reason"]
MEMORY_KEYS = ["train.accumulate", "train.max_pairs", "train.cpu_memory", "train.capture", "model.recompute"]
"""These may change on resuming, so that a run that ran out of memory can go on."""


def train(
    recipe: str | Path,
    overrides: Sequence[str] = (),
    *,
    data: Any = None,
    callbacks: Sequence[AnyCallback] = (),
    out: str | Path | None = None,
    seed: int | None = None,
    seeds: Sequence[int] | None = None,
    folds: int | None = None,
    device: str | None = None,
    resume: bool = False,
) -> Result:
    """Do what ``zoo train`` does, and return the content of ``result.json``.

    Args:
        recipe: A recipe file, or the name of a shipped one.
        overrides: Such as ``["train.epochs=20"]``.
        data: Graphs in place of the recipe's dataset, in a form that :class:`zoo.InMemory` describes.
        callbacks: Each is called as ``callback(figures, model)`` after each epoch.
        out: The run folder. By default it is a new one under ``runs``.
        seed: Draws the weights, the order and any random split.
        seeds: One run for each, in sub-folders. The result is their mean.
        folds: Cross-validate, with a fresh model for each fold. The result is their mean.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default it is the GPU, if there is one.
        resume: Go on from the last checkpoint, if there is one.
    """
    if isinstance(overrides, str):
        raise TypeError(f"overrides must be a list, such as [{overrides!r}]")
    keys = [f"train.{key}={value}" for key, value in (("seed", seed), ("folds", folds)) if value is not None]
    tree, folder = load_recipe(recipe, [*overrides, *keys]), Path(out or "").expanduser()
    tree = tree if data is None else in_memory(tree)
    experiment = Experiment(as_begun(tree, folder) if out and resume else tree, device, data, callbacks)
    distributed.join_processes(experiment.device)
    if not out:
        folder = distributed.on_first(lambda: _default_folder(find_recipe(recipe).stem, experiment, resume))
        if (begun := as_begun(tree, folder)) is not tree:
            experiment = Experiment(begun, device, data, callbacks)
    try:
        if parts := {
            f"seed_{number}": replace(experiment.settings, seed=number) for number in check_seeds(seeds or [])
        }:
            return _run_several(experiment, experiment.settings, parts, folder, resume)
        return run(experiment, experiment.settings, folder, resume)
    finally:
        if not out:
            with suppress(OSError):  # only if nothing was written
                folder.rmdir()


def as_begun(recipe: Section, folder: Path) -> Section:
    """A run on a user's data with features of version 1 goes on with the defaults that were shipped then."""
    if not holds_run(folder) or (old := _saved_recipe(folder))["data"].get("version") != 1:
        return recipe
    first = (seed_folders(folder) or [folder])[0]
    with suppress(ZooError, FileNotFoundError):  # what this release would ask about, the run has settled
        info = DataInfo(**load_checkpoint(first / (RESUME if (first / RESUME).exists() else BEST))[1]["data"])
        settled: dict[str, Any] = {"task": "classification" if info.classes else "regression", "drop": True}
        settled |= {"missing": [-1]} if info.level == "node" and info.classes and "-1" not in info.classes else {}
        settled |= {key: info.inputs[key] for key in ("node_features",) if key in info.inputs}
        set_paths(old, [(f"data.{key}", value, old.place) for key, value in settled.items() if key not in old["data"]])
    # Today's model may put a variable where the run's has no key. The variable itself is still compared.
    own, keys = list(users_own(recipe)), dict(leaves(old))
    variables = [value for path, value, _ in own if path.startswith("vars.")]
    moved = {path for path, value, _ in own if path.startswith("model.") and path not in keys and value in variables}
    set_paths(old, [edit for edit in own if edit[0] not in moved])
    return old


def _run_several(
    experiment: Experiment, settings: TrainSettings, parts: dict[str, TrainSettings], folder: Path, resume: bool
) -> Result:
    def take_folder() -> None:
        if not folder.is_file():
            locks.enter_context(claim(folder))
        _check_folder(folder, experiment.resolved(settings), resume, several=True)
        for earlier in seed_folders(folder):  # these enter the mean too
            if (result := read_result(earlier)) and earlier.relative_to(folder).parts[0] not in parts:
                _finished(earlier, experiment, experiment.load(result["seed"], result.get("fold"), earlier))

    with ExitStack() as locks:
        distributed.on_first(take_folder)
        for name, own in parts.items():
            run(experiment, own, folder / name, resume)
        return distributed.on_first(lambda: _summarise(folder))


def run(experiment: Experiment, settings: TrainSettings, folder: Path, resume: bool) -> Result:
    """Train one seed into ``folder``, which is made only once the data has loaded."""
    if settings.folds and settings.fold is None:
        parts = {f"fold_{fold}": replace(settings, fold=fold) for fold in range(settings.folds)}
        return _run_several(experiment, settings, parts, folder, resume)
    text = experiment.resolved(settings)

    def take_folder() -> None:
        locks.enter_context(claim(folder))
        _check_folder(folder, text, resume, several=False)  # another run may have come while the data loaded
        if (rows := folder / ROWS).exists() and not rows.read_bytes().startswith(",".join(ROW_HEADER).encode()):
            raise ZooError(f"{rows} is not a run's, and would be replaced. Choose another --out.")
        write_atomically(folder / RECIPE, text)
        if splits.account:
            write_table(rows, ROW_HEADER, splits.account.rows())

    distributed.on_first(lambda: _check_folder(folder, text, resume, several=False))
    splits = experiment.load(settings.seed, settings.fold, folder)
    if resume and (result := distributed.on_first(lambda: _finished(folder, experiment, splits))):
        log.info(f"{folder} has finished: {describe_scores(result)}")
        return result
    if not (folder / RESUME).exists():
        experiment.check(splits)
    with ExitStack() as locks:
        distributed.on_first(take_folder)
        log.info(f"Writing to {folder}")
        result = experiment.fit(splits, settings, folder)
        distributed.on_first(lambda: write_result(folder, result))
    log.info(f"Best epoch {result['best_epoch']}: {describe_scores(result)}")
    return result


def _finished(folder: Path, experiment: Experiment, splits: Splits) -> Result | None:
    """A run whose result or best weights are damaged counts as unfinished: its resume state gives both again."""
    try:
        _, facts = load_checkpoint(folder / BEST)
    except (ZooError, FileNotFoundError):
        if (folder / RESUME).exists():
            return None
    else:
        require_same_run(folder, facts, experiment.facts(splits))
    return read_result(folder)


def _summarise(folder: Path) -> Result:
    runs = seed_folders(folder)
    summary = mean_result([result for run in runs if (result := read_result(run))])
    write_atomically(folder / RECIPE, (runs[0] / RECIPE).read_bytes())
    write_result(folder, summary)
    log.info(
        f"Mean of {len(summary['seeds'])} {'folds' if 'folds' in summary else 'seeds'}: {describe_scores(summary)}"
    )
    return summary


def _default_folder(name: str, experiment: Experiment, resume: bool) -> Path:
    """Make the first free one of runs/NAME, runs/NAME-2, ... To resume, find the latest that has this recipe."""

    def is_same(run: Path) -> bool:
        begun = as_begun(experiment.recipe, run)
        return not _differences(
            run, experiment.resolved(experiment.settings) if begun is experiment.recipe else dump(begun)
        )

    if resume:
        ours = (run for run in Path("runs").glob("*") if re.fullmatch(rf"{re.escape(name)}(-\d+)?", run.name))
        if same := [run for run in ours if holds_run(run) and is_same(run)]:
            return max(same, key=lambda run: (len(run.name), run.name))
        log.info(f"No folder runs/{name}* holds a run of this very recipe, so a new one starts.")
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):  # making it is the test, so that runs started together get one each
            (folder := Path("runs", name if number == 1 else f"{name}-{number}")).mkdir()
            break
    return folder


def _check_folder(folder: Path, recipe: str, resume: bool, *, several: bool) -> None:
    if folder.is_file():
        raise ZooError(f"--out {folder} is a file. It should name a folder.")
    if not holds_run(folder):
        return
    if not resume:
        raise ZooError(f"{folder} already holds a run. Add --resume to go on with it, or choose another --out.")
    if several != bool(seed_folders(folder)):
        raise ZooError(
            f"{folder} was begun {'without' if several else 'with'} --seeds or --folds. Resume it in the same way."
        )
    if changes := _differences(folder, recipe):
        raise ZooError(
            f"{folder} holds a run of another recipe. Resume it as it was begun, or choose another --out. "
            f"`zoo train {folder / RECIPE} --out {folder} --resume` needs no other recipe.\n  "
            + "\n  ".join(changes[:8])
        )


def _saved_recipe(folder: Path) -> Section:
    return load_recipe((seed_folders(folder) or [folder])[0] / RECIPE)


def _differences(folder: Path, recipe: str) -> list[str]:
    saved = _saved_recipe(folder)  # it lacks the settings that later releases have added
    old, new = dict(leaves(saved | {"train": vars(TrainSettings()) | saved["train"]})), dict(leaves(parse(recipe, "")))
    free = [*MEMORY_KEYS, "train.seed", "train.fold"] if seed_folders(folder) else MEMORY_KEYS
    # A run of version 1 may now need to be told how to read its data. The fingerprint shows if that is as before.
    free = free + [key for key in new if key.startswith("data.") and key not in old and old.get("data.version") == 1]
    changed = (key for key in old | new if key not in free and old.get(key) != new.get(key))
    return [f"{key} was {old.get(key)}, and is now {new.get(key)}" for key in changed]
