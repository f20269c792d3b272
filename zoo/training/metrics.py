"""The scores of a split."""

import math
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

import numpy as np


class Metric(ABC):
    """The base of a score for ``train.metrics``. With several targets, a run reports the mean of those that have one.

    A subclass must set ``higher_is_better``. Its name in the results is that of its class, in lower case.

    Attributes:
        takes: With ``"predictions"`` it gets values in the labels' units, or class numbers. With ``"probabilities"``
            or ``"logits"`` it is called for each class against the rest, and the labels are 0 or 1.

    Example:
        >>> class WorstError(Metric):
        ...     higher_is_better = False
        ...     def __call__(self, labels, predictions):
        ...         return abs(labels - predictions).max()
        >>> WorstError().name, float(WorstError()(np.array([1.0, 2]), np.array([1.5, 2])))
        ('worst_error', 0.5)
    """

    higher_is_better: bool
    takes: Literal["predictions", "probabilities", "logits"] = "predictions"

    @property
    def name(self) -> str:
        return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower()

    @abstractmethod
    def __call__(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        """Score the labelled rows of one target. NaN means that the score is not defined."""


@dataclass
class Named(Metric):
    """A metric that recipes know by name. ``varied`` says that it needs two different labels."""

    name: str = ""
    function: Callable[..., Any] = np.mean
    higher_is_better: bool = True
    takes: Literal["predictions", "probabilities", "logits"] = "predictions"
    varied: bool = False

    def __call__(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        if self.varied and (labels == labels[0]).all():
            return math.nan
        with warnings.catch_warnings():  # such as for a class that is never predicted
            warnings.simplefilter("ignore")
            return float(np.nan_to_num(self.function(labels, predictions)))


def _sklearn(function: str, **options: Any) -> Callable[..., float]:
    return lambda *columns: getattr(import_module("sklearn.metrics"), function)(*columns, **options)


def _correlation(function: str) -> Callable[..., float]:
    return lambda *columns: getattr(import_module("scipy.stats"), function)(*columns)[0]


def of_classes(average: str) -> list[Named]:
    """``average`` is scikit-learn's: ``binary`` for the second of two classes, or ``macro``."""
    return [
        Named("accuracy", lambda labels, predictions: np.mean(labels == predictions)),
        Named("balanced_accuracy", _sklearn("balanced_accuracy_score")),
        Named("roc_auc", _sklearn("roc_auc_score"), takes="logits", varied=True),
        Named("average_precision", _sklearn("average_precision_score"), takes="logits", varied=True),
        *(
            Named(name, _sklearn(f"{name}_score", average=average), varied=True)
            for name in ("f1", "precision", "recall")
        ),
        Named("mcc", _sklearn("matthews_corrcoef"), varied=True),
    ]


OF_VALUES = [
    Named("mae", lambda labels, predictions: abs(labels - predictions).mean(), higher_is_better=False),
    Named("mse", lambda labels, predictions: np.square(labels - predictions).mean(), higher_is_better=False),
    Named("rmse", lambda labels, predictions: np.square(labels - predictions).mean() ** 0.5, higher_is_better=False),
    Named("r2", _sklearn("r2_score"), varied=True),
    Named("pearson", _correlation("pearsonr"), varied=True),
    Named("spearman", _correlation("spearmanr"), varied=True),
]
