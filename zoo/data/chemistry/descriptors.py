"""Labels that need no laboratory: what RDKit computes from a molecule's structure."""

from typing import Any

import numpy as np

MACCS_KEYS = 166
MORGAN = 256


def descriptor_names() -> list[str]:
    return [
        *_descriptors(),
        *(f"MACCS_{key}" for key in range(1, MACCS_KEYS + 1)),
        *(f"Morgan_{k}" for k in range(MORGAN)),
    ]


def descriptor_values(mol: Any) -> np.ndarray:
    """NaN where a descriptor is not defined, as partial charges are for most metals."""
    from rdkit import rdBase
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
    from rdkit.Chem.rdMolDescriptors import GetMACCSKeysFingerprint

    def computed(function: Any) -> float:
        try:
            return function(mol)
        except (ArithmeticError, RuntimeError, ValueError):
            return np.nan

    with rdBase.BlockLogs():
        values = np.array(
            [
                *map(computed, _descriptors().values()),
                *list(GetMACCSKeysFingerprint(mol))[1:],
                *GetMorganGenerator(radius=2, fpSize=MORGAN).GetFingerprintAsNumPy(mol),
            ]
        )
    return np.where(np.isfinite(values), values, np.nan).astype(np.float32)


def _descriptors() -> dict[str, Any]:
    from rdkit.Chem.Descriptors import descList

    return {name: function for name, function in descList if name != "Ipc"}  # it grows exponentially with size
