"""Give each row of a user's data its part: a position in ``PARTS``, or -1 for none."""

import re
from collections.abc import Sequence

import numpy as np

from zoo.data.dataset import PARTS
from zoo.data.io.numbers import read_matrix
from zoo.data.io.tables import Columns, Header, loose
from zoo.data.user.label_cells import MISSING
from zoo.errors import ZooError

_PART_NAMES = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}
_MASK = re.compile(f"({'|'.join(_PART_NAMES)})masks?(\\d*)")
SPLIT_COLUMN = re.compile("(data)?(split|set)|subset|partition|fold")


def split_columns(header: Header, split: str, methods: Sequence[str]) -> list[str]:
    """The columns that may give the split: the one that is named, or for ``auto`` the masks and likely names."""
    if split not in methods and not header.has(split):
        raise ZooError(f"data.split: '{split}' is not {' or '.join(methods)}, nor a column of {header.source}")
    likely = [name for name in header.names if _MASK.fullmatch(loose(name)) or SPLIT_COLUMN.fullmatch(loose(name))]
    return likely if split == "auto" else [] if split in methods else [split]


def given_parts(columns: Columns, names: list[str], split: str, rows: np.ndarray, seed: int) -> tuple[np.ndarray, str]:
    """The parts of these rows and what gave them, which is empty if nothing does. The seed picks among several."""
    if split == "auto" and (masks := {name: found for name in names if (found := _MASK.fullmatch(loose(name)))}):
        parts, numbers = np.full(len(rows), -1), sorted({found[2] for found in masks.values()})
        masks = {name: found for name, found in masks.items() if found[2] == numbers[seed % len(numbers)]}
        for name, (part, _) in ((name, found.groups()) for name, found in masks.items()):
            cells = columns.cells[name]
            cells = [cell or "0" for cell in cells] if isinstance(cells, list) else cells
            flags = read_matrix(columns._replace(cells={name: cells}), name)
            flags = flags[rows, seed % flags.shape[1]]
            for at in np.flatnonzero(~np.isin(flags, (0, 1)) | ((flags == 1) & (parts >= 0))):
                fault = (
                    f"is in {name} and in {PARTS[parts[at]]}" if flags[at] == 1 else f"needs True or False in '{name}'"
                )
                raise ZooError(f"{columns.place(rows[at])}: this row {fault}")
            parts[flags == 1] = _PART_NAMES[part]
        return parts, ", ".join(masks)
    for name in names:
        said = [str(columns.cells[name][row]) for row in rows]
        words = {
            cell: re.sub("(data)?(set)?$", "", loose(cell)) * (cell.casefold() not in MISSING) for cell in set(said)
        }
        cells = [words[cell] for cell in said]
        if name == split or {"train", "training"} & set(cells):
            for at in (at for at, cell in enumerate(cells) if cell and cell not in _PART_NAMES):
                raise ZooError(
                    f"{columns.place(rows[at])}: '{name}' must be train, valid or test, not '{said[at]}'. "
                    "data.split=random ignores the column."
                )
            return np.array([_PART_NAMES.get(cell, -1) for cell in cells]), f"the column '{name}'"
    return np.zeros(len(rows), int), ""


def random_parts(groups: np.ndarray, kinds: np.ndarray | None, fractions: np.ndarray, seed: int) -> np.ndarray:
    """Split so that rows of one group stay together, and each part gets its share of each kind."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order, later = np.random.default_rng(seed).permutation(len(first)), range(1, len(fractions))
    part_of = np.zeros(len(order), np.int64)
    if kinds is not None:
        kinds, position = kinds[first], np.zeros(len(order))
        for members in (order[kinds[order] == kind] for kind in np.unique(kinds)):
            count = len(members)
            position[members] = (np.arange(count) + 0.5) / count
            if count >= len(fractions):  # however rare, it is in every part
                places = [max(1, min(count - len(later), round(count * fractions[0]))), -1]
                part_of[members[places[: len(later)]]] = later
        order = order[np.argsort(position[order], kind="stable")]
    for part in reversed(later):
        missing = max(1, round(fractions[part] * len(order))) - (part_of == part).sum()
        part_of[order[part_of[order] == 0][::-1][: max(0, missing)]] = part
    return part_of[group_of]


def parts_by_size(groups: np.ndarray, fractions: Sequence[float], seed: int | None = None) -> np.ndarray:
    """The scaffold split of DeepChem and DGL-LifeSci: largest first, each group goes to the first part with room.

    With a seed it is Yang et al.'s (arXiv:1904.01561): groups that fit into half of each part come in a random order.
    """
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    room, held = [int(share * len(groups)) for share in (fractions[0], fractions[0] + fractions[1])], [0, 0, 0]
    part_of = np.zeros(len(sizes), np.int64)
    order = np.lexsort((first, sizes))[::-1]
    if seed is not None:
        np.random.default_rng(seed).shuffle(order[(sizes > min(fractions) * len(groups) / 2).sum() :])
    for group in order:
        part_of[group] = 0 if held[0] + sizes[group] <= room[0] else 1 + (sum(held[:2]) + sizes[group] > room[1])
        held[part_of[group]] += sizes[group]
    return part_of[group_of]
