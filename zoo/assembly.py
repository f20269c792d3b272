"""From the sections of a recipe to a dataset, a model, and what trains it."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import torch
from dgl.data import DGLDataset
from dgl.transforms import BaseTransform
from torch import nn

import zoo
from zoo.config.building import build, build_one, construct, find_block, parameters_of
from zoo.config.recipe import with_data
from zoo.config.tree import BLOCK, Section, join
from zoo.data.dataset import DataInfo, Dataset
from zoo.data.user.in_memory import InMemory
from zoo.errors import ZooError
from zoo.training.callbacks import Callback
from zoo.training.metrics import Metric
from zoo.training.optimizers import MakeOptimizer
from zoo.training.tasks import Task, task_of
from zoo.transforms.pipeline import Pipeline


class Training(NamedTuple):
    """The blocks of a recipe's ``train`` section."""

    task: Task
    optimizer: MakeOptimizer | None
    augment: list[BaseTransform]
    callbacks: list[Callback]


def build_dataset(recipe: Section, graphs: Any = None) -> Dataset:
    """A ``DGLDataset`` takes the keys that its constructor names. The others say how to read and split it."""
    section = recipe["data"]
    if issubclass(block := find_block(section, "data", (Dataset, DGLDataset)), DGLDataset):
        ours = [key for key in section if key in parameters_of(InMemory)[0] and key not in parameters_of(block)[0]]
        graphs = construct(block, section.only([key for key in section if key not in ours]), "data", (Dataset,))
        dataset: Dataset = construct(InMemory, section.only(ours), "data")
    else:
        dataset = build_one(recipe, "data", Dataset, (Dataset,))  # type: ignore[type-abstract]
    if isinstance(dataset, InMemory):
        dataset.hold(graphs)
    return dataset


def build_model(recipe: Section, info: DataInfo) -> tuple[nn.Module, Pipeline]:
    recipe = with_data(recipe, asdict(info))
    transforms = build(recipe["transforms"], "transforms", (BaseTransform,))
    if not all(isinstance(transform, BaseTransform) for transform in transforms):
        raise recipe.error("", "transforms", "expected a list of mappings that each have a _block_")
    try:
        pipeline = Pipeline(transforms)
    except ValueError as error:
        raise recipe.error("", "transforms", str(error)) from error
    return build_one(recipe, "model", nn.Module, (nn.Module, BaseTransform)), pipeline


def build_training(recipe: Section, info: DataInfo) -> Training:
    train = with_data(recipe, asdict(info))["train"]
    (loss,), metrics = _blocks(train, "loss", nn.Module) or [None], _blocks(train, "metrics", Metric)
    if isinstance(loss, nn.Module) and any(weight.requires_grad for weight in loss.parameters()):
        raise train.error("train", "loss", "a loss cannot have weights to train. Put them in the model")
    optimizer = partial(_torch_optimizer, train) if isinstance(train.get("optimizer"), Section) else None
    if optimizer:
        optimizer([nn.Parameter(torch.zeros(2, 2))])
    lists = _blocks(train, "augment", BaseTransform), _blocks(train, "callbacks", Callback)
    return Training(task_of(info, loss, metrics), optimizer, *lists)


def count_parameters(model: nn.Module) -> int:
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise ZooError("the model has a lazy module. Give its input width instead; $data.node_features may help.")
    return sum(weight.numel() for weight in model.parameters())


def _blocks(train: Section, key: str, kind: type) -> list[Any]:
    """A name stands for a block without arguments, unless it may be that of a loss or a metric."""
    entries: Sequence[Any] = train.get(key) or []
    built, shipped = [], {name.lower(): name for name in zoo.__all__}
    for at, entry in enumerate(entries if isinstance(entries, list) else [entries]):
        if isinstance(entry, str) and ("." in entry or key not in ("loss", "metrics")):
            name, entry = entry, Section(train.places[key])
            entry.put(BLOCK, shipped.get(name.lower(), name), entry.place)
        if isinstance(entry, Section) and BLOCK not in entry:
            raise train.error("train", key, f"expected a name, or a mapping with a {BLOCK}")
        built.append(build(entry, join(f"train.{key}", at) if isinstance(entries, list) else f"train.{key}", (kind,)))
    return built


def _torch_optimizer(train: Section, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
    section, path = train["optimizer"].only(train["optimizer"]), "train.optimizer"
    if BLOCK not in section or "lr" in section:
        raise train.error("train", "optimizer", f"expected a {BLOCK} and no lr, which train.lr and its schedule give")
    block = find_block(section, path, (torch.optim.Optimizer,))
    section.put("lr", float(train.get("lr", 1e-3)), section.place)
    if train.get("weight_decay") and "weight_decay" not in section:
        section.put("weight_decay", train["weight_decay"], train.places["weight_decay"])
    section.put(next(iter(parameters_of(block)[0])), weights, section.place)
    return construct(block, section, path, (torch.optim.Optimizer,))
