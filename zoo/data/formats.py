"""Graph files that several benchmarks are published in."""

from __future__ import annotations

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import dgl
from torch import Tensor

from zoo.data.files import reading


def load_dgl_graphs(path: Path) -> tuple[list[dgl.DGLGraph], dict[str, Tensor]]:
    """Read what ``dgl.save_graphs`` wrote, gzipped or not."""
    with reading(path) as file, TemporaryDirectory() as scratch:
        plain = path
        if path.suffix == ".gz":  # DGL reads only from a path
            plain = Path(scratch, path.stem)
            with plain.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        return dgl.load_graphs(str(plain))
