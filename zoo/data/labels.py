"""From a user's label columns to a task: regression, binary, multi-class, or several targets at once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from zoo.data.dataset import DataInfo
from zoo.data.numbers import MISSING, Decimal, read_numbers
from zoo.data.table import Columns
from zoo.errors import ZooError

Task: TypeAlias = Literal["auto", "regression", "classification"]

MAX_NUMBERED_CLASSES = 10
"""With ``task="auto"``, whole numbers that count up from 0 or 1 are classes if there are at most this many."""

_MEASUREMENT = re.compile(r"[<>=~≤≥≈$€£(\s]*[+\N{MINUS SIGN}-]?[.,]?\d")
_NEGATIVE = re.compile(r"no?|f|false|neg(ative)?|absent|fail(ed)?|low|decoy|.*-")


@dataclass(frozen=True)
class Labels:
    """``values`` has a column for each target, holding numbers or class indices, and NaN where there is no label."""

    targets: list[str]
    values: np.ndarray
    classes: list[str] | None
    faults: dict[int, str]
    """Cells that are neither empty nor readable, by row."""
    note: str

    @property
    def is_multi_class(self) -> bool:
        return self.classes is not None and len(self.classes) > 2

    def info(self, **fields: Any) -> DataInfo:
        """Describe the task. ``fields`` are the rest of a :class:`DataInfo`."""
        info = DataInfo(outputs=len(self.targets), loss="mse", metric="rmse", targets=self.targets, **fields)
        if self.classes is None:
            return info
        if self.is_multi_class:
            return replace(
                info, outputs=len(self.classes), loss="cross_entropy", metric="accuracy", classes=self.classes
            )
        return replace(info, loss="binary", metric="roc_auc", classes=self.classes)

    def scaled(self, info: DataInfo, train: np.ndarray) -> DataInfo:
        """Add the scaling of regression targets, from the training rows alone."""
        for target, column in zip(self.targets, self.values[train].T, strict=True):
            if np.isnan(column).all():
                raise ZooError(f"No row of the training split has a label for '{target}'.")
        if self.classes:
            return info
        mean, std = np.nanmean(self.values[train], 0), np.nanstd(self.values[train], 0)
        return replace(info, target_mean=mean.tolist(), target_std=np.where(std > 0, std, 1).tolist())

    def tensor(self, rows: np.ndarray) -> Tensor:
        """These rows, in the form that a :class:`Split` takes."""
        values = torch.from_numpy(self.values[rows])
        return values[:, 0].nan_to_num(-1).long() if self.is_multi_class else values.float()


def read_labels(columns: Columns, targets: Sequence[str], task: Task = "auto", decimal: Decimal = None) -> Labels:
    path, targets = columns.table.path, list(targets)
    numbers = np.stack([read_numbers(columns, target, decimal) for target in targets], axis=1)
    cells = np.array([columns.cells[target] for target in targets], dtype=object).T
    present = np.vectorize(lambda cell: cell.casefold() not in MISSING, otypes=[bool])(cells)
    for target, column in zip(targets, present.T, strict=True):
        if not column.any():
            raise ZooError(f"{path}: the column '{target}' has no labels")

    # A few cells such as ">10" do not make a column of measurements into class names.
    unreadable = present & np.isnan(numbers)
    named = 2 * unreadable.sum(0) > present.sum(0)
    for at in np.flatnonzero(named):
        names, row = set(cells[present[:, at], at]), unreadable[:, at].argmax()
        measured = task == "auto" and 2 * sum(bool(_MEASUREMENT.match(name)) for name in names) > len(names)
        if measured or task == "regression":
            raise ZooError(
                f"{columns.place(row)}: '{cells[row, at]}' in '{targets[at]}' is not a number, nor are most others. "
                "Write measurements without units or signs such as >. For classes, set data.task=classification."
            )
    if named.all():
        return _named_classes(columns, targets, cells, present)
    faults = {int(row): f"'{cells[row, at]}' in '{targets[at]}' is not a number" for row, at in np.argwhere(unreadable)}

    levels = np.unique(numbers[~np.isnan(numbers)])
    binary = np.array([np.isin(column[~np.isnan(column)], (0, 1)).all() for column in numbers.T])
    if named.any() or (task == "auto" and binary.any() and not binary.all()):
        odd = named if named.any() else binary
        raise ZooError(
            f"{path}: '{targets[odd.argmax()]}' holds classes and '{targets[odd.argmin()]}' holds other numbers. "
            "Train on each kind in a run of its own" + ("." if named.any() else ", or set data.task=regression.")
        )
    counted = levels[0] in (0, 1) and np.array_equal(levels, levels[0] + np.arange(len(levels)))
    two_codes = len(levels) == 2 < present.sum() and not (levels % 1).any()
    few = len(levels) <= (min(MAX_NUMBERED_CLASSES, max(2, present.sum() // 2)) if len(targets) == 1 else 2)
    if task == "regression" or (task == "auto" and not (counted and few) and not two_codes):
        return Labels(targets, numbers, None, faults, f"The task is regression on {', '.join(targets)}.")
    classes = [f"{level:.15g}" for level in levels]
    indices = np.where(np.isnan(numbers), np.nan, np.searchsorted(levels, numbers))
    labels = _classes(columns, targets, indices, classes, faults)
    if binary.all():
        return labels
    return replace(labels, note=f"{labels.note} To fit them as numbers, set data.task=regression.")


def _named_classes(columns: Columns, targets: list[str], cells: np.ndarray, present: np.ndarray) -> Labels:
    """Names that differ only in letter case are one class, spelt the commonest way."""
    names = set(cells[present])
    if any("+" in name for name in names):  # beside "+" and "++", a dash is a result
        present = present | (cells == "-")
    if not any(_MEASUREMENT.match(name) for name in names - {"-1"}):  # among names, -1 marks a missing label
        present = present & (cells != "-1")
    if all(re.fullmatch("[A-Z]{2}", name) for name in names):
        for row, at in np.argwhere(np.isin(cells, ["NA", "ND"])):
            raise ZooError(
                f"{columns.place(row)}: '{cells[row, at]}' in '{targets[at]}' may be a class or a missing label. "
                "Rename the class, or leave the cells empty."
            )
    spellings = {name.casefold(): name for name, _ in reversed(Counter(cells[present]).most_common())}
    keys = sorted(spellings)
    # Of two, class 1 is the one whose probability is reported: "active" rather than "inactive", "yes" rather than "no".
    if len(keys) == 2 and (keys[1].endswith(keys[0]) or _NEGATIVE.fullmatch(keys[1])):
        keys.reverse()
    index = {key: position for position, key in enumerate(keys)}
    values = np.vectorize(lambda cell: index.get(cell.casefold(), np.nan), otypes=[float])(cells)
    return _classes(columns, targets, values, [spellings[key] for key in keys], {})


def _classes(
    columns: Columns, targets: list[str], values: np.ndarray, classes: list[str], faults: dict[int, str]
) -> Labels:
    where = f"{columns.table.path}: {', '.join(map(repr, targets))}"
    shown = ", ".join(classes[:12]) + (", ..." if len(classes) > 12 else "")
    if len(classes) < 2:
        raise ZooError(f"{where} has the one value {shown}, so there is nothing to learn")
    if len(classes) > max(3, np.isfinite(values).sum() // 2):
        raise ZooError(
            f"{where} has {len(classes)} different values ({shown}): too many for classes. "
            "If they are measurements, write them as plain numbers, without units."
        )
    if len(classes) > 2 and len(targets) > 1:
        raise ZooError(f"{where} have the classes {shown}. Several targets at once must share the same two classes.")
    return Labels(targets, values, classes, faults, f"The task is classification of {', '.join(targets)} into {shown}.")
