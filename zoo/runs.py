"""Training runs: which folder each goes to, several seeds, and resuming."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from zoo.config.editing import set_paths
from zoo.config.recipe import find_recipe, load_recipe, users_own
from zoo.config.syntax import dump, parse
from zoo.config.tree import Section, leaves
from zoo.data.dataset import Splits
from zoo.data.io.tables import write_table
from zoo.errors import ZooError
from zoo.experiment import Experiment, data_facts
from zoo.files import write_atomically
from zoo.training import distributed
from zoo.training.checkpoint import load_checkpoint
from zoo.training.results import Result, mean_result, read_result, write_result
from zoo.training.run_folder import BEST, RECIPE, RESUME, ROWS, claim, holds_run, require_same_data, seed_folders
from zoo.training.settings import TrainSettings, check_seeds

log = logging.getLogger(__name__)
MEMORY_KEYS = ["train.accumulate", "train.max_pairs", "train.cpu_memory", "train.capture", "model.recompute"]
"""These may change on resuming, so that a run that ran out of memory can go on."""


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
    seeds = check_seeds(seeds or [])
    overrides = [*overrides] if seed is None else [*overrides, f"train.seed={seed}"]
    tree, folder = load_recipe(recipe, overrides), Path(out or "").expanduser()
    experiment = Experiment(as_begun(tree, folder) if out and resume else tree, device)
    distributed.join_processes(experiment.device)
    if not out:
        folder = distributed.on_first(lambda: _default_folder(find_recipe(recipe).stem, experiment, resume))
        experiment = experiment if (begun := as_begun(tree, folder)) is tree else Experiment(begun, device)
    try:
        if not seeds:
            return run(experiment, experiment.settings, folder, resume)
        return _run_seeds(experiment, seeds, folder, resume)
    finally:
        if not out:
            with suppress(OSError):  # only if nothing was written
                folder.rmdir()


def as_begun(recipe: Section, folder: Path) -> Section:
    """A run on a user's data with features of version 1 goes on with the defaults that were shipped then."""
    if not holds_run(folder) or (old := _saved_recipe(folder))["data"].get("version") != 1:
        return recipe
    set_paths(old, list(users_own(recipe)))
    return old


def _run_seeds(experiment: Experiment, seeds: Sequence[int], folder: Path, resume: bool) -> Result:
    settings = experiment.settings

    def take_folder() -> None:
        if not folder.is_file():
            locks.enter_context(claim(folder))
        _check_folder(folder, experiment.resolved(settings), resume, several=True)
        for earlier in seed_folders(folder):  # these enter the mean too
            if (result := read_result(earlier)) and result["seed"] not in seeds:
                _finished(earlier, experiment.load(result["seed"]))

    with ExitStack() as locks:
        distributed.on_first(take_folder)
        for number in seeds:
            run(experiment, replace(settings, seed=number), folder / f"seed_{number}", resume)
        return distributed.on_first(lambda: _summarise_seeds(folder))


def run(experiment: Experiment, settings: TrainSettings, folder: Path, resume: bool) -> Result:
    """Train one seed into ``folder``, which is made only once the data has loaded."""
    text = experiment.resolved(settings)

    def take_folder() -> None:
        locks.enter_context(claim(folder))
        _check_folder(folder, text, resume, several=False)  # another run may have come while the data loaded
        write_atomically(folder / RECIPE, text)
        if splits.account:
            write_table(folder / ROWS, ["line", "name", "split", "reason"], splits.account.rows())

    distributed.on_first(lambda: _check_folder(folder, text, resume, several=False))
    splits = experiment.load(settings.seed)
    if resume and (result := distributed.on_first(lambda: _finished(folder, splits))):
        log.info(f"{folder} has finished: {_scores(result)}")
        return result
    with ExitStack() as locks:
        distributed.on_first(take_folder)
        log.info(f"Writing to {folder}")
        result = experiment.fit(splits, settings, folder)
        distributed.on_first(lambda: write_result(folder, result))
    log.info(f"Best epoch {result['best_epoch']}: {_scores(result)}")
    return result


def _finished(folder: Path, splits: Splits) -> Result | None:
    """A run whose result or best weights are damaged counts as unfinished: its resume state gives both again."""
    try:
        _, facts = load_checkpoint(folder / BEST)
    except (ZooError, FileNotFoundError):
        if (folder / RESUME).exists():
            return None
    else:
        require_same_data(folder, facts, data_facts(splits))
    return read_result(folder)


def _summarise_seeds(folder: Path) -> Result:
    runs = seed_folders(folder)
    summary = mean_result([result for run in runs if (result := read_result(run))])
    write_atomically(folder / RECIPE, (runs[0] / RECIPE).read_bytes())
    write_result(folder, summary)
    log.info(f"Mean of {len(summary['seeds'])} seeds: {_scores(summary)}")
    return summary


def _scores(result: Result) -> str:
    def show(split: str) -> str:
        spread = f" +- {result[f'{split}_std']:.4f}" if f"{split}_std" in result else ""
        return f"{split} {result['metric']} {math.nan if result[split] is None else result[split]:.4f}{spread}"

    return f"{show('valid')}, {show('test')}"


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
        raise ZooError(f"{folder} was begun {'without' if several else 'with'} --seeds. Resume it in the same way.")
    if changes := _differences(folder, recipe):
        raise ZooError(
            f"{folder} holds a run of another recipe. Resume it as it was begun, or choose another --out. "
            f"`zoo train {folder / RECIPE} --out {folder} --resume` needs no other recipe.\n  "
            + "\n  ".join(changes[:8])
        )


def _saved_recipe(folder: Path) -> Section:
    return load_recipe((seed_folders(folder) or [folder])[0] / RECIPE)


def _differences(folder: Path, recipe: str) -> list[str]:
    old, new = dict(leaves(_saved_recipe(folder))), dict(leaves(parse(recipe, "the recipe")))
    free = [*MEMORY_KEYS, "train.seed"] if seed_folders(folder) else MEMORY_KEYS
    # These the old recipe may lack because a later release has added them. The fingerprint still guards the data.
    added = ("train.", "data.") if old.get("data.version") == 1 else ("train.",)
    return [
        f"{key} was {old.get(key)}, and is now {new.get(key)}"
        for key in old | new
        if key not in free and old.get(key) != new.get(key) and (key in old or not key.startswith(added))
    ]
