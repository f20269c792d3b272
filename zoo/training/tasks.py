"""What a model is trained to do: a loss, some metrics, and the way from its outputs to the user's units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.data.dataset import DataInfo
from zoo.errors import ZooError
from zoo.training.metrics import OF_VALUES, Metric, Named, of_classes


class Task(nn.Module, ABC):
    """A loss and metrics over rows of outputs, with labels as a :class:`~zoo.data.dataset.Split` has them.

    Args:
        loss: One of ``losses``, or a module that maps the outputs and the labels of the labelled rows to a mean.
            The weighted losses give a class that makes up a share ``p`` of the batch the weight ``1 - p``.
        metrics: Names from ``known_metrics``, or metrics. The first selects the epoch.

    Example:
        >>> task = task_of(DataInfo("", 0, 0, 1, "graph", "l1", "mae", target_mean=[10.0], target_std=[2.0]))
        >>> outputs, labels = torch.tensor([[1.0], [0.0]]), torch.tensor([[13.0], [torch.nan]])
        >>> task.loss(outputs, labels), task.scores(outputs, labels)
        (tensor(0.5000), {'mae': 1.0})
    """

    losses: ClassVar[dict[str, Any]]
    known_metrics: ClassVar[list[Named]]

    def __init__(self, info: DataInfo, loss: str | nn.Module, metrics: Sequence[str | Metric]) -> None:
        super().__init__()
        known = {metric.name: metric for metric in self.known_metrics}
        for key, choices, names in ("loss", self.losses, [loss]), ("metrics", known, metrics):
            for name in (name for name in names if isinstance(name, str) and name not in choices):
                kind = type(self).__name__.lower()
                raise ZooError(f"train.{key}: a {kind} task takes {', '.join(choices)} or a block, and not '{name}'")
        self.info, self.criterion = info, loss
        self.metrics = [known[metric] if isinstance(metric, str) else metric for metric in metrics]
        for metric in (metric for metric in self.metrics if not hasattr(metric, "higher_is_better")):
            raise ZooError(f"train.metrics: {type(metric).__name__} must set higher_is_better to True or False")
        self.register_buffer("mean", torch.tensor(info.target_mean or [0.0]), persistent=False)
        self.register_buffer("std", torch.tensor(info.target_std or [1.0]), persistent=False)

    @abstractmethod
    def predict(self, outputs: Tensor) -> Tensor:
        """Turn outputs into probabilities, or into values in the labels' units."""

    @abstractmethod
    def outputs_for(self, predictions: Tensor) -> Tensor:
        """Turn probabilities into logits. Values stay as they are."""

    @abstractmethod
    def targets(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """What the outputs should be, and which of that is known."""

    @abstractmethod
    def named_loss(self, outputs: Tensor, labels: Tensor, whole: Tensor) -> Tensor:
        """It does not wait for the device."""

    @abstractmethod
    def columns(self, outputs: Tensor, labels: Tensor, takes: str) -> Iterator[tuple[Tensor, Tensor]]:
        """What a metric is called with: the known labels of each target or class, and what the model says."""

    def loss(self, outputs: Tensor, labels: Tensor, whole: Tensor | None = None) -> Tensor:
        """The mean over what is labelled. Those of the parts of a batch, whose labels are ``whole``, add up."""
        if outputs.shape != (expected := (len(labels), self.info.outputs)):
            raise ZooError(
                f"the model gave outputs of shape {tuple(outputs.shape)}, and this data needs {expected}. "
                "Its head should take `outputs: $data.outputs` and `level: $data.level`."
            )
        outputs, whole = (
            outputs.to(torch.promote_types(outputs.dtype, torch.float32)),
            labels if whole is None else whole,
        )
        if isinstance(self.criterion, str):
            return self.named_loss(outputs, labels, whole)
        targets, known = self.targets(outputs, labels)
        rows = known.reshape(len(known), -1).any(1)
        chosen = rows if known[rows].all() else known  # a table keeps its shape unless it has gaps
        mean = self.criterion(outputs[chosen], targets[chosen]).mean() if rows.any() else outputs.sum() * 0
        return mean * known.sum() / _nonzero(self.targets(outputs.new_zeros(()), whole)[1].sum())

    def scores(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        """Each metric of a whole split: its mean over the targets for which it is defined, or else NaN."""
        found = {}
        for metric in self.metrics:
            columns = self.columns(outputs.double(), labels, metric.takes) if outputs.sum().isfinite() else ()
            each = [float(metric(truth.cpu().numpy(), said.cpu().numpy())) for truth, said in columns if len(truth)]
            defined = [score for score in each if not math.isnan(score)]
            found[metric.name] = sum(defined) / len(defined) if defined else math.nan
        return found

    def undefined(self, labels: Tensor) -> str:
        """What is wrong with a split on which the first metric has no value, whatever the model says."""
        first, outputs = self.metrics[0], torch.zeros(len(labels), self.info.outputs)
        columns = [truth for truth, _ in self.columns(outputs, labels, "predictions") if len(truth)]
        if getattr(first, "varied", False) and columns and not any((truth != truth[0]).any() for truth in columns):
            return f"{max(map(len, columns))} labels that are all the same"
        return "" if columns else "no exact label"


class Multiclass(Task):
    losses: ClassVar[dict[str, bool]] = {"cross_entropy": False, "weighted_cross_entropy": True}
    known_metrics = of_classes("macro")

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(1)

    def outputs_for(self, predictions: Tensor) -> Tensor:
        return predictions.clamp(min=1e-30).log()

    def targets(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return labels, labels >= 0

    def named_loss(self, outputs: Tensor, labels: Tensor, whole: Tensor) -> Tensor:
        weight, total = None, (whole >= 0).sum()
        if self.losses[str(self.criterion)]:
            counts = (whole[:, None] == torch.arange(outputs.shape[1], device=whole.device)).sum(0)
            weight = (1 - counts / _nonzero(total)).to(outputs.dtype)
            total = (weight * counts).sum()
        # Transposed, torch vectorises over the many rows and not the few classes: 9x faster on a large graph.
        return F.cross_entropy(outputs.T[None], labels[None], weight, ignore_index=-1, reduction="sum") / _nonzero(
            total
        )

    def columns(self, outputs: Tensor, labels: Tensor, takes: str) -> Iterator[tuple[Tensor, Tensor]]:
        rows = (labels >= 0).nonzero()[:, 0]
        outputs, labels = outputs.index_select(0, rows), labels[rows]
        if takes == "predictions":
            yield labels, outputs.argmax(1)
            return
        said = outputs.log_softmax(1) if takes == "logits" else outputs.softmax(1)
        for index in range(said.shape[1] == 2, said.shape[1]):
            yield (labels == index).long(), said[:, index]


class Regression(Task):
    """The model learns ``(label - mean) / std``. A bound costs nothing while it holds, and is not scored."""

    losses: ClassVar[dict[str, Callable[..., Tensor]]] = {"mse": F.mse_loss, "l1": F.l1_loss, "huber": F.huber_loss}
    known_metrics = OF_VALUES

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs * self.std + self.mean

    def outputs_for(self, predictions: Tensor) -> Tensor:
        return predictions

    def targets(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if labels.dim() == 3:
            targets = outputs.detach().clamp(*((end - self.mean) / self.std for end in labels.unbind(2)))
        else:
            targets = (labels - self.mean) / self.std
        return targets.nan_to_num().to(outputs.dtype), ~targets.isnan()

    def named_loss(self, outputs: Tensor, labels: Tensor, whole: Tensor) -> Tensor:
        targets, known = self.targets(outputs, labels)
        losses = self.losses[str(self.criterion)](outputs, targets, reduction="none")
        return (losses * known).sum() / _nonzero((~whole.isnan()).sum() / (whole.dim() - 1))

    def columns(self, outputs: Tensor, labels: Tensor, takes: str) -> Iterator[tuple[Tensor, Tensor]]:
        least, most = labels.unbind(2) if labels.dim() == 3 else (labels, labels)
        for truth, said, exact in zip(least.T, self.predict(outputs).T, (least == most).T, strict=True):
            yield truth[exact].double(), said[exact]


class Binary(Task):
    losses: ClassVar[dict[str, bool]] = {"binary": False, "weighted_binary": True}
    known_metrics = of_classes("binary")

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def outputs_for(self, predictions: Tensor) -> Tensor:
        return predictions.logit(1e-7)

    def targets(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return labels.nan_to_num().to(outputs.dtype), ~labels.isnan()

    def named_loss(self, outputs: Tensor, labels: Tensor, whole: Tensor) -> Tensor:
        (targets, weight), counts = self.targets(outputs, labels), (~whole.isnan()).sum(0)
        if self.losses[str(self.criterion)]:
            positive = whole.nansum(0) / _nonzero(counts)
            weight = weight * torch.where(targets > 0.5, 1 - positive, positive)
        losses = F.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
        return (losses * weight).sum() / _nonzero(counts.sum())

    def columns(self, outputs: Tensor, labels: Tensor, takes: str) -> Iterator[tuple[Tensor, Tensor]]:
        said = {"predictions": (outputs > 0).long(), "probabilities": outputs.sigmoid(), "logits": outputs}[takes]
        for truth, own, known in zip(labels.T, said.T, ~labels.isnan().T, strict=True):
            yield truth[known].long(), own[known]


def task_of(info: DataInfo, loss: str | nn.Module | None = None, metrics: Sequence[str | Metric] = ()) -> Task:
    """The dataset's own loss tells the kind of task. It and the dataset's metric are the defaults."""
    kind = next(kind for kind in (Multiclass, Binary, Regression) if info.loss in kind.losses)
    return kind(info, info.loss if loss is None else loss, metrics or [info.metric])


def _nonzero(total: Tensor) -> Tensor:
    return total + (total == 0)
