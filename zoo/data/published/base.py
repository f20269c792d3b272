"""The base of the published datasets."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from zoo.cache import cached_tensors, source_of
from zoo.data.dataset import DataInfo, Dataset, Split, Splits
from zoo.data.io.downloads import Remote, fetch
from zoo.data.store import GraphStore

log = logging.getLogger(__name__)
Item = TypeVar("Item")

PYG_URL = "https://data.pyg.org/datasets/benchmarking-gnns"
CHECKSUMS = dict(map(str.split, Path(__file__).with_name("checksums.txt").read_text().splitlines()))


class Published(Dataset):
    """A subclass says what the task is, where its files are, and how they become graphs. The rest is cached."""

    info: ClassVar[DataInfo]
    notes: ClassVar[Sequence[str]] = ()

    def describe(self) -> DataInfo:
        return replace(self.info, name=type(self).__name__)

    def files(self) -> list[Path]:
        """Find or download the input files."""
        return []

    @abstractmethod
    def build(self, files: list[Path]) -> Sequence[Split]:
        """Build the three splits, of the graphs that :meth:`sample` picks, or whatever else :meth:`load` needs."""

    def load(self, seed: int) -> Splits:
        train, valid, test = self.built
        for split in self.built:
            self.describe().check(split.graphs)
        return Splits(self.describe(), train, valid, test, list(self.notes))

    def some(self, items: Sequence[Item]) -> list[Item]:
        """Apply ``limit`` to a split."""
        return [items[row] for row in self.sample(len(items))]

    @cached_property
    def built(self) -> list[Split]:
        """All seeds get the same stores, and with them the operators that were built on these."""
        info, files = self.describe(), self.files()

        def pack() -> dict[str, Tensor]:
            log.info("Building the graphs of %s; later runs take them from the cache.", info.name)
            parts = (split.graphs.tensors() | {"labels": split.labels} for split in self.build(files))
            return {f"{at}/{name}": values for at, part in enumerate(parts) for name, values in part.items()}

        sources = [source_of(kind) for kind in type(self).__mro__ if issubclass(kind, Published)]
        parts: dict[str, dict[str, Tensor]] = {}
        for key, values in sorted(cached_tensors(type(self).__name__, [*files, vars(self), sources], pack).items()):
            parts.setdefault(key[0], {})[key[2:]] = values
        return [Split(GraphStore.from_tensors(part), part["labels"], info.level) for part in parts.values()]


def published(folder: str, *sources: Sequence[Remote], instead: str = "") -> list[Path]:
    """:func:`fetch`, with the checksums that are known."""
    checked = ([each._replace(checksum=CHECKSUMS.get(f"{folder}/{each.download}")) for each in own] for own in sources)
    return fetch(folder, *checked, instead=instead)


def classes(labels: object) -> Tensor:
    return torch.from_numpy(np.array(labels, np.int64).ravel())
