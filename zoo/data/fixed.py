"""The base of datasets whose graphs and splits are fixed."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from torch import Tensor

from zoo.cache import cached_tensors
from zoo.data.dataset import PARTS, DataInfo, Dataset, Split, Splits
from zoo.data.store import GraphStore

log = logging.getLogger(__name__)


class FixedDataset(Dataset):
    """A subclass says what the task is, where its files are, and how they become graphs. The rest is cached."""

    info: ClassVar[DataInfo]
    notes: ClassVar[Sequence[str]] = ()

    def describe(self) -> DataInfo:
        return replace(self.info, name=type(self).__name__)

    def load(self, seed: int) -> Splits:
        info, files = self.describe(), self.files()

        def pack() -> dict[str, Tensor]:
            log.info("Building the graphs of %s; later runs take them from the cache.", info.name)
            return {
                f"{part}/{name}": values
                for part, split in zip(PARTS, self.build(files), strict=True)
                for name, values in (split.graphs.tensors() | {"labels": split.labels}).items()
            }

        def unpack(part: str) -> Split:
            own = {name.partition("/")[2]: values for name, values in tensors.items() if name.startswith(part)}
            return Split(GraphStore.from_tensors(own), own["labels"], info.level)

        tensors = cached_tensors(info.name, [*files.values(), vars(self)], pack)
        train, valid, test = map(unpack, PARTS)
        for split in (train, valid, test):
            info.check(split.graphs)
        return Splits(info, train, valid, test, list(self.notes))

    @abstractmethod
    def files(self) -> dict[str, Path]:
        """Find or download the input files."""

    @abstractmethod
    def build(self, files: dict[str, Path]) -> Sequence[Split]:
        """Build the training, validation and test splits, of only the graphs that :meth:`sample` picks."""
