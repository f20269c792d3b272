"""New molecules from the pieces of known ones, to widen a library that is all drug-like."""

from typing import Any

import numpy as np

from zoo.data.chemistry.smiles import parse_smiles

CAPS = ("[H]", "C", "O", "N", "F", "Cl", "Br", "I")
BASIC_AMINE = "[NX3+0;!$(N~[!C]);!$(N-C=*);!$(N-C#*)]"


def recombined(first: str, second: str, seed: int) -> str:
    """Cut each molecule at a random bond outside its rings, and join a piece of one to a piece of the other.

    A third of the time a single atom takes the place of the second piece, which gives small molecules. A fifth of the
    time an amine is protonated, as some collections draw them.

    Example:
        >>> recombined("ClCl", "BrBr", seed=0)
        'ClBr'
    """
    from rdkit import Chem, rdBase

    rng = np.random.default_rng(seed)
    capped = rng.random() < 1 / 3
    with rdBase.BlockLogs():
        other = Chem.MolFromSmiles(f"[1*]{rng.choice(CAPS)}") if capped else _piece(second, rng, by_size=True)
        pieces = _piece(first, rng, by_size=not capped), other
        if not all(pieces):
            return first
        by_isotope = Chem.MolzipParams()
        by_isotope.label = Chem.MolzipLabel.Isotope
        mol = parse_smiles(Chem.MolToSmiles(Chem.molzip(*pieces, by_isotope)))
    if rng.random() < 1 / 5 and (amines := mol.GetSubstructMatches(Chem.MolFromSmarts(BASIC_AMINE))):
        atom = mol.GetAtomWithIdx(int(rng.choice(amines)[0]))
        atom.SetNumExplicitHs(atom.GetTotalNumHs() + 1)
        atom.SetFormalCharge(1)
    return Chem.MolToSmiles(mol)


def _piece(smiles: str, rng: np.random.Generator, *, by_size: bool) -> Any:
    """One side of a cut, with a dummy atom in place of the other. None if there is no bond to cut.

    ``by_size`` makes the larger side the likelier.
    """
    from rdkit import Chem

    mol = parse_smiles(smiles)
    if not (bonds := mol.GetSubstructMatches(Chem.MolFromSmarts("*-!@*"))):
        return None
    ends = rng.choice(bonds).tolist()
    cut = Chem.FragmentOnBonds(mol, [mol.GetBondBetweenAtoms(*ends).GetIdx()], dummyLabels=[(1, 1)])
    sides = zip(Chem.GetMolFrags(cut), Chem.GetMolFrags(cut, asMols=True), strict=True)
    pieces = [piece for atoms, piece in sides if {*ends} & {*atoms}]
    weights = np.array([piece.GetNumAtoms() ** 2 if by_size else 1 for piece in pieces])
    return pieces[rng.choice(2, p=weights / weights.sum())]


def skeleton(smiles: str) -> str:
    """A key that the salts, stereoisomers, isotopologues and protonation states of a substance share. Empty for none.

    It is the first block of the InChIKey of the largest fragment, so most tautomers share it too.

    Example:
        >>> skeleton("C[C@H](N)C(=O)O") == skeleton("[Na+].CC(N)C(=O)[O-]") != skeleton("NCCC(=O)O")
        True
    """
    from rdkit import Chem, rdBase

    try:
        pieces = Chem.GetMolFrags(parse_smiles(smiles), asMols=True)
    except ValueError:
        return ""
    with rdBase.BlockLogs():
        return Chem.MolToInchiKey(max(pieces, key=Chem.Mol.GetNumHeavyAtoms)).partition("-")[0]
