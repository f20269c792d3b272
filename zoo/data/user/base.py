"""What all of a user's datasets share: the way from labelled rows to three splits."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from zoo.data.dataset import PARTS, Account, DataInfo, Dataset, Level, Split, Splits
from zoo.data.folds import Divide
from zoo.data.io.numbers import Decimal
from zoo.data.io.tables import Columns, Header
from zoo.data.store import GraphStore
from zoo.data.user.accounting import describe_rows, examples, refuse_losses
from zoo.data.user.label_cells import read_targets
from zoo.data.user.labels import Labels, Task, labels_of_run, read_labels
from zoo.data.user.qualifiers import find_qualifier, qualified
from zoo.data.user.scaling import fit_scaling, scale_features
from zoo.data.user.splitting import given_parts, parts_by_size, random_parts, split_columns
from zoo.errors import ZooError


class Sheet(NamedTuple):
    """A row for each graph, or for each node."""

    columns: Columns
    names: Sequence[str]
    faults: dict[int, str]
    """Why a row's graph cannot be used."""
    copies: np.ndarray
    """The same number for each copy of a graph."""
    facts: dict[str, Any]
    """The fields of :class:`DataInfo` that do not come from the labels."""
    scaffolds: np.ndarray | None = None


@dataclass(eq=False)
class UserDataset(Dataset):
    """The arguments are described in :class:`zoo.MoleculeCSV`."""

    path: str
    _: KW_ONLY
    split: str = "auto"
    fractions: Sequence[float] = (0.8, 0.1, 0.1)
    task: Task = "auto"
    missing: list[str | float] | None = None
    relation: str | None = "auto"
    unit: str | None = "auto"
    drop: bool = False
    decimal: Decimal = None
    limit: int | None = None
    version: Literal[1, 2] = 2

    level: ClassVar[Level] = "graph"
    methods: ClassVar[tuple[str, ...]] = ("auto", "random")

    def __post_init__(self) -> None:
        super().__init__(limit=self.limit)
        self.like: DataInfo | None = None
        self.keeps_labels, self.sources = False, [Path(self.path).expanduser()]
        named = vars(self).get("target") or vars(self)["targets"]
        self.file, self.wanted = Path(self.path).expanduser(), [named] if isinstance(named, str) else list(named)
        if not self.wanted or len(set(self.wanted)) < len(self.wanted):
            raise ValueError(f"targets must name one or more different columns, got {self.wanted}")
        if len(self.fractions) != len(PARTS) or min(self.fractions) <= 0 or abs(sum(self.fractions) - 1) > 1e-6:
            raise ValueError(f"fractions must be three positive numbers that sum to 1, got {list(self.fractions)}")

    @property
    @abstractmethod
    def sheet(self) -> Sheet:
        """Read the input, once: it may be a pipe."""

    @abstractmethod
    def graphs(self, rows: list[np.ndarray]) -> tuple[list[GraphStore], dict[str, Any], list[str]]:
        """The graphs of each split, or the one for all; further entries of ``DataInfo.inputs``; and notes."""

    def follow(self, run: DataInfo, *, labels: bool) -> None:
        self.like, self.keeps_labels = run, labels
        self.version = run.inputs.get("version", 1) if labels else self.version

    def label_columns(self, header: Header) -> list[str]:
        """The columns that the labels and the split need."""
        named = {"relation": self.relation, "unit": self.unit} if self.version > 1 else {}
        self._qualifiers = {
            target: [found for kind in named for found in find_qualifier(header, target, kind, named[kind])]
            for target in self.wanted
        }
        self._split_columns = split_columns(header, self.split, self.methods)
        if self.version < 2 and self.split == "auto" and self.level == "graph":
            self._split_columns = []
        beside = [found.column for own in self._qualifiers.values() for found in own]
        return [*self.wanted, *beside, *self._split_columns]

    def describe(self) -> DataInfo:
        return self.labels.info(level=self.level, **self.sheet.facts)

    @cached_property
    def labels(self) -> Labels:
        columns, faults = self.sheet.columns, self.sheet.faults | self.sheet.columns.faults
        usable = ~np.isin(np.arange(len(columns.lines)), list(faults))
        options = self.missing, self.decimal, "scaffold" not in self.methods, self.version > 1
        cells = [
            qualified(target, columns, self._qualifiers[name], is_alone=len(self.wanted) == 1)
            for name in self.wanted
            for target in read_targets(columns, name, *options)
        ]
        try:
            kept = [target.only(usable) for target in cells]  # a row of totals or units must not decide the task
            if self.like and self.keeps_labels:
                return labels_of_run(kept, columns.source, self.like, on_nodes=self.level == "node")
            if usable.sum() < len(PARTS):
                raise ZooError(f"{columns.source}: 3 rows are needed, and {usable.sum()} of {len(usable)} are usable.")
            labels = read_labels(kept, columns.source, self.task, on_nodes=self.level == "node", drop=self.drop)
        except ZooError as error:
            raise ZooError(f"{error}\n{examples(columns, faults)}".strip()) from None
        if not self.drop:
            refuse_losses(columns, cells, labels, faults)
        return labels

    def account(self, seed: int, divide: Divide | None = None) -> tuple[Account, str]:
        """Put each row into a split or give the reason why not, and say how the split was made."""
        sheet, labels = self.sheet, self.labels
        reasons = labels.faults | sheet.faults | sheet.columns.faults
        rows = np.flatnonzero(~np.isnan(labels.values).all(1))
        kinds = (labels.values if labels.classes else labels.sides)[rows, 0]
        stratified = len(labels.targets) == 1 and (labels.classes or kinds.any())
        own, source = given_parts(sheet.columns, self._split_columns, self.split, rows, seed)
        shares = np.array(self.fractions[: 2 if source else 3])
        if divide:
            groups = sheet.copies if sheet.scaffolds is None else sheet.scaffolds
            own, source = divide(groups[rows], kinds if stratified else None), "the folds, and by nothing in the data"
        elif sheet.scaffolds is not None:
            drawn = self.split == "random_scaffold"
            own = parts_by_size(sheet.scaffolds[rows], self.fractions, seed if drawn else None)
            source = "the scaffolds" + " and the seed" * drawn
        elif 1 not in own and (free := own == 0).any():
            shares = shares / shares.sum() if source else shares
            own[free] = random_parts(sheet.copies[rows[free]], kinds[free] if stratified else None, shares, seed)
            source = f"{source}, with validation rows drawn from the training rows" if source else "the seed"
            source += "".join(
                f", as '{name}' does not say train" for name in self._split_columns if source == "the seed"
            )
        parts = np.full(len(labels.values), -1)
        for part, name in enumerate(PARTS):
            if not len(members := rows[own == part]) and not divide:
                raise ZooError(f"{self.path}: the split by {source} leaves no rows for {name}. Change data.split.")
            parts[chosen := members if self.level == "node" else self.sample(members)] = part
            reasons |= dict.fromkeys(np.setdiff1d(members, chosen, True).tolist(), "not drawn for data.limit")
        reasons |= dict.fromkeys(rows[own < 0].tolist(), f"in no split, by {source}")
        reasons = dict.fromkeys(np.flatnonzero(parts < 0).tolist(), "no label") | reasons
        return Account(parts, sheet.columns.lines, sheet.names, reasons), f"The split is by {source}."

    def load(self, seed: int) -> Splits:
        return self.load_divided(seed, None)

    def load_divided(self, seed: int, divide: Divide | None) -> Splits:
        (account, how), labels, info = self.account(seed, divide), self.labels, self.describe()
        rows, values = [np.flatnonzero(account.parts == part) for part in range(len(PARTS))], labels.tensor()
        stores, inputs, notes = self.graphs(rows)
        if self.like and self.keeps_labels:
            (info := replace(self.like, name=info.name, level=info.level)).check(stores[-1])
        else:
            inputs = info.inputs | inputs
            if (self.version > 1 or "molecules" not in inputs) and not vars(self).get("categorical"):
                inputs |= fit_scaling(stores[0], self.version, self._inherited(info))
            if self.version > 1:
                inputs |= {"version": self.version, "largest": int(stores[0].node_counts.max())}
            info = labels.scaled(replace(info, inputs=inputs), rows[0])
        stores = [scale_features(own, info.inputs) for own in stores]
        notes = [*describe_rows(self.sheet.columns, labels, account), how, *notes]
        if self.level == "node":
            splits = Splits.of_nodes(info, Split(stores[0], values, "node"), account.parts, notes)
            return replace(splits, account=account)
        train, valid, test = (Split(graphs, values[own], "graph") for graphs, own in zip(stores, rows, strict=True))
        return Splits(info, train, valid, test, notes, account)

    def _inherited(self, info: DataInfo) -> dict[str, Any]:
        """Weights that start from another run's need its scaling, if its features are the same."""
        old, keys = self.like, ("molecules", "node_features", "edge_features")
        same = old and all(
            (old.inputs.get(key), getattr(old, key, 0)) == (info.inputs.get(key), getattr(info, key, 0)) for key in keys
        )
        return old.inputs if old and same else {}
