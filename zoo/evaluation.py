"""Score a saved run, on its own data or on other data."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from zoo.assembly import build_training
from zoo.config.recipe import in_memory, parse_recipe
from zoo.data.dataset import PARTS, DataInfo, Splits, is_labelled
from zoo.data.folds import divided
from zoo.data.transformed import transform_splits
from zoo.data.user.base import UserDataset
from zoo.data.user.scaling import scale_features
from zoo.errors import ZooError
from zoo.experiment import Experiment
from zoo.trained import load_model
from zoo.training.checkpoint import load_checkpoint
from zoo.training.results import Result, describe_scores, mean_result, read_result
from zoo.training.run_folder import best_checkpoints

log = logging.getLogger(__name__)
SplitName = Literal["train", "valid", "test", "all"]


def evaluate(
    run: str | Path,
    overrides: Sequence[str] = (),
    *,
    data: Any = None,
    split: SplitName | None = None,
    device: str | None = None,
) -> Result:
    """Do what ``zoo eval`` does, and return a result with the keys of ``result.json``.

    Args:
        run: A run folder, a checkpoint, or the name of a shipped model. Seeds and folds are scored one by one.
        overrides: Other data or metrics, such as ``["data.path=new.csv", "train.metrics=[mae, r2]"]``.
        data: Graphs in place of the run's dataset, in a form that :class:`zoo.InMemory` describes.
        split: The data is split as it was for the run. ``all`` scores every row, as ``test``. That is the default
            for ``data`` that is not a tuple of three splits. Otherwise it is the validation and the test split.
        device: By default it is the GPU, if there is one.
    """
    if split not in (*PARTS, "all", None):
        raise ZooError(f"split must be train, valid, test or all, got {split!r}")
    for key in (key for key in overrides if not key.startswith(("data.", "train."))):
        raise ZooError(f"{key}: the model is that of the run. Only keys of data and train can change.")
    split = split or ("all" if data is not None and not (isinstance(data, tuple) and len(data) == len(PARTS)) else None)
    results = [_evaluate(file, overrides, data, split, device) for file in best_checkpoints(run)]
    result = results[0] if len(results) == 1 else mean_result(results)
    log.info(describe_scores(result, [part for part in PARTS if results[0].get(part) is not None]))
    return result


def _evaluate(file: Path, overrides: Sequence[str], data: Any, split: SplitName | None, device: str | None) -> Result:
    start, model, facts = time.perf_counter(), load_model(file), load_checkpoint(file)[1]
    quiet = ["train.callbacks=[]", "train.optimizer=adamw", "train.init_from=null"]
    recipe = parse_recipe(facts["recipe"], str(file), [*quiet, *overrides])
    experiment = Experiment(recipe if data is None else in_memory(recipe), device, data, like=model.info)
    settings, dataset = experiment.settings, experiment.dataset
    if split == "all":
        splits = divided(dataset, settings.seed, lambda groups, _: np.full(len(groups), PARTS.index("test")))
        splits = transform_splits(replace(splits, train=splits.test, valid=splits.test), model.pipeline.per_graph)
    else:
        splits = experiment.load(settings.seed, settings.fold)
    if not isinstance(dataset, UserDataset):
        splits = _for_run(splits, model.info)
    is_own = data is None and not any(key.startswith("data.") for key in overrides)
    if is_own and split != "all" and experiment.facts(splits)["fingerprint"] != facts["fingerprint"]:
        log.warning("The data is no longer what the run was trained on, so rows that it has seen may now be tested.")
    wanted = ["valid", "test"] if split is None else ["test" if split == "all" else split]
    counts = " and ".join(f"{is_labelled(getattr(splits, part).labels).sum():,} {part}" for part in wanted)
    log.info(f"Scoring {counts} rows." + " --split all would score every row." * (not is_own and split is None))
    training = build_training(recipe, model.info)
    with experiment.trainer(model.network, model.pipeline, training, splits, settings) as (trainer, loaders):
        scores = {part: trainer.evaluate(loaders[PARTS.index(part)])[0] for part in wanted}
    epoch = facts.get("epoch")
    course = {"best_epoch": epoch, "epochs": (read_result(file.parent) or {}).get("epochs", epoch)}
    return experiment.result(splits.info, settings, scores) | course | {"seconds": time.perf_counter() - start}


def _for_run(splits: Splits, run: DataInfo) -> Splits:
    """A published dataset knows nothing of the run, so its task is checked and its features are scaled here."""
    own = splits.info
    if (own.outputs, own.level, len(own.class_names)) != (run.outputs, run.level, len(run.class_names)):
        raise ZooError(f"{own.name} has another task than {run.name}, on which the run was trained")
    run.check(splits.test.graphs)
    stores = {store: scale_features(store, run.inputs) for store in {getattr(splits, part).graphs for part in PARTS}}
    parts = {part: getattr(splits, part) for part in PARTS}
    return replace(splits, **{part: replace(split, graphs=stores[split.graphs]) for part, split in parts.items()})
