"""The atom and bond features of users' own molecules. Those of version 1 are DGL-LifeSci's.

A molecule is read into a few small integers for each atom and bond, and these are spread out for many at once.
"""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from zoo.data.arrays import GraphArrays
from zoo.data.chemistry.smiles import molecule_graph, spelling, substance

ELEMENTS = (6, 7, 8, 9, 15, 16, 17, 35, 53, 5, 14, 11, 19)
"""These have a column each. All others share one, and differ by mass."""
ATOM_WIDTHS, BOND_WIDTH = {1: 39, 2: 44}, 12
TRAITS = {32: "a charge", 33: "a radical", 34: "an aromatic ring", 35: "a ring"}
"""What some of the atoms' columns stand for."""
CIP_EFFORT = 100_000
"""The most comparisons spent on one molecule's stereo labels. A symmetric cage could take minutes."""


def coded_graph(text: str, version: int, mol: Any = None) -> GraphArrays:
    """``mol`` is the :func:`substance` of ``text``, if that is at hand. What the text cannot hold is not asked for."""
    from rdkit.Chem import Atom, Bond
    from rdkit.Chem.rdCIPLabeler import AssignCIPLabels

    mol, has_stereo = mol or substance(text, version), re.search(r"[@/\\|]", text)
    isotope: Any = Atom.GetIsotope if re.search(r"\[\d", text) else None
    if version > 1 and isotope:
        mol, isotope = _without_isotopes(mol), lambda atom: atom.GetIntProp("neutrons")
    if version > 1 and has_stereo:  # this also labels the cis and trans of a ring
        with suppress(RuntimeError):
            AssignCIPLabels(mol, maxRecursiveIterations=CIP_EFFORT)
    label = (lambda atom: atom.HasProp("_CIPCode") and ord(atom.GetProp("_CIPCode")[0])) if has_stereo else None
    of_atoms: list[Any] = [
        Atom.GetAtomicNum,
        Atom.GetDegree,
        Atom.GetTotalNumHs,
        Atom.GetHybridization,
        Atom.GetFormalCharge,
    ]
    of_atoms += [Atom.GetNumRadicalElectrons if "[" in text or "|" in text else None, Atom.GetIsAromatic, Atom.IsInRing]
    of_bonds = [Bond.GetBondType, Bond.GetIsConjugated, Bond.IsInRing, Bond.GetStereo if has_stereo else None]
    graph = molecule_graph(mol, [*of_atoms, isotope, label, None], of_bonds, np.int16)
    for group in mol.GetStereoGroups():
        graph.ndata["feat"][[atom.GetIdx() for atom in group.GetAtoms()], -1] = group.GetGroupType()
    return graph


def read_molecule(text: str, version: int, scaffold: bool, graph: bool) -> tuple[str, str, str, GraphArrays | None]:
    """Why ``text`` is no molecule; or its canonical SMILES and, if asked for, its scaffold's and its graph.

    The graph is in the canonical order, so that training draws the same dropout masks for every spelling.
    """
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    try:
        name = spelling(mol := substance(text, version))
    except ValueError as error:
        return str(error), "", "", None
    rings = MurckoScaffoldSmiles(mol=mol) if scaffold else ""
    if not graph or version < 2:
        return "", name, rings, coded_graph(text, version, mol) if graph else None
    if "|" in name or re.search(r"\[\d", name):
        return "", name, rings, coded_graph(name, version)
    order = np.fromstring(mol.GetProp("_smilesAtomOutputOrder").strip("[,]"), np.int16, sep=",")
    size, src, dst, ndata, edata = coded_graph(name, version, mol)
    src, dst = (order.argsort().astype(np.int16)[ends] for ends in (src, dst))
    edges = np.lexsort((dst, src))
    return (
        "",
        name,
        rings,
        GraphArrays(size, src[edges], dst[edges], {"feat": ndata["feat"][order]}, {"feat": edata["feat"][edges]}),
    )


def atom_features(codes: np.ndarray, version: int) -> np.ndarray:
    from rdkit.Chem import Atom, HybridizationType

    def mass(kind: int) -> float:
        (atom := Atom(kind % 128)).SetIsotope(kind // 128)
        return atom.GetMass() * 0.01

    element, degree, hydrogens, hybridisation, *plain, isotope, label, group = codes.T
    kinds, kind_of = np.unique(element + 128 * isotope.astype(int) * (version < 2), return_inverse=True)
    shapes = [HybridizationType.names[name] for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2")]
    columns = [*_one_hot(element, ELEMENTS), *_one_hot(degree, range(6)), *_one_hot(hydrogens, range(5))[:-1]]
    columns += [*_one_hot(hybridisation, shapes), *plain, np.array([*map(mass, kinds.tolist())])[kind_of]]
    columns += [*_one_hot(label, b"RSrs")[:-1], *_one_hot(group, (1, 2))[:-1], isotope]
    return np.array(columns[: ATOM_WIDTHS[version]], np.float32).T


def bond_features(codes: np.ndarray) -> np.ndarray:
    order, conjugated, in_ring, stereo = codes.T
    columns = [*_one_hot(order, (1, 2, 3, 12))[:-1], conjugated, in_ring, *_one_hot(stereo, range(6))[:-1]]
    return np.array(columns, np.float32).T


def _one_hot(values: np.ndarray, choices: Any) -> list[np.ndarray]:
    """A column for each choice, and one for the rest."""
    columns = [values == choice for choice in choices]
    return [*columns, ~np.any(columns, 0)]


def _without_isotopes(mol: Any) -> Any:
    """Count each atom's extra neutrons, with those of its hydrogens, so that deuterium is no node of its own."""
    from rdkit import Chem

    extra = [0] * mol.GetNumAtoms()
    for atom in mol.GetAtoms():
        if isotope := atom.GetIsotope():
            owner = atom.GetNeighbors()[0] if atom.GetAtomicNum() == atom.GetDegree() == 1 else atom
            extra[owner.GetIdx()] += isotope - Chem.GetPeriodicTable().GetMostCommonIsotope(atom.GetAtomicNum())
            atom.SetIsotope(0)
    for atom, count in zip(mol.GetAtoms(), extra, strict=True):
        atom.SetIntProp("neutrons", count)
    Chem.AssignStereochemistry(mol := Chem.RemoveHs(mol), cleanIt=True, force=True)
    return mol
