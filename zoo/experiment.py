"""The one place where a recipe meets data, model and Trainer."""

import logging
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import zoo
from zoo.assembly import Training, build_dataset, build_model, build_training, count_parameters
from zoo.cache import digest, tensor_crc
from zoo.config.building import construct
from zoo.config.recipe import parse_recipe, users_own, with_data
from zoo.config.sources import code_checksums
from zoo.config.syntax import dump
from zoo.config.tree import Section
from zoo.data.dataset import PARTS, DataInfo, Split, Splits, is_labelled
from zoo.data.folds import by_fold, divided
from zoo.data.transformed import augment_split, refuse_random, transform_splits
from zoo.data.user.base import UserDataset
from zoo.errors import ZooError
from zoo.ops.fusion import unfused_blocks
from zoo.spectra_recorder import SpectraRecorder
from zoo.stack import installed_version
from zoo.training import distributed
from zoo.training.captured import CapturedTrainer, capture_obstacles, padding_pays
from zoo.training.checkpoint import FORMAT, load_checkpoint
from zoo.training.device import choose_device, describe_device, flushing_denormals
from zoo.training.failures import explaining_failures
from zoo.training.fast_paths import describe_slow_blocks
from zoo.training.fine_tuning import parent_checkpoint, start_from
from zoo.training.loader import Loader
from zoo.training.memory import memory_remedy, memory_shares, step_memory
from zoo.training.padded_loader import PaddedLoader
from zoo.training.results import Result
from zoo.training.run_folder import BEST, RESUME, RunFolder
from zoo.training.settings import TrainSettings
from zoo.training.trainer import AnyCallback, Trainer, seed_everything
from zoo.transforms.pipeline import Pipeline

log = logging.getLogger(__name__)


class Experiment:
    """A recipe whose every key has been checked, by building it once. No graphs are built until :meth:`load`.

    Args:
        graphs: What a recipe with the dataset ``InMemory`` trains on.
        like: Read the data as it was read for this run, in order to score that run on it.
    """

    def __init__(
        self,
        recipe: Section,
        device: str | None = None,
        graphs: Any = None,
        callbacks: Sequence[AnyCallback] = (),
        like: DataInfo | None = None,
    ) -> None:
        self.recipe, self.callbacks = recipe, callbacks
        self.settings = construct(TrainSettings, recipe["train"], "train")
        self.dataset = build_dataset(recipe, graphs)
        if like:
            self.dataset.follow(like, labels=True)
        elif self.settings.init_from and isinstance(self.dataset, UserDataset):
            with suppress(ZooError):  # a run that is resumed needs no parent
                if parse_recipe(self._parent(None)["recipe"], "")["data"].get("version") == 1:
                    recipe["data"].put("version", 1, recipe["data"].place)
                    self.dataset.version = 1
        self.info = like or self.dataset.describe()
        model, self.pipeline = build_model(recipe, self.info)
        self.metrics = build_training(recipe, self.info).task.metrics
        self.parameters = count_parameters(model)
        self.device = choose_device(device, model)

    def resolved(self, settings: TrainSettings) -> str:
        """The recipe as YAML with nothing left to fill in."""
        filled = with_data(self.recipe, asdict(self.info))
        blocks = {key: value for key, value in filled["train"].items() if isinstance(value, list | dict)}
        return dump(filled | {"train": vars(settings) | blocks})

    def load(self, seed: int, fold: int | None = None, folder: Path | None = None) -> Splits:
        """``folder`` is that of the run, if it may have begun."""
        if self.settings.init_from:
            self.dataset.follow(DataInfo(**self._parent(folder)["data"]), labels=False)
        folds = self.settings.folds
        splits = (
            divided(self.dataset, seed, by_fold(fold, folds, seed))
            if folds and fold is not None
            else self.dataset.load(seed)
        )
        for name, split in _named(splits):
            if not is_labelled(split.labels).any():
                raise ZooError(
                    f"{splits.info.name}: the {name} split has no labels. It needs more data, or another split."
                )
        log.info(f"{splits.info.name}: " + "; ".join(f"{name} {_size(split)}" for name, split in _named(splits)))
        for note in splits.notes:
            log.info(note)
        self._untransformed = splits.train
        return transform_splits(splits, self.pipeline.per_graph)

    def check(self, splits: Splits) -> None:
        """Say before training what would make its results mean nothing, and which of the user's keys do nothing."""
        refuse_random(self._untransformed.graphs, [*self.pipeline.per_graph, Pipeline(self.pipeline.per_batch)])
        task = build_training(self.recipe, splits.info).task
        for name, split in _named(splits):
            if fault := task.undefined(split.labels):
                fault = (
                    f"{splits.info.name}: the {name} split has {fault}, so {self.metrics[0].name} is not defined on it."
                )
                if not self.dataset.limit:
                    raise ZooError(f"{fault} Add rows, or change data.split, data.fractions or train.metrics.")
                log.warning(f"{fault} Raise data.limit.")
            elif (rows := is_labelled(split.labels).sum()) < 10 and not self.dataset.limit:
                log.warning(f"The {name} split has only {rows} labels, so its score says little. Try --folds.")
        idle = {"train.stop_on": "without train.patience"} if not self.settings.patience else {}
        if splits.train.graphs is splits.test.graphs:
            idle |= dict.fromkeys(
                ["train.batch_size", "train.accumulate", "train.max_pairs", "data.limit"], "on one graph"
            )
        for key, value, _ in users_own(self.recipe):
            if key in idle and value != getattr(TrainSettings, key.partition(".")[2], None):
                log.warning(f"{key} has no effect {idle[key]}.")

    def facts(self, splits: Splits) -> dict[str, Any]:
        """What a checkpoint records of its data and code."""
        return {"data": asdict(splits.info), "fingerprint": _fingerprint(splits), "code": self._code}

    def fit(self, splits: Splits, settings: TrainSettings, folder: Path | None = None) -> Result:
        """Train, then score the best weights on the test split. Without a ``folder``, nothing is written."""
        seed_everything(settings.seed, self.device)
        (model, pipeline), training = build_model(self.recipe, splits.info), build_training(self.recipe, splits.info)
        log.info(f"{count_parameters(model):,} parameters, seed {settings.seed}, on {describe_device(self.device)}")
        if settings.init_from and not (folder and (folder / RESUME).exists()):
            start_from(model, parent_checkpoint(settings.init_from))
        facts = {"recipe": self.resolved(settings), "metric": self.metrics[0].name} | self.facts(splits)
        facts["sources"] = [digest(file) for file in getattr(self.dataset, "sources", ()) if folder and file.is_file()]
        run = RunFolder(folder, facts) if folder and distributed.rank() == 0 else None
        with self.trainer(model, pipeline, training, splits, settings, run) as (trainer, (train, valid, test)):
            if training.augment:
                train = replace(
                    train, augment=partial(augment_split, self._untransformed, training.augment, pipeline.per_graph)
                )
            if folder and settings.spectra_every:
                trainer.callbacks = [*trainer.callbacks, SpectraRecorder(settings.spectra_every, valid)]
            standing = trainer.fit(train, valid)
            scores = {"valid": trainer.evaluate(valid)[0]} if len(self.metrics) > 1 else {}
            result = self.result(splits.info, settings, scores | {"test": trainer.evaluate(test)[0]})
        return result | {
            "valid": standing.best_valid,
            "best_epoch": standing.best_epoch,
            "epochs": standing.epoch,
            "seconds": standing.seconds,
        }

    @contextmanager
    def trainer(
        self,
        model: nn.Module,
        pipeline: Pipeline,
        training: Training,
        splits: Splits,
        settings: TrainSettings,
        run: RunFolder | None = None,
    ) -> Iterator[tuple[Trainer, list[Loader]]]:
        """A Trainer and the three loaders, on the fastest path that the blocks and the memory allow."""
        device, own = self.device, [split for _, split in _named(splits)]
        with flushing_denormals(), explaining_failures(model, memory_remedy(settings, splits.train, model)):
            shares = memory_shares(model, pipeline, [split.graphs for split in own], settings, device)
            if shares[0] is not None:
                log.info(
                    f"Batches that would take over {step_memory(settings, device) / 1e9:.1f} GB are cut into parts."
                )
            if settings.max_pairs:
                caps = (split.graphs.node_counts.double().numpy() ** 2 / settings.max_pairs for split in own)
                shares = [
                    cap if share is None else np.maximum(cap, share) for cap, share in zip(caps, shares, strict=True)
                ]
            is_cut = any(share is not None for share in shares)
            padded = any(len(split) > 1 for split in own)
            uncaptured = list(capture_obstacles(model, pipeline, settings, is_cut, padded)) * (device.type == "cuda")
            if device.type == "cuda" and padded and not uncaptured and not padding_pays(device):
                uncaptured = [("each batch", "would need padding, and there are no kernels")]
            if slow := describe_slow_blocks(unfused_blocks(model, torch.empty(0, device=device), "model"), uncaptured):
                log.info(slow)
            captured, where = device.type == "cuda" and not uncaptured, (distributed.rank(), distributed.world_size())
            loaders = [
                (PaddedLoader if captured and padded else Loader)(
                    split, settings.batch_size, pipeline, device, settings.accumulate, share, *where
                )
                for split, share in zip(own, shares, strict=True)
            ]
            parts: Any = (
                model.to(device),
                training.task,
                settings,
                run,
                [*training.callbacks, *self.callbacks],
                training.optimizer,
            )
            yield CapturedTrainer(*parts, pipeline=pipeline) if captured else Trainer(*parts), loaders

    def result(self, info: DataInfo, settings: TrainSettings, scores: dict[str, dict[str, float]]) -> Result:
        """The content of ``result.json``, but for the course of the training."""
        first, several = self.metrics[0], len(self.metrics) > 1
        packages = {name: installed_version(name) for name in ("torch", "dgl", "numpy", "numba")}
        return {
            "format": FORMAT,
            "dataset": info.name,
            "metric": first.name,
            "higher_is_better": first.higher_is_better,
            "metrics": [metric.name for metric in self.metrics],
            **dict.fromkeys(("valid", "test")),
            **{split: own[first.name] for split, own in scores.items()},
            **{f"{split}_{name}": score for split, own in scores.items() for name, score in own.items() if several},
            "parameters": self.parameters,
            "seed": settings.seed,
            **({} if settings.fold is None else {"fold": settings.fold}),
            "device": str(self.device),
            "hardware": describe_device(self.device),
            "processes": distributed.world_size(),
            "versions": {"zoo": zoo.__version__, "python": platform.python_version()} | packages,
        }

    @cached_property
    def _code(self) -> dict[str, int]:
        return code_checksums(self.recipe)

    def _parent(self, folder: Path | None) -> dict[str, Any]:
        """The facts of the run that this one starts from. Once it has begun, its own hold all that it took."""
        for file in (folder / RESUME, folder / BEST) if folder else ():
            with suppress(ZooError, FileNotFoundError):
                return load_checkpoint(file)[1]
        return load_checkpoint(parent_checkpoint(str(self.settings.init_from)))[1]


def _named(splits: Splits) -> list[tuple[str, Split]]:
    return [(name, getattr(splits, name)) for name in PARTS]


def _size(split: Split) -> str:
    nodes, edges = int(split.graphs.node_counts.sum()), int(split.graphs.edge_counts.sum())
    if len(split) == 1 and split.level == "node":
        return f"{is_labelled(split.labels).sum():,} of {nodes:,} nodes ({edges:,} edges)"
    return f"{len(split):,} graphs ({nodes:,} nodes, {edges:,} edges)"


def _fingerprint(splits: Splits) -> int:
    """Tell one dataset or split from another, by its edges, features and labels."""
    tensors = [split.labels for _, split in _named(splits)]
    for graphs in dict.fromkeys(split.graphs for _, split in _named(splits)):  # a single graph's splits share one
        features = [data["feat"] for data in (graphs.ndata, graphs.edata) if "feat" in data]
        tensors += [graphs.node_counts, graphs.src, graphs.dst]
        for feat in features:
            tensors += [feat.crow_indices(), feat.col_indices(), feat.values()] if feat.is_sparse_csr else [feat]
    checksum = 0
    for tensor in tensors:
        checksum = tensor_crc(tensor, checksum)
    return checksum
