"""What datasets made from a user's table of labelled graphs have in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo.data.dataset import PARTS, DataInfo, Dataset, Split, Splits
from zoo.data.labels import Labels, Task
from zoo.data.numbers import Decimal
from zoo.data.store import GraphStore
from zoo.data.table import Columns, Table
from zoo.errors import ZooError

_PART_NAMES = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}


class OwnGraphs(Dataset):
    """A table with a row for each graph, split and labelled as :class:`zoo.MoleculeCSV` describes."""

    def __init__(
        self,
        path: str,
        targets: str | Sequence[str],
        split: str,
        fractions: Sequence[float],
        task: Task,
        decimal: Decimal,
        limit: int | None,
    ) -> None:
        super().__init__(limit=limit)
        self.path, self.split, self.task, self.decimal = Path(path).expanduser(), split, task, decimal
        self.targets = [targets] if isinstance(targets, str) else list(targets)
        if not self.targets or len(set(self.targets)) < len(self.targets):
            raise ValueError(f"targets must name one or more different columns, got {self.targets}")
        if len(fractions) != len(PARTS) or min(fractions) <= 0 or abs(sum(fractions) - 1) > 1e-6:
            raise ValueError(f"fractions must be three positive numbers that sum to 1, got {list(fractions)}")
        self.fractions = list(fractions)

    def split_column(self, table: Table, *methods: str) -> list[str]:
        """The column that gives the split, unless ``self.split`` is one of ``methods``."""
        if self.split not in methods and self.split not in table:
            raise ZooError(f"data.split: '{self.split}' is not {' or '.join(methods)}, nor a column of {table.path}")
        return [] if self.split in methods else [self.split]

    def usable_rows(self, columns: Columns, labels: Labels, faults: dict[int, str]) -> tuple[np.ndarray, list[str]]:
        """Return the rows to train and test on, and notes that count and list the others."""
        unlabelled = dict.fromkeys(np.flatnonzero(np.isnan(labels.values).all(1)).tolist(), "no label")
        faults = unlabelled | labels.faults | faults | columns.faults
        rows = np.setdiff1d(np.arange(len(columns.lines)), list(faults))
        lines = defaultdict(list)
        for row in sorted(faults):
            lines[faults[row]].append(str(columns.lines[row]))
        listed = [f"  {columns.table.path}:{', '.join(numbers)}: {fault}" for fault, numbers in lines.items()]
        if len(rows) < len(PARTS):
            summary = f"{columns.table.path}: only {len(rows)} of {len(columns.lines)} rows can be used; 3 are needed."
            raise ZooError("\n".join([summary, *listed[:10]]))
        summary = f"Left out {len(faults)} of {len(columns.lines)} rows, by line number:"
        return rows, [labels.note, *(["\n".join([summary, *listed])] if faults else [])]

    def random_parts(self, rows: np.ndarray, groups: np.ndarray, labels: Labels, seed: int) -> list[np.ndarray]:
        """Split so that rows of one group stay together, and each part gets its share of each class."""
        _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(first))
        part_of = np.zeros(len(order), np.int64)
        if labels.classes and len(labels.targets) == 1:
            kinds, position = labels.values[rows[first], 0], np.zeros(len(order))
            for members in (order[kinds[order] == kind] for kind in np.unique(kinds)):
                count = len(members)
                position[members] = (np.arange(count) + 0.5) / count
                if count >= len(PARTS):  # however rare, it is in every part
                    part_of[members[[max(1, min(count - 2, round(count * self.fractions[0]))), -1]]] = 1, 2
            order = order[np.argsort(position[order], kind="stable")]
        for part in (2, 1):
            missing = max(1, round(self.fractions[part] * len(order))) - (part_of == part).sum()
            part_of[order[part_of[order] == 0][::-1][: max(0, missing)]] = part
        return [rows[part_of[group_of] == part] for part in range(len(PARTS))]

    def listed_parts(self, rows: np.ndarray, columns: Columns) -> list[np.ndarray]:
        """Split as the column ``self.split`` says."""
        cells = columns.cells[self.split]
        for row in rows:
            if cells[row].casefold() not in _PART_NAMES:
                raise ZooError(f"{columns.place(row)}: '{self.split}' must be train, valid or test, not '{cells[row]}'")
        parts = np.array([_PART_NAMES[cells[row].casefold()] for row in rows])
        return [rows[parts == part] for part in range(len(PARTS))]

    def sampled(self, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
        for name, rows in zip(PARTS, parts, strict=True):
            if not len(rows):
                raise ZooError(
                    f"{self.path}: the split '{self.split}' leaves no rows for {name}. Add rows or change data.split."
                )
        return [self.sample(np.sort(rows)) for rows in parts]

    @staticmethod
    def assemble(
        info: DataInfo, labels: Labels, parts: Sequence[np.ndarray], graphs: Sequence[GraphStore], notes: list[str]
    ) -> Splits:
        train, valid, test = (Split(own, labels.tensor(rows), "graph") for own, rows in zip(graphs, parts, strict=True))
        return Splits(labels.scaled(info, parts[0]), train, valid, test, notes)
