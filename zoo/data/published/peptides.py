"""The peptide tasks of the Long Range Graph Benchmark (Dwivedi et al. 2022, arXiv:2206.08164)."""

import json
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch

from zoo.data.arrays import build_all
from zoo.data.chemistry.benchmarks import OGB_ATOM_SIZES, OGB_BOND_SIZES, ogb_graph
from zoo.data.dataset import DataInfo, Split
from zoo.data.io.downloads import Remote
from zoo.data.io.files import reading
from zoo.data.io.pickles import load_pickle
from zoo.data.published.base import Published, published
from zoo.data.store import GraphStore

FUNCTIONS = [f"function_{index}" for index in range(10)]
SHAPES = [f"{kind}_{axis}" for kind in ("Inertia_mass", "Inertia_valence", "length") for axis in "abc"]
SHAPES += ["Spherocity", "Plane_best_fit"]


def _info(targets: list[str], **task: Any) -> DataInfo:
    features = OGB_ATOM_SIZES, OGB_BOND_SIZES
    return DataInfo("Peptides", *features, len(targets), "graph", targets=targets, inputs={"molecules": "ogb"}, **task)


def _dropbox(key: str, name: str) -> Remote:
    return Remote(name, f"https://www.dropbox.com/s/{key}/{name}?dl=1")


class _Peptides(Published):
    folder: ClassVar[str]
    remotes: ClassVar[tuple[Remote, Remote]]

    @abstractmethod
    def labels(self, table: pd.DataFrame) -> np.ndarray:
        """A row of targets for each row of the table."""

    def files(self) -> list[Path]:
        return published(self.folder, self.remotes)

    def build(self, files: list[Path]) -> list[Split]:
        with reading(files[1]) as file:
            listed = load_pickle(file)
            parts = [self.sample(listed[part]) for part in ("train", "val", "test")]
        with reading(files[0]) as file:
            table = pd.read_csv(file)
            smiles, labels = table["smiles"].to_numpy(), torch.tensor(self.labels(table), dtype=torch.float32)
            stores = [GraphStore.from_arrays(build_all(ogb_graph, smiles[rows].tolist(), "Peptides")) for rows in parts]
        return [Split(graphs, labels[rows], "graph") for graphs, rows in zip(stores, parts, strict=True)]


class PeptidesFunc(_Peptides):
    """Ten functions that a peptide may have, from the official files: 10,873 / 2,331 / 2,331 molecules."""

    info = _info(FUNCTIONS, loss="binary", metric="average_precision")
    folder = "peptides_func"
    remotes = (
        _dropbox("ol2v01usvaxbsr8", "peptide_multi_class_dataset.csv.gz"),
        _dropbox("j4zcnx2eipuo0xz", "splits_random_stratified_peptide.pickle"),
    )

    def labels(self, table: pd.DataFrame) -> np.ndarray:
        return np.array([json.loads(text) for text in table["labels"]])


class PeptidesStruct(_Peptides):
    """Eleven measures of a peptide's shape, from the official files: 10,873 / 2,331 / 2,331 molecules."""

    info = _info(SHAPES, loss="l1", metric="mae")
    notes = ("Targets are standardised over all rows, as the benchmark does; scores are in those units.",)
    folder = "peptides_struct"
    remotes = (
        _dropbox("464u3303eu2u4zp", "peptide_structure_dataset.csv.gz"),
        _dropbox("9dfifzft1hqgow6", "splits_random_stratified_peptide_structure.pickle"),
    )

    def labels(self, table: pd.DataFrame) -> np.ndarray:
        targets = table[SHAPES]
        return ((targets - targets.mean()) / targets.std()).to_numpy()
