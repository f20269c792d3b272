"""Training and evaluation through CUDA graphs, for the models that are known to allow it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.models.graph_transformer import GraphTransformer
from zoo.nn import heads, rrwp_encoders
from zoo.nn.batch_norm import BatchNorm
from zoo.nn.degree_scaler import DegreeScaler
from zoo.nn.feature_encoder import FeatureEncoder
from zoo.nn.fourier_encoder import FourierEncoder
from zoo.nn.grit_attention import GRITAttention
from zoo.nn.grit_layer import GRITLayer
from zoo.nn.linear import Linear
from zoo.nn.sga_enhancer import SGAEnhancer
from zoo.nn.sga_layer import SGALayer
from zoo.training import distributed
from zoo.training.cuda_graphs import Replayed
from zoo.training.run_folder import RunFolder
from zoo.training.settings import TrainSettings
from zoo.training.step import autocast
from zoo.training.task import Task
from zoo.training.trainer import Callback, Trainer
from zoo.transforms.pipeline import Pipeline
from zoo.transforms.rrwp import RRWPTransform
from zoo.transforms.spectral_metrics import SpectralMetricTransform

HANDLE_PADDING = {
    *(RRWPTransform, SpectralMetricTransform, GraphTransformer, heads.MLPHead, heads.HalvingHead, heads.UnitLength),
    *(FeatureEncoder, FourierEncoder, rrwp_encoders.RRWPNodeEncoder, rrwp_encoders.RRWPPairEncoder),
    *(GRITLayer, SGALayer, GRITAttention, SGAEnhancer, DegreeScaler, BatchNorm, Linear),
    *(nn.Linear, nn.ReLU, nn.Dropout, nn.Sequential, nn.ModuleList),
}
"""Blocks that keep padding out of their results and never wait for the device. A subclass may do otherwise."""


def can_capture(model: nn.Module, pipeline: Pipeline, settings: TrainSettings, device: torch.device) -> bool:
    blocks = [*model.modules(), *pipeline.per_batch]
    whole_batches = settings.accumulate == distributed.world_size() == 1 and settings.max_pairs is None
    return (
        device.type == "cuda"
        and settings.capture
        and whole_batches
        and bool(pipeline.per_batch)
        and all(type(block) in HANDLE_PADDING for block in blocks)
        and all(getattr(block, "fused", True) and not getattr(block, "recompute", False) for block in blocks)
    )


class CapturedTrainer(Trainer):
    """A Trainer for a :class:`~zoo.data.padded_loader.PaddedLoader`. Each replay includes the batch's ``pipeline``."""

    def __init__(
        self,
        model: nn.Module,
        task: Task,
        settings: TrainSettings,
        folder: RunFolder | None = None,
        callbacks: Sequence[Callback] = (),
        *,
        pipeline: Pipeline,
    ) -> None:
        super().__init__(model, task, settings, folder, callbacks)
        step = self.step  # with no reference to self, the graphs are freed as soon as the Trainer is

        def predict(batch: GraphBatch, labels: Tensor) -> tuple[Tensor, Tensor]:
            pairs = pipeline(batch)
            with autocast(step.device, settings.precision):
                return model(pairs), labels

        self.updates = Replayed(lambda g, labels: (step(pipeline(g), labels),), step.device, model.zero_grad)
        self.predictions = Replayed(predict, step.device)

    def _load(self, batches: Any, graphs: list[np.ndarray]) -> Iterator[tuple[GraphBatch, Tensor]]:
        return batches.load_padded(graphs)

    def _update(self, batch: GraphBatch, labels: Tensor) -> None:
        self.updates(batch, labels)

    def _outputs(self, batch: GraphBatch, labels: Tensor) -> tuple[Tensor, ...]:
        return self.predictions(batch, labels)
