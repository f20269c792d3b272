"""ZINC: regression of penalised logP on drug-like molecules."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from zoo.data.arrays import GraphArrays, build_all
from zoo.data.chemistry.benchmarks import zinc_graph
from zoo.data.dataset import PARTS, DataInfo, Split
from zoo.data.io.downloads import Remote, dgl_url, find
from zoo.data.io.files import load_dgl_graphs, reading
from zoo.data.io.pickles import load_pickle
from zoo.data.published.base import Published, published
from zoo.data.store import GraphStore
from zoo.errors import MissingData

MOLECULES_URL = "https://www.dropbox.com/s/feo9qle74kg48gy/molecules.zip?dl=1"
INDEX_URL = "https://raw.githubusercontent.com/graphdeeplearning/benchmarking-gnns/master/data/molecules"
STEMS = ("train", "val", "test")
PICKLES = [Remote(f"{stem}.pickle", MOLECULES_URL) for stem in STEMS]
INDICES = [Remote(f"{stem}.index", f"{INDEX_URL}/{stem}.index") for stem in STEMS]


def _split(graphs: GraphStore, targets: object) -> Split:
    ndata, edata = ({"feat": data["feat"].long().reshape(-1, 1)} for data in (graphs.ndata, graphs.edata))
    labels = torch.from_numpy(np.array(targets, np.float32).reshape(len(graphs), 1))
    return Split(replace(graphs, ndata=ndata, edata=edata), labels, "graph")


def _from_bond_matrix(molecule: dict[str, np.ndarray]) -> GraphArrays:
    atoms, bonds = molecule["atom_type"], molecule["bond_type"]
    src, dst = bonds.nonzero()
    return GraphArrays(len(atoms), src, dst, {"feat": atoms}, {"feat": bonds[src, dst]})


class ZINCFull(Published):
    """All of the ZINC benchmark, from the official files: 220,011 / 24,445 / 5,000 molecules."""

    info = DataInfo("ZINCFull", [28], [4], 1, "graph", "l1", "mae", ["penalized_logp"], inputs={"molecules": "zinc"})

    def files(self) -> list[Path]:
        return published("zinc_full", PICKLES)

    def build(self, files: list[Path]) -> list[Split]:
        return [self._from_pickle(*files[part :: len(PARTS)]) for part in range(len(PARTS))]

    def _from_pickle(self, path: Path, index: Path | None = None) -> Split:
        with reading(path) as file:
            molecules = load_pickle(file)
        with reading(index or path) as file:
            molecules = self.some(
                [molecules[int(at)] for at in file.read().split(b",") if at.strip()] if index else molecules
            )
            graphs = GraphStore.from_arrays([_from_bond_matrix(molecule) for molecule in molecules])
            return _split(graphs, [molecule["logP_SA_cycle_normalized"] for molecule in molecules])


class ZINC(ZINCFull):
    """The ZINC benchmark's subset, from the official files: 10,000 / 1,000 / 1,000 molecules.

    Args:
        all_atom_types: Count the seven rare atom types that the subset lacks, as GraphGPS's embedding does.
    """

    info = replace(ZINCFull.info, node_features=[21])

    def __init__(self, *, all_atom_types: bool = False, limit: int | None = None) -> None:
        super().__init__(limit=limit)
        self.all_atom_types = all_atom_types

    def describe(self) -> DataInfo:
        return replace(super().describe(), node_features=(ZINCFull if self.all_atom_types else ZINC).info.node_features)

    def files(self) -> list[Path]:
        has_smiles = all(find("zinc12k", f"{stem}.csv") for stem in STEMS)
        return published(
            "zinc12k",
            [Remote(f"ZincDGL_{part}.bin", dgl_url("ZINC12k.zip")) for part in PARTS],
            PICKLES + INDICES,
            instead="Or add data._block_=ZINCFromSmiles to your command: its files are here." if has_smiles else "",
        )

    def build(self, files: list[Path]) -> list[Split]:
        return super().build(files) if len(files) > len(PARTS) else [self._from_dgl(path) for path in files]

    def _from_dgl(self, path: Path) -> Split:
        graphs, labels = load_dgl_graphs(path)
        with reading(path):
            return _split(GraphStore.from_graphs(self.some(graphs)), self.some(labels["g_label"].tolist()))


class ZINCFromSmiles(Published):
    """ZINC's task on graphs built from ``zinc12k/{train,val,test}.csv``, with the columns ``smiles`` and ``target``."""

    info = ZINC.info
    notes = ("Graphs and targets come from SMILES tables, not from the benchmark's own files.",)

    def files(self) -> list[Path]:
        found = [path for stem in STEMS if (path := find("zinc12k", f"{stem}.csv"))]
        if len(found) < len(STEMS):
            raise MissingData(
                "ZINCFromSmiles needs train.csv, val.csv and test.csv, with the columns smiles and target, in zinc12k/ "
                "under the folder that ZOO_DATA names. They cannot be downloaded; data._block_=ZINC can."
            )
        return found

    def build(self, files: list[Path]) -> list[Split]:
        return [self._from_table(path) for path in files]

    def _from_table(self, path: Path) -> Split:
        with reading(path) as file:
            table = pd.read_csv(file)
            table = table.iloc[self.sample(len(table))]
            graphs = build_all(zinc_graph, table["smiles"].tolist(), "Molecules")
            return _split(GraphStore.from_arrays(graphs), table["target"])
