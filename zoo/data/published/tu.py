"""The graph classification sets of Morris et al. 2020 (arXiv:2007.08663)."""

import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from dgl.data import TUDataset
from torch.nn import functional as F

from zoo.data.io.downloads import Remote
from zoo.data.io.files import reading
from zoo.data.published.base import published

DEGREES = 64


class TU(TUDataset):
    """DGL's ``TUDataset``, found as other files are, with one-hot node labels or else degrees as ``feat``.

    Args:
        name: The name of its archive, such as ``MUTAG``.
    """

    def __init__(self, name: str) -> None:
        (archive,) = published("tu", [Remote(f"{name}.zip", self._url.format(name))])
        with TemporaryDirectory() as self._unpacked, reading(archive) as file:
            zipfile.ZipFile(file).extractall(self._unpacked)
            super().__init__(name, raw_dir=self._unpacked)
        kinds = [
            g.ndata.get("node_labels", g.in_degrees().clamp(max=DEGREES - 1)).flatten().long() for g in self.graph_lists
        ]
        for g, feat in zip(
            self.graph_lists, F.one_hot(torch.cat(kinds)).float().split([*map(len, kinds)]), strict=True
        ):
            g.ndata["feat"] = feat

    def download(self) -> None:
        """The archive is here already."""

    def save(self) -> None:
        """DGL's cache is a pickle."""

    def _file_path(self, category: str) -> str:
        return str(Path(self._unpacked, self.name, f"{self.name}_{category}.txt"))
