"""MoleculeNet's tables (Wu et al., 2018), which the zoo reads as it reads a user's."""

from pathlib import Path
from typing import NamedTuple

from zoo.data.io.downloads import Remote
from zoo.data.published.base import published

URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"


class Scored(NamedTuple):
    file: str
    target: str


SCORED = {
    "esol": Scored("delaney-processed.csv", "measured log solubility in mols per litre"),
    "freesolv": Scored("SAMPL.csv", "expt"),
    "lipophilicity": Scored("Lipophilicity.csv", "exp"),
    "bace": Scored("bace.csv", "Class"),
    "bbbp": Scored("BBBP.csv", "p_np"),
}
"""The sets of the benchmark. Pretraining sees none of their molecules."""


def tables(*names: str) -> list[Path]:
    return published("moleculenet", [Remote(name, f"{URL}/{name}") for name in names])


def smiles_column(header: list[str]) -> str:
    """BACE's is called ``mol`` in some copies."""
    return next(name for name in header if name.lower() in ("smiles", "mol"))
