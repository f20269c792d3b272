"""Other divisions of a dataset than its own: the folds of a cross-validation, or all of it for a test."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from zoo.data.dataset import PARTS, Account, Dataset, Split, Splits, is_labelled
from zoo.data.store import GraphStore
from zoo.errors import ZooError

Divide = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""From each row's group, which stays together, and its class if it has one, to its position in ``PARTS``."""


def by_fold(fold: int, folds: int, seed: int) -> Divide:
    """One fold is the test split, and a tenth of the rest validates. Each gets its share of each class."""

    def divide(groups: np.ndarray, kinds: np.ndarray | None) -> np.ndarray:
        _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
        if len(first) < max(folds, 4):
            raise ZooError(f"{folds} folds need more than {len(first)} different graphs or scaffolds")
        order = np.random.default_rng(seed).permutation(len(first))
        order = order[np.lexsort((-sizes[order], np.zeros(len(order)) if kinds is None else kinds[first][order]))]
        parts = np.zeros(len(order), int)
        parts[order[fold::folds]] = 2
        rest = order[parts[order] == 0]
        step = min(10, len(rest))
        parts[rest[(fold + step - 1) % step :: step]] = 1
        return parts[group_of]

    return divide


def divided(dataset: Dataset, seed: int, divide: Divide) -> Splits:
    """A dataset that scales its features or knows copies does this itself. Any other's splits are pooled."""
    if hasattr(dataset, "load_divided"):
        return dataset.load_divided(seed, divide)
    splits = dataset.load(seed)
    own: list[Split] = [getattr(splits, part) for part in PARTS]
    if is_one_graph := own[0].graphs is own[1].graphs:
        labels = own[0].labels.clone()
        for split in own[1:]:
            labels[is_labelled(split.labels)] = split.labels[is_labelled(split.labels)]
        whole = replace(own[0], labels=labels)
    else:
        whole = Split(
            GraphStore.joined([part.graphs for part in own]), torch.cat([part.labels for part in own]), own[0].level
        )
    per_row = is_one_graph or whole.level == "graph"
    rows = np.flatnonzero(is_labelled(whole.labels)) if per_row else np.arange(len(whole))
    is_class = per_row and whole.labels[0].numel() == 1 and len(whole.labels[rows].unique()) < len(rows) / 10
    parts = np.full(len(whole.labels) if per_row else len(whole), -1)
    parts[rows] = divide(rows, whole.labels[rows].flatten().numpy() if is_class else None)
    if is_one_graph:
        return Splits.of_nodes(splits.info, whole, parts, splits.notes)
    train, valid, test = (whole.select(np.flatnonzero(parts == part)) for part in range(len(PARTS)))
    return Splits(splits.info, train, valid, test, splits.notes, Account(parts, range(len(parts))))
