"""SMILES to graphs, in the atom and bond features of each benchmark."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.data.arrays import MAX_NODES, GraphArrays, size_fault

if TYPE_CHECKING:
    from rdkit.Chem import Atom, Bond, Mol

ZINC_ATOMS = [
    "C", "O", "N", "F", "C H1", "S", "Cl", "O -", "N H1 +", "Br", "N H3 +", "N H2 +", "N +", "N -", "S -", "I", "P",
    "O H1 +", "N H1 -", "O +", "S +", "P H1", "P H2", "C H2 -", "P +", "S H1 +", "C H1 -", "P H1 +",
]  # fmt: skip
OGB_ATOM_SIZES = [119, 5, 12, 12, 10, 6, 6, 2, 2]
OGB_BOND_SIZES = [5, 6, 2]
PARALLEL_FROM = 8192
"""Fewer small molecules are read before workers have started."""

_ATOM = re.compile(r"\[\d*([A-Za-z][a-z]?|\*)[^\[\]]*\]|(Cl|Br|[BCNOPSFIbcnops*])|\|[^|]*\|")


def parse_smiles(text: str) -> Mol:
    """Return the molecule, or raise a ``ValueError`` that says what is wrong with ``text``.

    Example:
        >>> parse_smiles("C(C)(C)(C)(C)C")
        Traceback (most recent call last):
        ValueError: not a valid molecule: Explicit valence for atom # 0 C, 5, is greater than permitted
    """
    from rdkit import Chem, rdBase

    smiles, *rest = text.split(maxsplit=1) or [""]
    if not smiles:
        raise ValueError("no SMILES")
    # RDKit would read the part before a space or a foreign character, and drop the rest in silence.
    if (rest and not rest[0].startswith("|")) or not (smiles.isascii() and smiles.isprintable()):
        raise ValueError("not valid SMILES: it has a space or a foreign character inside")
    if len(smiles) > MAX_NODES and (size := len(_ATOM.findall(smiles)) - smiles.count("[H]")) > MAX_NODES:
        raise ValueError(size_fault(size, "atoms"))
    with rdBase.BlockLogs():
        mol = Chem.MolFromSmiles(text.strip())
        if mol is None:
            raw = Chem.MolFromSmiles(text.strip(), sanitize=False)
            problems = Chem.DetectChemistryProblems(raw) if raw else []
            raise ValueError(f"not a valid molecule: {problems[0].Message()}" if problems else "not valid SMILES")
    if fault := size_fault(mol.GetNumAtoms(), "atoms"):  # now with the hydrogens that RDKit keeps as atoms
        raise ValueError(fault)
    return mol


def canonical_smiles(text: str) -> str:
    """One spelling for all ways to write a molecule; empty if ``text`` is none."""
    from rdkit import Chem

    try:
        return Chem.MolToSmiles(parse_smiles(text))
    except ValueError:
        return ""


def elements_of(smiles: str) -> set[str]:
    """The heavy elements in valid SMILES, read from the text.

    Example:
        >>> sorted(elements_of("Clc1cc[se]c1[13CH3].[Na+].[H+]"))
        ['C', 'Cl', 'Na', 'Se']
    """
    return {(bracketed or bare).capitalize() for bracketed, bare in set(_ATOM.findall(smiles))} - {"H", ""}


def molecule_graph(
    mol: Mol, atom_row: Callable[[Atom], Any], bond_row: Callable[[Bond], Any], bond_width: int
) -> GraphArrays:
    """A node for each atom, and an edge each way for each bond."""
    atoms = [mol.GetAtomWithIdx(index) for index in range(mol.GetNumAtoms())]  # GetAtoms() is three times slower
    bonds = [mol.GetBondWithIdx(index) for index in range(mol.GetNumBonds())]
    ends = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], np.int16).reshape(-1, 2)
    nodes = np.array([atom_row(atom) for atom in atoms], np.int64)
    edges = np.array([bond_row(bond) for bond in bonds], np.int64).reshape(-1, bond_width).repeat(2, axis=0)
    return GraphArrays(len(atoms), ends.ravel(), ends[:, ::-1].ravel(), {"feat": nodes}, {"feat": edges})


def coded_graph(smiles: str) -> GraphArrays:
    """Atoms, and bonds, get the same 64-bit code if they agree in all that :mod:`zoo.data.atom_features` reads."""

    def atom_code(atom: Atom) -> int:
        properties = (
            atom.GetAtomicNum(),
            atom.GetIsotope(),
            atom.GetDegree(),
            atom.GetTotalNumHs(),
            atom.GetHybridization(),
            2 * atom.GetFormalCharge(),  # Python hashes -1 and -2 alike
            atom.GetNumRadicalElectrons(),
            atom.GetIsAromatic(),
            atom.IsInRing(),
            atom.HasProp("_CIPCode") and ord(atom.GetProp("_CIPCode")[0]),
        )
        return hash(properties)

    def bond_code(bond: Bond) -> int:
        return hash((bond.GetBondType(), bond.GetIsConjugated(), bond.IsInRing(), bond.GetStereo()))

    return molecule_graph(parse_smiles(smiles), atom_code, bond_code, 1)


def graph_or_fault(to_graph: Callable[[str], GraphArrays], smiles: str) -> GraphArrays | str:
    try:
        return to_graph(smiles)
    except ValueError as error:
        return str(error)


def zinc_graph(smiles: str, atom_types: int = len(ZINC_ATOMS)) -> GraphArrays:
    """Atom types are ZINC's 28 kinds of symbol, explicit hydrogens and charge; bond types are Kekulé orders."""
    from rdkit import Chem

    def atom_type(atom: Atom) -> list[int]:
        hydrogens, charge = atom.GetNumExplicitHs(), atom.GetFormalCharge()
        kind = atom.GetSymbol() + (f" H{hydrogens}" if hydrogens else "") + " +" * charge + " -" * -charge
        if kind not in ZINC_ATOMS[:atom_types]:
            raise ValueError(f"ZINC has no atoms of the type '{kind}'")
        return [ZINC_ATOMS.index(kind)]

    def bond_type(bond: Bond) -> list[int]:
        if bond.GetBondType() not in (Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE):
            raise ValueError(f"ZINC has no {bond.GetBondType().name.lower()} bonds")
        return [int(bond.GetBondType())]

    mol = parse_smiles(smiles)
    Chem.Kekulize(mol, clearAromaticFlags=True)
    return molecule_graph(mol, atom_type, bond_type, 1)


def ogb_graph(smiles: str) -> GraphArrays:
    """The Open Graph Benchmark's nine atom and three bond categories. The last value of each means "other"."""

    def atom_row(atom: Atom) -> Sequence[int]:
        return (
            atom.GetAtomicNum() - 1,
            atom.GetChiralTag(),
            atom.GetTotalDegree(),
            atom.GetFormalCharge() + 5,
            atom.GetTotalNumHs(),
            atom.GetNumRadicalElectrons(),
            _HYBRIDISATIONS.get(atom.GetHybridization().name, -1),
            atom.GetIsAromatic(),
            atom.IsInRing(),
        )

    def bond_row(bond: Bond) -> Sequence[int]:
        stereo = bond.GetStereo()  # RDKit numbers "any" 1, and OGB puts it last
        return (
            _BOND_TYPES.get(bond.GetBondType().name, -1),
            {0: 0, 1: 5}.get(stereo, stereo - 1),
            bond.GetIsConjugated(),
        )

    graph = molecule_graph(parse_smiles(smiles), atom_row, bond_row, len(OGB_BOND_SIZES))
    for data, sizes in ((graph.ndata, np.array(OGB_ATOM_SIZES)), (graph.edata, np.array(OGB_BOND_SIZES))):
        data["feat"] = np.where((data["feat"] < 0) | (data["feat"] >= sizes), sizes - 1, data["feat"])
    return graph


_HYBRIDISATIONS = {"SP": 0, "SP2": 1, "SP3": 2, "SP3D": 3, "SP3D2": 4}
_BOND_TYPES = {"SINGLE": 0, "DOUBLE": 1, "TRIPLE": 2, "AROMATIC": 3}
