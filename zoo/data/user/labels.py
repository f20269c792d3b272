"""From a user's label columns to a task: regression, binary, multi-class, or several targets at once."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from zoo.data.dataset import DataInfo
from zoo.data.io.tables import listing
from zoo.data.user.label_cells import Target
from zoo.errors import ZooError

Task: TypeAlias = Literal["auto", "regression", "classification"]

MAX_NUMBERED_CLASSES = 10
"""With ``task="auto"``, whole numbers that count up from 0 or 1 are classes if there are at most this many."""
ASK = "Set data.task=classification for classes, or data.task=regression for measurements."

_MEASUREMENT = re.compile(r"[<>=~≤≥≈$€£(\s]*[+\N{MINUS SIGN}-]?[.,]?\d")
_DIGITS = re.compile(r"[\d.,]+")
_NEGATIVE = re.compile(r"no?|f|false|neg(ative)?|absent|fail(ed)?|low|decoy|.*-")


@dataclass(frozen=True)
class Labels:
    """``values`` has a column for each target, holding numbers or class indices, and NaN where there is no label."""

    targets: list[str]
    values: np.ndarray
    sides: np.ndarray
    classes: list[str] | None
    faults: dict[int, str]
    """Cells that are neither empty nor readable, by row."""

    def info(self, **fields: Any) -> DataInfo:
        """Describe the task. ``fields`` are the rest of a :class:`DataInfo`."""
        info = DataInfo(outputs=len(self.targets), loss="mse", metric="rmse", targets=self.targets, **fields)
        if len(classes := self.classes or []) > 2:
            return replace(info, outputs=len(classes), loss="cross_entropy", metric="accuracy", classes=classes)
        return replace(info, loss="binary", metric="roc_auc", classes=classes) if classes else info

    def scaled(self, info: DataInfo, train: np.ndarray) -> DataInfo:
        """Add the scaling of regression targets, from the training rows alone."""
        for at in np.flatnonzero(np.isnan(self.values[train]).all(0)):
            raise ZooError(f"No row of the training split has a label for '{self.targets[at]}'.")
        if self.classes:
            return info
        mean, std = np.nanmean(self.values[train], 0), np.nanstd(self.values[train], 0)
        return replace(info, target_mean=mean.tolist(), target_std=np.where(std > 0, std, 1).tolist())

    def tensor(self) -> Tensor:
        """The form that a :class:`Split` takes."""
        values = torch.from_numpy(self.values)
        if self.sides.any():
            ends = [np.where(self.sides == side, side * np.inf, self.values) for side in (-1, 1)]
            values = torch.from_numpy(np.stack(ends, axis=2))
        return values[:, 0].nan_to_num(-1).long() if len(self.classes or ()) > 2 else values.float()


def read_labels(targets: Sequence[Target], source: str, task: Task, *, on_nodes: bool, drop: bool) -> Labels:
    """The one rule for molecules, graphs and nodes. Where it would have to guess, it asks."""
    names, where = [target.name for target in targets], f"{source}: {listing([repr(each.name) for each in targets])}"
    text, values, sides = (np.stack(columns, axis=1) for columns in list(zip(*targets, strict=True))[1:])
    for at in np.flatnonzero((text == "").all(0)):
        raise ZooError(f"{source}: the column '{names[at]}' has no labels")
    if any(named := [_holds_names(target, source, task, drop) for target in targets]):
        if not all(named):
            raise ZooError(f"{where} hold both names and numbers. Train on each kind in a run of its own.")
        faults, (values, classes) = {}, _numbered(text)
    else:
        unreadable = np.argwhere((text != "") & np.isnan(values))
        faults = {int(row): f"'{text[row, at][:60]}' in '{names[at]}' is not a number" for row, at in unreadable}
        levels = np.unique(values[~np.isnan(values)])
        if on_nodes and task != "regression" and levels[0] == -1 and levels[-1] > 1 and not (levels % 1).any():
            values, levels = np.where(values == -1, np.nan, values), levels[1:]
        if sides.any() or task == "regression" or (task == "auto" and not _are_classes(values, names, where)):
            return Labels(names, values, sides * ~np.isnan(values), None, faults)
        values, classes = np.where(np.isnan(values), np.nan, levels.searchsorted(values)), [f"{v:.15g}" for v in levels]
    counts = np.bincount(values[~np.isnan(values)].astype(int))
    if len(classes) < 2:
        raise ZooError(f"{where} has the one value {classes[0]}, so there is nothing to learn")
    if len(classes) > max(3, counts.sum() // 2):
        raise ZooError(
            f"{where} has {len(classes)} different values ({listing(classes)}): too many for classes. "
            "If they are measurements, write them as plain numbers, without units."
        )
    if task == "auto":
        _refuse_strays(classes, counts, where)
    if len(classes) > 2 and len(names) > 1:
        raise ZooError(f"{where} have the classes {listing(classes)}. Several targets must share the same two classes.")
    return Labels(names, values, np.zeros_like(sides), classes, faults)


def labels_of_run(targets: Sequence[Target], source: str, run: DataInfo, *, on_nodes: bool) -> Labels:
    """Read labels to score a trained model on, whose task and classes are given."""
    text, values, sides = (np.stack(columns, axis=1) for columns in list(zip(*targets, strict=True))[1:])
    if len(targets) != len(run.targets):
        raise ZooError(
            f"{source}: the run has the targets {listing(run.targets)}, and these labels have {len(targets)}"
        )
    if classes := run.class_names:
        said = np.where(np.isnan(values), text, np.vectorize("{:.15g}".format, otypes=[object])(values))
        said = np.where(sides != 0, text, said) * ~((said == "-1") & on_nodes & ("-1" not in classes))
        index = {_class_key(name): at for at, name in enumerate(classes)} | {"": np.nan}
        for name in sorted(name for name in set(said.flat) if _class_key(name) not in index):
            raise ZooError(
                f"{source}: the run knows the classes {listing(classes)}, and not '{name}'. data.missing masks it."
            )
        values, sides = np.vectorize(lambda name: index[_class_key(name)], otypes=[float])(said), np.zeros_like(sides)
    return Labels([target.name for target in targets], values, sides, classes or None, {})


def _class_key(name: str) -> str:
    return name.casefold().rstrip(".")


def _holds_names(target: Target, source: str, task: Task, drop: bool) -> bool:
    """A stray word among numbers is masked. A form that returns, or one like ``3+``, stands for something."""
    where, present = f"{source}: '{target.name}'", np.count_nonzero(target.text != "")
    words = Counter(target.text[(target.text != "") & np.isnan(target.numbers)])
    exact = np.unique(target.numbers[~np.isnan(target.numbers) & (target.sides == 0)])
    if 2 * words.total() > present and 2 * sum(bool(_MEASUREMENT.match(word)) for word in words) <= len(words):
        if task == "regression":
            raise ZooError(f"{where} holds names, such as '{min(words)}', so data.task cannot be regression")
        return True
    graded = len(exact) <= MAX_NUMBERED_CLASSES and not (exact % 1).any()
    forms = Counter(_DIGITS.sub("9", word) for word in words.elements())
    meant = [
        word
        for word in words
        if forms[_DIGITS.sub("9", word)] >= max(3, present / 100) or (graded and _MEASUREMENT.match(word))
    ]
    meant = meant or [*words] * (words.total() >= max(10, present / 5) or not len(exact))
    if task == "classification" and ((meant and not (drop and len(exact))) or target.sides.any()):
        return True
    if not len(exact) or (meant and not drop):
        odd, count = (
            meant or target.text[target.sides != 0],
            np.count_nonzero((target.text != "") & ~np.isin(target.numbers, exact)),
        )
        raise ZooError(
            f"{where} has {count} of {present} cells that are no plain numbers, such as {listing(odd, 3)}. Write "
            "measurements without units. data.task=classification makes each value a class; data.drop=true masks them."
        )
    return False


def _are_classes(values: np.ndarray, names: list[str], where: str) -> bool:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    binary = [bool(np.isin(column[~np.isnan(column)], (0, 1)).all()) for column in values.T]
    if not (levels[counts > 1] % 1).any():
        _refuse_strays([f"{level:.15g}" for level in levels[: MAX_NUMBERED_CLASSES + 3]], counts, where)
    rest_counts_up = 2 <= len(levels) - 1 <= MAX_NUMBERED_CLASSES and levels[-1] - levels[1] == len(levels) - 2
    if levels[0] < 0 and rest_counts_up and levels[1] in (0, 1) and counts.mean() >= 3 and not (levels % 1).any():
        hint = f"data.missing=[{levels[0]:g}] makes {levels[0]:g} the mark of no label."
        raise ZooError(f"{where} holds {levels[0]:g} beside {levels[1]:g} to {levels[-1]:g}. {ASK} {hint}")
    if any(binary) and not all(binary):
        raise ZooError(
            f"{where}: '{names[binary.index(True)]}' holds classes and '{names[binary.index(False)]}' holds other "
            "numbers. Train on each kind in a run of its own, or set data.task=regression."
        )
    if (levels % 1).any() or (len(names) > 1 and len(levels) > 2):
        return False
    gapless, few = levels[-1] - levels[0] == len(levels) - 1, len(levels) <= MAX_NUMBERED_CLASSES
    if len(levels) == 2 < counts.sum() or (
        gapless and few and levels[0] in (0, 1) and len(levels) <= max(2, counts.sum() // 2)
    ):
        return True
    called_classes = re.search("label|class", names[0], re.IGNORECASE) and (few or levels[0] == 1)
    if counts.mean() >= 3 and (levels[0] == 0 or called_classes):
        raise ZooError(f"{where} holds {len(levels)} whole numbers from {levels[0]:g} to {levels[-1]:g}. {ASK}")
    return False


def _refuse_strays(classes: list[str], counts: np.ndarray, where: str) -> None:
    """One mistyped cell must not add a class, or turn classes into measurements."""
    common = counts[counts > 1]
    if 0 < len(counts) - len(common) <= 2 <= len(common) <= MAX_NUMBERED_CLASSES and common.min() >= 5:
        stray = classes[counts.argmin()]
        raise ZooError(
            f"{where} has '{stray}' only once. If that is a slip, mend it or set data.missing=[{stray}]. {ASK}"
        )


def _numbered(text: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Names that differ only in letter case or a full stop are one class, spelt the commonest way."""
    spellings = {_class_key(name): name for name, _ in reversed(Counter(text[text != ""]).most_common())}
    keys = sorted(spellings)
    # Of two, class 1 is the one whose probability is reported: "active" rather than "inactive", "yes" rather than "no".
    if len(keys) == 2 and (keys[1].endswith(keys[0]) or _NEGATIVE.fullmatch(keys[1])):
        keys.reverse()
    index = {key: position for position, key in enumerate(keys)}
    values = np.vectorize(lambda cell: index.get(_class_key(cell), np.nan), otypes=[float])(text)
    return values, [spellings[key] for key in keys]
