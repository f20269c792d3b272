"""SMILES to molecules, with one form for all spellings of a substance."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np

from zoo.data.arrays import MAX_NODES, GraphArrays, size_fault

Getter = Callable[[Any], int] | None
"""None gives zeros."""
PARALLEL_FROM = 8192
"""Fewer small molecules are read before workers have started."""

_ATOM = re.compile(r"\[\d*([A-Za-z][a-z]?|\*)[^\[\]]*\]|(Cl|Br|[BCNOPSFIbcnops*])|\|[^|]*\|")


def parse_smiles(text: str) -> Any:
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


def substance(text: str, version: int) -> Any:
    """The molecule without atom-map numbers, and with one drawing of a racemate or of a group such as a sulfoxide.

    Version 1 takes it as it is written.
    """
    from rdkit import Chem, rdBase

    if version < 2:
        return parse_smiles(text)
    mol = parse_smiles(re.sub(r":\d+]", "]", text))
    if re.search(r"[|,]r[|,]", text) and not mol.GetStereoGroups():  # the older mark of a racemate
        mol, centres = Chem.RWMol(mol), [atom.GetIdx() for atom in mol.GetAtoms() if atom.GetChiralTag()]
        mol.SetStereoGroups([Chem.CreateStereoGroup(Chem.StereoGroupType.STEREO_AND, mol, centres)] if centres else [])
    sulfoxide, normalizer = _charge_rules()
    if ("+" in text and re.search(r"-\d?]", text)) or mol.HasSubstructMatch(sulfoxide):
        with rdBase.BlockLogs():
            mol = Chem.MolFromSmiles(spelling(normalizer.normalize(mol))) or mol
    return Chem.MolFromSmiles(spelling(mol)) or mol if mol.GetStereoGroups() else mol


def spelling(mol: Any) -> str:
    """Canonical SMILES, which also say which stereocentres are racemic or relative."""
    from rdkit import Chem

    if not mol.GetStereoGroups():
        return Chem.MolToSmiles(mol)
    mol = Chem.RWMol(mol)
    mol.SetStereoGroups([group for group in mol.GetStereoGroups() if group.GetGroupType()])  # absolute is the default
    return Chem.MolToCXSmiles(mol, Chem.SmilesWriteParams(), Chem.CXSmilesFields.CX_ENHANCEDSTEREO)


@cache
def _charge_rules() -> tuple[Any, Any]:
    from rdkit import Chem
    from rdkit.Chem.MolStandardize import rdMolStandardize

    return Chem.MolFromSmarts("[SX3]=O"), rdMolStandardize.Normalizer()


def elements_of(smiles: str) -> set[str]:
    """The heavy elements in valid SMILES, read from the text.

    Example:
        >>> sorted(elements_of("Clc1cc[se]c1[13CH3].[Na+].[H+]"))
        ['C', 'Cl', 'Na', 'Se']
    """
    return {(bracketed or bare).capitalize() for bracketed, bare in set(_ATOM.findall(smiles))} - {"H", ""}


def molecule_graph(mol: Any, of_atoms: Sequence[Getter], of_bonds: Sequence[Getter], dtype: Any) -> GraphArrays:
    """A node for each atom and an edge each way for each bond, with a column of ``feat`` for each getter."""
    from rdkit.Chem import Bond

    atoms = [*map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))]  # GetAtoms() is three times slower
    bonds = [*map(mol.GetBondWithIdx, range(mol.GetNumBonds()))]

    def table(getters: Sequence[Getter], items: list[Any]) -> np.ndarray:
        cells = chain.from_iterable(map(getter, items) if getter else repeat(0, len(items)) for getter in getters)
        return np.fromiter(cells, dtype).reshape(len(getters), len(items)).T

    ends, edges = table([Bond.GetBeginAtomIdx, Bond.GetEndAtomIdx], bonds), table(of_bonds, bonds).repeat(2, axis=0)
    return GraphArrays(
        len(atoms), ends.ravel(), ends[:, ::-1].ravel(), {"feat": table(of_atoms, atoms)}, {"feat": edges}
    )
