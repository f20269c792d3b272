"""dgllife's atom and bond features, for users' own molecules.

dgllife takes far longer over an atom than it takes to read the properties that its answer depends on, and few
combinations of them occur. So graphs are built with a code for each combination, and dgllife is asked once for each.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.smiles import parse_smiles
from zoo.data.store import GraphStore

ELEMENTS = ["C", "N", "O", "F", "P", "S", "Cl", "Br", "I", "B", "Si", "Na", "K"]
"""These have a column each. All others share one, and differ by mass."""
ATOM_WIDTH = 39
BOND_WIDTH = 12


def with_features(graphs: GraphStore, smiles: Sequence[str]) -> GraphStore:
    """Replace the codes in graphs that :func:`zoo.data.smiles.coded_graph` made from these ``smiles``."""
    atom, bond = featurizers()
    molecule = cache(lambda graph: parse_smiles(smiles[graph]))

    def decode(codes: Tensor, counts: Tensor, width: int, row: Callable[[Any, int], list[float]]) -> dict[str, Tensor]:
        _, examples, kinds = np.unique(codes.numpy().ravel(), return_index=True, return_inverse=True)
        ends = counts.cumsum(0).numpy()
        owners = np.asarray(np.searchsorted(ends, examples, side="right"))
        places = examples - (ends - counts.numpy())[owners]
        rows = [row(molecule(graph), place) for graph, place in zip(owners.tolist(), places.tolist(), strict=True)]
        return {"feat": torch.from_numpy(np.array(rows, np.float32).reshape(-1, width)[kinds])}

    return replace(
        graphs,
        ndata=decode(graphs.ndata["feat"], graphs.node_counts, ATOM_WIDTH, lambda m, at: atom(m.GetAtomWithIdx(at))),
        edata=decode(
            graphs.edata["feat"], graphs.edge_counts, BOND_WIDTH, lambda m, at: bond(m.GetBondWithIdx(at // 2))
        ),
    )


@cache
def featurizers() -> tuple[Any, Any]:
    """dgllife's functions from an atom, and from a bond, to a list of numbers. ``coded_graph`` must read all
    that these do.
    """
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
