"""The atom and bond categories of ZINC and of the Open Graph Benchmark."""

from typing import Any

import numpy as np

from zoo.data.arrays import GraphArrays
from zoo.data.chemistry.smiles import molecule_graph, parse_smiles

ZINC_ATOMS = [
    "C", "O", "N", "F", "C H1", "S", "Cl", "O -", "N H1 +", "Br", "N H3 +", "N H2 +", "N +", "N -", "S -", "I", "P",
    "O H1 +", "N H1 -", "O +", "S +", "P H1", "P H2", "C H2 -", "P +", "S H1 +", "C H1 -", "P H1 +",
]  # fmt: skip
OGB_ATOM_SIZES = [119, 5, 12, 12, 10, 6, 6, 2, 2]
OGB_BOND_SIZES = [5, 6, 2]
_HYBRIDISATIONS = {"SP": 0, "SP2": 1, "SP3": 2, "SP3D": 3, "SP3D2": 4}
_BOND_TYPES = {"SINGLE": 0, "DOUBLE": 1, "TRIPLE": 2, "AROMATIC": 3}


def zinc_graph(smiles: str, atom_types: int = len(ZINC_ATOMS)) -> GraphArrays:
    """Atom types are ZINC's 28 kinds of symbol, explicit hydrogens and charge; bond types are Kekulé orders."""
    from rdkit import Chem

    def atom_type(atom: Any) -> int:
        hydrogens, charge = atom.GetNumExplicitHs(), atom.GetFormalCharge()
        kind = atom.GetSymbol() + (f" H{hydrogens}" if hydrogens else "") + " +" * charge + " -" * -charge
        if kind not in ZINC_ATOMS[:atom_types]:
            raise ValueError(f"ZINC has no atoms of the type '{kind}'")
        return ZINC_ATOMS.index(kind)

    def bond_type(bond: Any) -> int:
        if bond.GetBondType() not in (Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE):
            raise ValueError(f"ZINC has no {bond.GetBondType().name.lower()} bonds")
        return bond.GetBondType()

    mol = parse_smiles(smiles)
    Chem.Kekulize(mol, clearAromaticFlags=True)
    return molecule_graph(mol, [atom_type], [bond_type], np.int64)


def ogb_graph(smiles: str) -> GraphArrays:
    """The Open Graph Benchmark's nine atom and three bond categories. The last value of each means "other"."""
    from rdkit.Chem import Atom, Bond

    of_atoms = [lambda atom: atom.GetAtomicNum() - 1, Atom.GetChiralTag, Atom.GetTotalDegree]
    of_atoms += [lambda atom: atom.GetFormalCharge() + 5, Atom.GetTotalNumHs, Atom.GetNumRadicalElectrons]
    of_atoms += [lambda atom: _HYBRIDISATIONS.get(atom.GetHybridization().name, -1), Atom.GetIsAromatic, Atom.IsInRing]
    of_bonds = [
        lambda bond: _BOND_TYPES.get(bond.GetBondType().name, -1),
        lambda bond: {0: 0, 1: 5}.get(stereo := bond.GetStereo(), stereo - 1),  # OGB puts "any" last
        Bond.GetIsConjugated,
    ]
    graph = molecule_graph(parse_smiles(smiles), of_atoms, of_bonds, np.int64)
    for data, sizes in ((graph.ndata, np.array(OGB_ATOM_SIZES)), (graph.edata, np.array(OGB_BOND_SIZES))):
        data["feat"] = np.where((data["feat"] < 0) | (data["feat"] >= sizes), sizes - 1, data["feat"])
    return graph
