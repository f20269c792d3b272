"""A user's spreadsheet of molecules."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.cache import cached_tensors
from zoo.data import atom_features
from zoo.data.arrays import build_all
from zoo.data.dataset import DataInfo, Splits
from zoo.data.labels import Labels, Task, read_labels
from zoo.data.numbers import Decimal
from zoo.data.own_graphs import OwnGraphs
from zoo.data.smiles import PARALLEL_FROM, canonical_smiles, coded_graph, elements_of, parse_smiles
from zoo.data.store import GraphStore
from zoo.data.table import Columns, Table
from zoo.errors import ZooError
from zoo.stack import installed_version


class Sheet(NamedTuple):
    columns: Columns
    smiles: list[str]
    ids: np.ndarray
    """The same number for each copy of a molecule."""
    faults: dict[int, str]
    labels: Labels


class MoleculeCSV(OwnGraphs):
    """Your own molecules: a CSV file with a column of SMILES and one or more columns of labels.

    Args:
        path: The file, gzipped or not.
        smiles: The name of the SMILES column. Letter case and spaces in column names do not matter.
        targets: The names of the label columns. Empty cells are masked.
        split: ``random``, which keeps copies of a molecule together and classes in proportion; ``scaffold``, for
            dgllife's Bemis-Murcko split; or the name of a column that says train, valid or test.
        fractions: The shares of the training, validation and test splits.
        task: ``auto`` takes names, and a few whole numbers from 0 or 1 up, as classes; the rest is regression.
        decimal: The decimal mark, for the rare column that does not show it.
        limit: Use a seeded sample of at most this many molecules from each split.
    """

    def __init__(
        self,
        path: str,
        *,
        targets: str | list[str],
        smiles: str = "smiles",
        split: str = "random",
        fractions: Sequence[float] = (0.8, 0.1, 0.1),
        task: Task = "auto",
        decimal: Decimal = None,
        limit: int | None = None,
    ) -> None:
        super().__init__(path, targets, split, fractions, task, decimal, limit)
        self.smiles = smiles

    def describe(self) -> DataInfo:
        return self._info(self.read().labels, elements=[])

    def load(self, seed: int) -> Splits:
        sheet = self.read()
        smiles, labels = sheet.smiles, sheet.labels
        parts, notes = self.split_rows(sheet, seed)
        used = np.sort(np.concatenate(parts))  # the same for every seed, so all share a cache entry
        chosen = [smiles[row] for row in used]

        def featurize() -> dict[str, Tensor]:
            graphs = build_all(coded_graph, chosen, "Molecules", PARALLEL_FROM)
            return atom_features.with_features(GraphStore.from_arrays(graphs), chosen).tensors()

        store = GraphStore.from_tensors(cached_tensors("molecules", _key(chosen), featurize))
        graphs = [store.select(np.searchsorted(used, rows)) for rows in parts]
        elements = sorted(elements_of(".".join(smiles[row] for row in parts[0])))
        return self.assemble(self._info(labels, elements), labels, parts, graphs, notes)

    def split_rows(self, sheet: Sheet, seed: int) -> tuple[list[np.ndarray], list[str]]:
        """Return the table's rows in each split, and notes on those left out or repeated."""
        columns, smiles, ids, faults, labels = sheet
        rows, notes = self.usable_rows(columns, labels, faults)
        if self.split == "random":
            parts = self.random_parts(rows, ids[rows], labels, seed)
        elif self.split == "scaffold":
            parts = [rows[part] for part in self._scaffold_parts([smiles[row] for row in rows])]
        else:
            parts = self.listed_parts(rows, columns)
        if repeats := len(rows) - len(np.unique(ids[rows])):
            seen = np.isin(ids[np.concatenate(parts[1:])], ids[parts[0]]).sum()
            notes.append(
                f"{repeats} rows repeat a molecule; {seen} validation or test rows repeat a training molecule."
            )
        return self.sampled(parts), notes

    def read(self) -> Sheet:
        table = Table(self.path, names := [self.smiles, *self.targets])
        columns = table.columns([*names, *self.split_column(table, "random", "scaffold")])
        smiles = list(columns.cells[self.smiles])
        ids = cached_tensors("molecule-ids", _key(smiles), lambda: {"ids": _identify(smiles)})["ids"].numpy()
        faults = {int(row): _fault(smiles[row]) for row in np.flatnonzero(ids < 0)}
        if len(faults) == len(smiles):
            first = f" Line {columns.lines[0]}: {(faults | columns.faults)[0]}" if smiles else ""
            raise ZooError(f"{self.path}: the column '{self.smiles}' holds no molecules.{first}")
        for target, row in product(self.targets, faults):  # a row of totals or units must not decide the task
            columns.cells[target][row] = ""
        return Sheet(columns, smiles, ids, faults, read_labels(columns, self.targets, self.task, self.decimal))

    def _info(self, labels: Labels, elements: list[str]) -> DataInfo:
        return labels.info(
            name=f"MoleculeCSV({self.path.name})",
            node_features=atom_features.ATOM_WIDTH,
            edge_features=atom_features.BOND_WIDTH,
            level="graph",
            inputs={"molecules": "dgllife", "smiles": self.smiles, "elements": elements},
        )

    def _scaffold_parts(self, smiles: list[str]) -> list[np.ndarray]:
        def split() -> dict[str, Tensor]:
            from dgllife.utils import ScaffoldSplitter

            mols = [parse_smiles(text) for text in smiles]
            subsets = ScaffoldSplitter.train_val_test_split(mols, mols, True, *self.fractions, None, "smiles")
            return {str(part): torch.tensor(subset.indices, dtype=torch.int64) for part, subset in enumerate(subsets)}

        parts = cached_tensors("scaffolds", [*_key(smiles), self.fractions], split)
        return [parts[part].numpy() for part in sorted(parts)]


def _key(smiles: list[str]) -> list[object]:
    return [repr(smiles), installed_version("rdkit"), installed_version("dgllife")]


def _identify(smiles: list[str]) -> Tensor:
    """Number the distinct molecules, however each is written. What does not parse gets -1."""
    numbers: dict[str, int] = {}
    names = build_all(canonical_smiles, smiles, "Checking SMILES", PARALLEL_FROM)
    return torch.tensor([numbers.setdefault(name, len(numbers)) if name else -1 for name in names], dtype=torch.int64)


def _fault(smiles: str) -> str:
    try:
        parse_smiles(smiles)
    except ValueError as error:
        return f"{error}: {smiles[:60]}" if smiles else str(error)
    return ""
