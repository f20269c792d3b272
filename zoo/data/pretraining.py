"""A library of molecules, labelled with computed descriptors."""

from contextlib import suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from zoo.data.arrays import GraphArrays, build_all
from zoo.data.chemistry import features
from zoo.data.chemistry.descriptors import descriptor_names, descriptor_values
from zoo.data.chemistry.recombining import recombined, skeleton
from zoo.data.chemistry.smiles import parse_smiles
from zoo.data.dataset import DataInfo, Split, Splits
from zoo.data.io.downloads import Remote
from zoo.data.io.files import reading
from zoo.data.published.base import Published, published
from zoo.data.published.moleculenet import SCORED, smiles_column, tables
from zoo.data.store import GraphStore
from zoo.data.user.molecules import with_features
from zoo.stack import installed_version

MOSES_URL = "https://media.githubusercontent.com/media/molecularsets/moses/master/data/test.csv"
VERSION, MAX_ATOMS, HELD_OUT = 2, 80, 1000
SMALLEST_SPREAD = 0.2
"""Standardised by its own spread, a rare group's count would outweigh all else in the few molecules that have it."""


class MoleculeDescriptors(Published):
    """Molecules to pretrain on, labelled with RDKit's descriptors and MACCS keys (after CheMeleon, arXiv:2506.15792).

    It has the varied molecules of NCI's sample, Tox21 and ClinTox, a quarter from MOSES, and for the rest pieces of
    these that are joined at random. It has none of ESOL, FreeSolv, Lipophilicity, BACE or BBBP, in any salt form.

    Args:
        molecules: How many to draw. Repeats are then left out.
    """

    def __init__(self, *, molecules: int = 120_000, limit: int | None = None) -> None:
        super().__init__(limit=limit)
        if molecules < 30:
            raise ValueError(f"molecules must be at least 30, got {molecules}")
        self.molecules, self.rdkit = min(molecules, 30 * (limit or molecules)), installed_version("rdkit")

    def describe(self) -> DataInfo:
        names, widths = descriptor_names(), (features.ATOM_WIDTHS[VERSION], features.BOND_WIDTH)
        inputs = {"molecules": "dgllife", "version": VERSION}
        return DataInfo(type(self).__name__, *widths, len(names), "graph", "mse", "rmse", names, inputs=inputs)

    def files(self) -> list[Path]:
        nci = Path(str(resources.files("rdkit") / "Data" / "NCI" / "first_5K.smi"))
        others = tables("tox21.csv.gz", "clintox.csv.gz", *(each.file for each in SCORED.values()))
        return [*published("moses", [Remote("test.csv", MOSES_URL)]), nci, *others]

    def smiles(self, files: list[Path]) -> list[str]:
        """The library, shuffled."""
        (moses, nci, tox21, clintox, *scored), rng = map(_read_smiles, files), np.random.default_rng(0)
        varied = rng.permutation([*nci, *tox21, *clintox])[: self.molecules // 4].tolist()
        real = [*varied, *rng.permutation(moses)[: self.molecules // 4].tolist()]
        chances = np.where(np.arange(len(real)) < len(varied), 2 / len(varied), 1 / (len(real) - len(varied)))
        parents = rng.choice(len(real), (self.molecules - len(real), 2), p=chances / chances.sum())
        orders = [(real[first], real[second], seed) for seed, (first, second) in enumerate(parents)]
        library = [*real, *build_all(_child, orders, "Recombining")]
        barred = [text for own in scored for text in own]
        keys = build_all(skeleton, ["", *barred, *library], "Comparing")
        is_new = ~pd.Series(keys).duplicated().to_numpy()[1 + len(barred) :]
        return [library[row] for row in rng.permutation(np.flatnonzero(is_new))]

    def build(self, files: list[Path]) -> list[Split]:
        built = [each for each in build_all(_labelled, self.smiles(files), "Descriptors") if each]
        held = min(HELD_OUT, len(built) // 10)
        parts = (
            zip(*self.some(part), strict=True) for part in (built[2 * held :], built[:held], built[held : 2 * held])
        )
        return [Split(GraphStore.from_arrays(graphs), torch.from_numpy(np.stack(y)), "graph") for graphs, y in parts]

    def load(self, seed: int) -> Splits:
        train, valid, test = (replace(split, graphs=with_features(split.graphs, VERSION)) for split in self.built)
        info, labels = self.describe(), train.labels.numpy()
        inputs = info.inputs | {"largest": int(train.graphs.node_counts.max())}
        for kind, data in ("node", train.graphs.ndata), ("edge", train.graphs.edata):
            reach = data["feat"].abs().amax(0)  # the features stay as they are, but for those that were never seen
            scaling = {"middle": torch.zeros_like(reach), "factor": reach.sign(), "reach": reach}
            inputs[f"{kind}_scaling"] = {name: values.tolist() for name, values in scaling.items()}
        mean, std = np.nanmean(labels, 0, float), np.nanstd(labels, 0, float).clip(SMALLEST_SPREAD)
        return Splits(
            replace(info, target_mean=mean.tolist(), target_std=std.tolist(), inputs=inputs), train, valid, test
        )


def _read_smiles(path: Path) -> list[str]:
    with reading(path) as file:
        table = pd.read_table(file, names=["smiles", "name"]) if path.suffix == ".smi" else pd.read_csv(file)
        return table[smiles_column(list(table))].dropna().tolist()


def _child(order: tuple[str, str, int]) -> str:
    with suppress(ValueError, RuntimeError):  # a parent or the child is no valid molecule
        return recombined(*order)
    return ""


def _labelled(smiles: str) -> tuple[GraphArrays, np.ndarray] | None:
    _, name, _, graph = features.read_molecule(smiles, VERSION, scaffold=False, graph=True)
    return (graph, descriptor_values(parse_smiles(name))) if graph and graph.num_nodes <= MAX_ATOMS else None
