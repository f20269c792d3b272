"""The one place where a recipe meets data, model and Trainer."""

from __future__ import annotations

import logging
import platform
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dgl.transforms import BaseTransform
from torch import Tensor, nn

import zoo
from zoo.cache import tensor_crc
from zoo.config.building import build, build_one, construct
from zoo.config.recipe import parse_recipe, with_data
from zoo.config.syntax import dump
from zoo.config.tree import Section
from zoo.data.dataset import DataInfo, Dataset, Split, Splits, is_labelled
from zoo.data.transformed import transform_splits
from zoo.errors import ZooError
from zoo.graph import GraphBatch
from zoo.ops.fusion import unfused_blocks
from zoo.stack import installed_version
from zoo.training import distributed
from zoo.training.captured import CapturedTrainer, capture_obstacles
from zoo.training.checkpoint import FORMAT, load_checkpoint, save_checkpoint
from zoo.training.device import choose_device, describe_device, flushing_denormals
from zoo.training.failures import explaining_failures
from zoo.training.fast_paths import describe_slow_blocks
from zoo.training.loader import Loader
from zoo.training.memory import memory_shares, step_memory
from zoo.training.padded_loader import PaddedLoader
from zoo.training.run_folder import BEST, SPECTRA, RunFolder, seed_folders
from zoo.training.settings import TrainSettings
from zoo.training.task import Task
from zoo.training.trainer import Callback, Trainer, seed_everything
from zoo.transforms.pipeline import Pipeline

log = logging.getLogger(__name__)
PROBE_GRAPHS = 2
BLOCKS = (nn.Module, BaseTransform)


class Experiment:
    """A recipe whose every key has been checked, by building it once. No data is loaded until :meth:`load`."""

    def __init__(self, recipe: Section, device: str | None = None) -> None:
        self.recipe = recipe
        self.settings = construct(TrainSettings, recipe["train"], "train")
        self.dataset = build_dataset(recipe)
        self.info = self.dataset.describe()
        model, self.pipeline = build_model(recipe, self.info)
        self.parameters = count_parameters(model)
        self.device = choose_device(device, model)

    def resolved(self, settings: TrainSettings) -> str:
        """The recipe as YAML with nothing left to fill in."""
        return dump(with_data(self.recipe, asdict(self.info)) | {"train": asdict(settings)})

    def load(self, seed: int) -> Splits:
        splits = self.dataset.load(seed)
        for name, split in _named(splits):
            if not is_labelled(split.labels).any():
                raise ZooError(
                    f"{splits.info.name}: the {name} split has no labels. It needs more data, or another split."
                )
        log.info(f"{splits.info.name}: " + "; ".join(f"{name} {_size(split)}" for name, split in _named(splits)))
        for note in splits.notes:
            log.info(note)
        return transform_splits(splits, self.pipeline.per_graph)

    def fit(self, splits: Splits, settings: TrainSettings, folder: Path | None = None) -> dict[str, Any]:
        """Train, then score the best weights on the test split. Without a ``folder``, nothing is written."""
        info, device = splits.info, self.device
        seed_everything(settings.seed, device)
        model, pipeline = build_model(self.recipe, info)
        log.info(f"{count_parameters(model):,} parameters, seed {settings.seed}, on {describe_device(device)}")
        stores = [split.graphs for _, split in _named(splits)]
        with explaining_failures(model, _memory_remedy(settings, splits.train, model)):
            shares = memory_shares(model, pipeline, stores, settings, device)
        if shares[0] is not None:
            log.info(f"Batches that would take over {step_memory(settings, device) / 1e9:.1f} GB are cut into parts.")
        if settings.max_pairs:
            caps = (store.node_counts.double().numpy() ** 2 / settings.max_pairs for store in stores)
            shares = [cap if own is None else np.maximum(cap, own) for cap, own in zip(caps, shares, strict=True)]
        is_cut = any(own is not None for own in shares)
        uncaptured = list(capture_obstacles(model, pipeline, settings, is_cut)) if device.type == "cuda" else []
        if device.type == "cuda" and len(splits.train) == 1:
            uncaptured = [("data", "is a single graph")]
        captured = device.type == "cuda" and not uncaptured
        if slow := describe_slow_blocks(unfused_blocks(model, torch.empty(0, device=device), "model"), uncaptured):
            log.info(slow)
        loader = PaddedLoader if captured else Loader
        train, valid, test = (
            loader(split, settings.batch_size, pipeline, device, settings.accumulate, own,
                   distributed.rank(), distributed.world_size())
            for (_, split), own in zip(_named(splits), shares, strict=True)
        )  # fmt: skip
        facts = {"recipe": self.resolved(settings)} | data_facts(splits)
        run = RunFolder(folder, facts) if folder and distributed.rank() == 0 else None
        callbacks = (
            [spectra_recorder(run.path, settings.spectra_every, valid)] if run and settings.spectra_every else []
        )
        with flushing_denormals(), explaining_failures(model, _memory_remedy(settings, splits.train, model)):
            parts = model.to(device), build_task(info, device), settings, run, callbacks
            trainer = CapturedTrainer(*parts, pipeline=pipeline) if captured else Trainer(*parts)
            standing = trainer.fit(train, valid)
            score, _ = trainer.evaluate(test)
        packages = {name: installed_version(name) for name in ("torch", "dgl", "numpy", "numba")}
        return {
            "format": FORMAT,
            "dataset": info.name,
            "metric": info.metric,
            "valid": standing.best_valid,
            "test": score,
            "best_epoch": standing.best_epoch,
            "epochs": standing.epoch,
            "seconds": standing.seconds,
            "parameters": count_parameters(model),
            "seed": settings.seed,
            "device": str(device),
            "hardware": describe_device(device),
            "processes": distributed.world_size(),
            "versions": {"zoo": zoo.__version__, "python": platform.python_version()} | packages,
        }


@dataclass(frozen=True)
class Trained:
    """The best weights of a run, in evaluation mode, with all that prediction needs."""

    model: nn.Module
    pipeline: Pipeline
    info: DataInfo
    task: Task
    recipe: Section
    device: torch.device

    @torch.no_grad()
    def predict(self, batch: GraphBatch) -> Tensor:
        """Probabilities, or values in the labels' units. ``pipeline.per_graph`` must have been applied."""
        return self.task.predict(self.model(self.pipeline(batch.to(self.device))))


def load_trained(path: str | Path, device: str | None = None) -> list[Trained]:
    """Open a run folder or its ``best.safetensors``. A ``--seeds`` folder gives one model for each seed."""
    path = Path(path).expanduser()
    files = [path] if path.is_file() else [run / BEST for run in seed_folders(path) or [path] if (run / BEST).exists()]
    if not files:
        raise ZooError(
            f"{path}: " + (f"holds no {BEST}, so it is not a trained run" if path.exists() else "no such run")
        )
    return [_load_trained(file, device) for file in files]


def _load_trained(file: Path, device_name: str | None) -> Trained:
    weights, facts = load_checkpoint(file)
    recipe, info = parse_recipe(facts["recipe"], str(file)), DataInfo(**facts["data"])
    model, pipeline = build_model(recipe, info)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise ZooError(f"{file}: these weights do not fit the model of their recipe. {str(error)[:400]}") from error
    device = choose_device(device_name, model)
    return Trained(model.to(device).eval(), pipeline, info, build_task(info, device), recipe, device)


def build_dataset(recipe: Section) -> Dataset:
    return build_one(recipe, "data", Dataset, (Dataset,))  # type: ignore[type-abstract]


def build_model(recipe: Section, info: DataInfo) -> tuple[nn.Module, Pipeline]:
    recipe = with_data(recipe, asdict(info))
    transforms = build(recipe["transforms"], "transforms", (BaseTransform,))
    if not all(isinstance(transform, BaseTransform) for transform in transforms):
        raise recipe.error("", "transforms", "expected a list of mappings that each have a _block_")
    try:
        pipeline = Pipeline(transforms)
    except ValueError as error:
        raise recipe.error("", "transforms", str(error)) from error
    return build_one(recipe, "model", nn.Module, BLOCKS), pipeline


def build_task(info: DataInfo, device: torch.device) -> Task:
    return Task(info.loss, info.metric, info.target_mean, info.target_std, device, info.outputs)


def data_facts(splits: Splits) -> dict[str, Any]:
    """What a checkpoint records of its data."""
    return {"data": asdict(splits.info), "fingerprint": _fingerprint(splits)}


def count_parameters(model: nn.Module) -> int:
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise ZooError("the model has a lazy module. Give its input width instead; $data.node_features may help.")
    return sum(weight.numel() for weight in model.parameters())


def spectra_recorder(folder: Path, every: int, valid: Loader) -> Callback:
    """Record the spectra of the weights, and of the attention maps and layer outputs on the first validation graphs."""
    from zoo.diagnostics.recording import Record

    probe, _ = next(valid.load([np.arange(min(PROBE_GRAPHS, len(valid.split)))]))
    (folder / SPECTRA).mkdir(exist_ok=True)

    def record(epoch: int, model: nn.Module) -> None:
        if epoch % every == 0:
            save_checkpoint(folder / SPECTRA / f"epoch_{epoch}.safetensors", *Record.of(model, probe).pack())

    return record


def _named(splits: Splits) -> list[tuple[str, Split]]:
    return [("train", splits.train), ("valid", splits.valid), ("test", splits.test)]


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


def _memory_remedy(settings: TrainSettings, train: Split, model: nn.Module) -> str:
    remedies = []
    if len(train) > 1:
        pairs = float(train.graphs.node_counts.double().square().mean()) * settings.batch_size / settings.accumulate
        cap = max(1, int(min(pairs / distributed.world_size(), settings.max_pairs or pairs) / 2))
        remedies += [f"train.accumulate={2 * settings.accumulate} (each batch in smaller parts)"]
        remedies += [f"train.max_pairs={cap} (fewer large graphs at a time)"]
    if getattr(model, "recompute", None) is False:
        remedies += ["model.recompute=true (layers run again in the backward pass)"]
    return "Try " + ", or ".join([*remedies, "a smaller model through `vars`"]) + "."
