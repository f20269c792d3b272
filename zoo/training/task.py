"""What a model is trained to do: a loss, a metric, and the way from its outputs to the user's units."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.errors import ZooError

_ELEMENT_LOSSES = {
    "binary": F.binary_cross_entropy_with_logits,
    "weighted_binary": F.binary_cross_entropy_with_logits,
    "l1": F.l1_loss,
    "mse": F.mse_loss,
}


class Task:
    """A loss and a metric over rows of outputs, some of which have no label.

    Cross-entropy takes classes of shape ``(rows,)`` with -1 for no label; the other losses take ``(rows, outputs)``
    with NaN, or ``(rows, outputs, 2)`` for the least and the most that each label may be. A bound costs nothing
    while it holds, and is not scored. The weighted losses give a class that makes up a share ``p`` of the batch the
    weight ``1 - p``. With ``mean`` and ``std``, the model learns ``(label - mean) / std``.

    Example:
        >>> task = Task("l1", "mae", mean=[10.0], std=[2.0])
        >>> outputs, labels = torch.tensor([[1.0], [0.0]]), torch.tensor([[13.0], [torch.nan]])
        >>> task.loss(outputs, labels), task.score(outputs, labels)
        (tensor(0.5000), 1.0)
    """

    def __init__(
        self,
        loss: str,
        metric: str,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        device: torch.device | str = "cpu",
        outputs: int | None = None,
    ) -> None:
        self.loss_name, self.metric, self.outputs = loss, metric, outputs
        self.takes_classes = loss.endswith("cross_entropy")
        self.higher_is_better = metric not in ("mae", "rmse")
        self.mean, self.std = torch.tensor(mean or [0.0], device=device), torch.tensor(std or [1.0], device=device)

    def loss(self, outputs: Tensor, labels: Tensor, whole: Tensor | None = None) -> Tensor:
        """The mean loss over what is labelled, without waiting for the device.

        If the rows are part of a batch whose labels are ``whole``, the losses of all parts add up to that batch's.
        """
        whole = labels if whole is None else whole
        self._check_shapes(outputs, labels)
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        if self.takes_classes:
            weight, total = None, (whole >= 0).sum()
            if self.loss_name == "weighted_cross_entropy":
                counts = (whole[:, None] == torch.arange(outputs.shape[1], device=whole.device)).sum(0)
                weight = _rarity(counts, total).to(outputs.dtype)
                total = (weight * counts).sum()
            # Transposed, torch vectorises over the many rows and not the few classes: 9x faster on a large graph.
            summed = F.cross_entropy(outputs.T[None], labels[None], weight, ignore_index=-1, reduction="sum")
            return summed / _nonzero(total)
        if labels.dim() == 3:
            labels, whole = (outputs.detach() * self.std + self.mean).clamp(*labels.unbind(2)), whole[..., 0]
        weight, counts = ~labels.isnan(), (~whole.isnan()).sum(0)
        targets = ((labels.nan_to_num() - self.mean) / self.std).to(outputs.dtype)
        if self.loss_name == "weighted_binary":
            positives = whole.nansum(0)
            weight = weight * torch.where(
                targets > 0.5, _rarity(positives, counts), _rarity(counts - positives, counts)
            )
        losses = _ELEMENT_LOSSES[self.loss_name](outputs, targets, reduction="none")  # type: ignore[operator]
        return (losses * weight).sum() / _nonzero(counts.sum())

    def predict(self, outputs: Tensor) -> Tensor:
        """Turn outputs into probabilities, or into values in the labels' units."""
        outputs = outputs.float()
        if self.takes_classes:
            return outputs.softmax(1)
        return outputs.sigmoid() if self.loss_name.endswith("binary") else outputs * self.std + self.mean

    def score(self, outputs: Tensor, labels: Tensor) -> float:
        """The metric of a whole split: the mean over the targets for which it is defined, and NaN if there is none."""
        if not outputs.sum().isfinite():
            return math.nan
        if labels.dim() == 3:
            labels = labels[..., 0].where(labels[..., 0] == labels[..., 1], torch.nan)
        if self.takes_classes and self.metric.endswith("accuracy"):
            rows = (labels >= 0).nonzero()[:, 0]
            return _METRICS[self.metric](outputs.index_select(0, rows).argmax(1).cpu(), labels[rows].cpu())
        if self.takes_classes:  # each class against the rest
            ranked = enumerate(outputs.float().log_softmax(1).T)
            columns = [(column, labels == index, labels >= 0) for index, column in ranked]
            columns = columns[1:] if len(columns) == 2 else columns
        else:
            guesses = outputs if self.higher_is_better else self.predict(outputs)  # logits rank without saturating
            guesses = guesses > 0 if self.metric.endswith("accuracy") else guesses.float()
            columns = list(zip(guesses.T, labels.T, ~labels.isnan().T, strict=True))
        scores = [_METRICS[self.metric](guess[known].cpu(), truth[known].cpu()) for guess, truth, known in columns]
        defined = [score for score in scores if not math.isnan(score)]
        return sum(defined) / len(defined) if defined else math.nan

    def _check_shapes(self, outputs: Tensor, labels: Tensor) -> None:
        expected = (len(labels), self.outputs or (outputs if self.takes_classes else labels).shape[1])
        if outputs.shape != expected:
            raise ZooError(
                f"the model gave outputs of shape {tuple(outputs.shape)}, and this data needs {expected}. "
                "Its head should take `outputs: $data.outputs` and `level: $data.level`."
            )


def _rarity(counts: Tensor, total: Tensor) -> Tensor:
    return 1 - counts / _nonzero(total)


def _nonzero(total: Tensor) -> Tensor:
    return total + (total == 0)


def _accuracy(guess: Tensor, truth: Tensor) -> float:
    return (guess == truth).double().mean().item()


def _balanced_accuracy(guess: Tensor, truth: Tensor) -> float:
    from sklearn.metrics import recall_score

    return (
        float(recall_score(truth.long(), guess.long(), labels=truth.long().unique(), average="macro"))
        if len(truth)
        else math.nan
    )


def _average_precision(guess: Tensor, truth: Tensor) -> float:
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(truth, guess)) if len(truth.unique()) == 2 else math.nan


def _roc_auc(guess: Tensor, truth: Tensor) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(truth, guess)) if len(truth.unique()) == 2 else math.nan


_METRICS = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "average_precision": _average_precision,
    "roc_auc": _roc_auc,
    "mae": lambda guess, truth: (guess.double() - truth).abs().mean().item(),
    "rmse": lambda guess, truth: (guess.double() - truth).square().mean().sqrt().item(),
}
