"""A user's table of molecules."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from zoo.cache import cached_tensors, from_json, to_json
from zoo.data.arrays import build_all
from zoo.data.chemistry import features
from zoo.data.chemistry.smiles import PARALLEL_FROM, elements_of
from zoo.data.io.tables import Table
from zoo.data.store import GraphStore
from zoo.data.user.base import Sheet, UserDataset
from zoo.errors import ZooError
from zoo.stack import installed_version


@dataclass(eq=False, kw_only=True)
class MoleculeCSV(UserDataset):
    """Your own molecules: a table with a column of SMILES and one or more columns of labels, or an SD file.

    Args:
        path: A CSV, TSV, Excel, Parquet, ``.smi`` or ``.sdf`` file, compressed or not.
        targets: The names of the label columns. Empty cells are masked.
        smiles: The name of the SMILES column. Letter case and spaces in column names do not matter.
        split: ``random``, which keeps copies of a molecule together and classes in proportion; ``scaffold``;
            ``random_scaffold``, which the seed draws; the name of a column that says train, valid or test; or
            ``auto``, which is random unless the table gives a split.
        fractions: The shares of the training, validation and test splits.
        task: ``auto`` takes names, and a few whole numbers from 0 or 1 up, as classes; the rest is regression.
        missing: Further values that mean no label.
        relation: The column that marks labels as bounds, or None. ``auto`` finds it by its name.
        unit: The same for their unit, which must be the same throughout.
        drop: Go on even if the rows that cannot be used would change what is learned.
        decimal: The decimal mark, for the rare column that does not show it.
        limit: Use a seeded sample of at most this many molecules from each split.
        version: How features are made and scaled.
    """

    targets: str | list[str]
    smiles: str = "smiles"

    methods = ("auto", "random", "scaffold", "random_scaffold")

    @property
    def by_scaffold(self) -> bool:
        return self.split in self.methods[2:]

    @cached_property
    def sheet(self) -> Sheet:
        table = Table(self.file, [self.smiles, *self.wanted])
        columns = table.columns([self.smiles, *self.label_columns(table.header)])
        self._found = self._read(smiles := columns.cells[self.smiles], graphs=self.limit is None)
        (copies, scaffolds), faults = self._found["numbers"].numpy(), dict(from_json(self._found["faults"]))
        if len(faults) == len(smiles):
            first = f" Line {columns.lines[0]}: {(faults | columns.faults)[0]}: {smiles[0][:60]}" if smiles else ""
            raise ZooError(f"{self.file}: the column '{self.smiles}' holds no molecules.{first}")
        facts: dict[str, Any] = {
            "node_features": features.ATOM_WIDTHS[self.version],
            "edge_features": features.BOND_WIDTH,
        }
        facts |= {"name": f"MoleculeCSV({self.file.name})", "inputs": {"molecules": "dgllife", "smiles": self.smiles}}
        return Sheet(columns, smiles, faults, copies, facts, scaffolds if self.by_scaffold else None)

    def graphs(self, rows: list[np.ndarray]) -> tuple[list[GraphStore], dict[str, Any], list[str]]:
        used, smiles, copies = np.sort(np.concatenate(rows)), self.sheet.names, self.sheet.copies
        found = self._found if self.limit is None else self._read([smiles[row] for row in used], graphs=True)
        built = used if self.limit else np.setdiff1d(np.arange(len(smiles)), list(self.sheet.faults))
        seen = np.isin(copies[np.concatenate(rows[1:])], copies[rows[0]]).sum()
        stores = (GraphStore.from_tensors(found).select(built.searchsorted(own)) for own in rows)
        return (
            [with_features(store, self.version) for store in stores],
            {"elements": sorted(elements_of(".".join(smiles[row] for row in rows[0])))},
            [f"{len(used) - len(set(copies[used]))} rows repeat a molecule; {seen} outside training repeat one in it."],
        )

    def _read(self, smiles: list[str], *, graphs: bool) -> dict[str, Tensor]:
        options: dict[str, Any] = {"version": self.version, "scaffold": self.by_scaffold, "graph": graphs}

        def build() -> dict[str, Tensor]:
            found = build_all(partial(features.read_molecule, **options), smiles, "Molecules", PARALLEL_FROM)
            numbers = [pd.factorize(np.array([each[at] for each in found], object))[0] for at in (1, 2)]
            faults, built = [(row, each[0]) for row, each in enumerate(found) if each[0]], [g for *_, g in found if g]
            stored = GraphStore.from_arrays(built).tensors() if built else {}
            return stored | {"numbers": torch.tensor(np.array(numbers)), "faults": to_json(faults)}

        return cached_tensors("molecules", [repr(smiles), installed_version("rdkit"), options], build)


def with_features(coded: GraphStore, version: int) -> GraphStore:
    atoms = torch.from_numpy(features.atom_features(coded.ndata["feat"].numpy(), version))
    bonds = torch.from_numpy(features.bond_features(coded.edata["feat"].numpy()))
    return replace(coded, ndata={"feat": atoms.contiguous()}, edata={"feat": bonds.contiguous()})
