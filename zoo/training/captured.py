"""Training and evaluation through CUDA graphs, for the models whose blocks all allow it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.ops import batch_norm
from zoo.ops._triton.trial import passes
from zoo.ops.capture import capture_obstacle
from zoo.training import distributed
from zoo.training.cuda_graphs import Replayed
from zoo.training.padded_loader import PaddedLoader
from zoo.training.settings import TrainSettings
from zoo.training.step import autocast
from zoo.training.trainer import Trainer
from zoo.transforms.pipeline import Pipeline


def capture_obstacles(
    model: nn.Module, pipeline: Pipeline, settings: TrainSettings, is_cut: bool = False, padded: bool = True
) -> Iterator[tuple[str, str]]:
    """Yield the name of each setting or block that keeps a run on a GPU from being captured, and why."""
    if not settings.capture:
        yield "train.capture", "is false"
    elif settings.accumulate > 1 or settings.max_pairs or is_cut or distributed.world_size() > 1:
        yield "each batch", "is cut into parts"
    elif settings.augment:
        yield "train.augment", "changes the sizes"
    elif own := [key for key in ("loss", "optimizer") if isinstance(getattr(settings, key), dict)]:
        yield f"train.{own[0]}", "is a block"
    else:
        transforms = ((type(transform).__name__, transform) for transform in pipeline.per_batch if padded)
        for name, block in (*transforms, *model.named_modules(prefix="model")):
            if reason := capture_obstacle(block, padded):
                yield name, reason


def padding_pays(device: torch.device) -> bool:
    """Without the kernels, padding costs more than capture saves."""
    return passes(batch_norm.trial, device)


class CapturedTrainer(Trainer):
    """A Trainer for a :class:`PaddedLoader`, whose ``pipeline`` each replay includes, or for a single graph."""

    def __init__(self, *parts: Any, pipeline: Pipeline) -> None:
        super().__init__(*parts)
        model, settings = self.model, self.settings
        step = self.step  # with no reference to self, the graphs are freed as soon as the Trainer is

        def transformed(batch: GraphBatch) -> GraphBatch:
            return pipeline(batch) if batch.padding else batch

        def predict(batch: GraphBatch, labels: Tensor) -> tuple[Tensor, Tensor]:
            pairs = transformed(batch)
            with autocast(step.device, settings.precision):
                return model(pairs), labels

        self.updates = Replayed(lambda g, labels: (step(transformed(g), labels),), step.device, model.zero_grad)
        self.predictions = Replayed(predict, step.device)

    def _load(self, batches: Any, graphs: list[np.ndarray]) -> Iterator[tuple[GraphBatch, Tensor]]:
        return batches.load_padded(graphs) if isinstance(batches, PaddedLoader) else batches.load(graphs)

    def _update(self, batch: GraphBatch, labels: Tensor) -> None:
        self.updates(batch, labels)

    def _outputs(self, batch: GraphBatch, labels: Tensor) -> tuple[Tensor, ...]:
        return self.predictions(batch, labels)
