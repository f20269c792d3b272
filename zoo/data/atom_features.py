"""dgllife's atom and bond features, for users' own molecules."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.data.arrays import GraphArrays
from zoo.data.smiles import molecule_graph, parse_smiles

if TYPE_CHECKING:
    from rdkit.Chem import Atom, Bond

ELEMENTS = ["C", "N", "O", "F", "P", "S", "Cl", "Br", "I", "B", "Si", "Na", "K"]
"""These have a column each. All others share one, and differ by mass."""
ATOM_WIDTH = 39
BOND_WIDTH = 12
PARALLEL_FROM = 20_000
"""Workers take seconds to start, since dgllife imports torch."""

# dgllife takes ten times longer over an atom than it takes to read the properties that its answer depends on. Few
# combinations of them occur, so it is asked once for each.
_atom_rows: dict[tuple[Any, ...], np.ndarray] = {}
_bond_rows: dict[tuple[Any, ...], np.ndarray] = {}


def featurized_graph(smiles: str) -> GraphArrays:
    """Every fragment is kept, so a salt differs from its parent.

    Example:
        >>> graph = featurized_graph("CC(=O)[O-].[Na+]")
        >>> graph.ndata["feat"].shape, graph.edata["feat"].shape
        ((5, 39), (6, 12))
    """
    return molecule_graph(parse_smiles(smiles), _atom_row, _bond_row, BOND_WIDTH, np.float32)


@cache
def featurizers() -> tuple[Any, Any]:
    """dgllife's functions from an atom, and from a bond, to a list of numbers."""
    from dgllife import utils

    atom = [
        partial(utils.atom_type_one_hot, allowable_set=list(ELEMENTS), encode_unknown=True),
        partial(utils.atom_degree_one_hot, allowable_set=list(range(6)), encode_unknown=True),
        utils.atom_total_num_H_one_hot,
        partial(utils.atom_hybridization_one_hot, encode_unknown=True),
        utils.atom_formal_charge,
        utils.atom_num_radical_electrons,
        utils.atom_is_aromatic,
        utils.atom_is_in_ring,
        utils.atom_mass,
        utils.atom_chirality_type_one_hot,
    ]
    bond = [utils.bond_type_one_hot, utils.bond_is_conjugated, utils.bond_is_in_ring, utils.bond_stereo_one_hot]
    return utils.ConcatFeaturizer(atom), utils.ConcatFeaturizer(bond)


def _atom_row(atom: Atom) -> np.ndarray:
    key = (
        atom.GetAtomicNum(),
        atom.GetIsotope(),
        atom.GetDegree(),
        atom.GetTotalNumHs(),
        atom.GetHybridization(),
        atom.GetFormalCharge(),
        atom.GetNumRadicalElectrons(),
        atom.GetIsAromatic(),
        atom.IsInRing(),
        atom.HasProp("_CIPCode") and atom.GetProp("_CIPCode"),
    )
    if key not in _atom_rows:
        _atom_rows[key] = np.array(featurizers()[0](atom), np.float32)
    return _atom_rows[key]


def _bond_row(bond: Bond) -> np.ndarray:
    key = bond.GetBondType(), bond.GetIsConjugated(), bond.IsInRing(), bond.GetStereo()
    if key not in _bond_rows:
        _bond_rows[key] = np.array(featurizers()[1](bond), np.float32)
    return _bond_rows[key]
