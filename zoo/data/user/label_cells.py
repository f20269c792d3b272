"""What the cells of a label column say: numbers, bounds, lists, names or nothing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zoo.data.io.numbers import Decimal, holds_lists, list_items, read_numbers, to_number
from zoo.data.io.tables import Columns
from zoo.errors import ZooError

MISSING = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "n.a.", "nan", "nd", "n.d.", "null"}
MISSING |= {"--", "<na>"}

_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_SPREADSHEET_ERROR = re.compile(r"#[\w/ ]+[!?]|Err:\d+")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # NFKC would also make 102 of a ten squared
SIDES = dict.fromkeys([">", ">=", ">>", "≥"], 1) | dict.fromkeys(["<", "<=", "<<", "≤"], -1)
_ITEM = r"[-+\d.e]|nan|none|true|false"
_SIGN = re.compile(r"\s*([<>≤≥=]*)\s*(.*)", re.DOTALL)


class Target(NamedTuple):
    name: str
    text: np.ndarray
    """Each cell, or "" if it says that there is no label."""
    numbers: np.ndarray
    sides: np.ndarray
    """1 where the truth is at least the number, and -1 where it is at most that."""

    def only(self, rows: np.ndarray) -> "Target":
        return Target(self.name, self.text * rows, np.where(rows, self.numbers, np.nan), self.sides * rows)


def read_targets(
    columns: Columns, name: str, missing: Sequence[object] | None, decimal: Decimal, from_dgl: bool, bounds: bool
) -> Iterator[Target]:
    """Read a column as one target, or as one for each item if its cells are lists."""
    cells, said = columns.cells[name], {str(value).casefold() for value in missing or ()}
    if isinstance(cells, np.ndarray):
        matrix = cells.reshape(len(cells), -1).astype(np.float64)
        marks = np.array([to_number(value, "point") for value in said], np.float32)
        matrix[np.isinf(matrix) | np.isin(matrix.astype(np.float32), marks)] = np.nan
        for at, numbers in enumerate(matrix.T):
            own = f"{name}_{at}" if matrix.shape[1] > 1 else name
            yield Target(own, np.where(np.isnan(numbers), "", "1").astype(object), numbers, np.zeros(len(numbers)))
        return
    tidy = {cell: " ".join(unicodedata.normalize("NFC", cell).translate(_NARROW).split()) for cell in set(cells)}
    blank = _blanks(set(tidy.values()), said, missing is None, columns.source + f": '{name}'")
    text = [("" if tidy[cell] in blank else tidy[cell]) for cell in cells]
    column, spellings = columns._replace(cells={name: text}), set(text) - {""}
    listed = [cell for cell in spellings if re.fullmatch(rf"(?i)[\[(]?(?:{_ITEM}|[\s,])*[\])]?", cell)]
    doubt = from_dgl and column.delimiter == ","
    if 2 * len(listed) > len(spellings) and holds_lists(column, name, decimal, doubt=doubt):
        items = [list_items(cell) if cell else [] for cell in text]
        width = len(next(filter(None, items)))
        for row in (row for row, own in enumerate(items) if len(own) not in (0, width)):
            raise ZooError(f"{columns.place(row)}: '{name}' must hold {width} numbers in every row, not '{text[row]}'")
        for at in range(width):
            own = f"{name}_{at}" if width > 1 else name
            column = columns._replace(cells={own: [item[at] if item else "" for item in items]})
            yield from read_targets(column, own, missing, "point", from_dgl=False, bounds=bounds)
        return
    signs = {cell: _SIGN.fullmatch(cell).groups() if bounds else ("", cell) for cell in (*spellings, "")}  # type: ignore[union-attr]
    numbers = read_numbers(columns._replace(cells={name: [signs[cell][1] for cell in text]}), name, decimal)
    sides = np.array([SIDES.get(signs[cell][0], 0) for cell in text])
    gone = np.isin(numbers, [to_number(value, "point") for value in said])
    yield Target(name, np.array(text, object) * ~gone, np.where(gone, np.nan, numbers), sides)


def _blanks(spellings: set[str], said: set[str], ask: bool, where: str) -> set[str]:
    """The spellings that mean no label. Some are classes in the right company, such as sodium beside potassium."""
    blank = {cell for cell in spellings if cell.casefold() in MISSING or _SPREADSHEET_ERROR.fullmatch(cell)}
    names = spellings - blank
    if names and not any(re.search(r"\d", name) for name in names - {"-1"}) and names != {"-1"}:
        blank = (blank | {"-1"}) - {"Na", "Nd"} - (_DASHES if any("+" in name for name in names) else set())
        doubtful = {cell for cell in blank if cell.casefold() in ("na", "nd")} if max(map(len, names)) == 2 else set()
        if "None" in names and all(name.islower() or name in ("None", "True", "False") for name in names):
            doubtful, blank = doubtful | {"None"}, blank | {"None"}
        if doubtful and ask and doubtful - said:
            raise ZooError(
                f"{where} has '{min(doubtful)}', which may be a class or a missing label. "
                f"Set data.missing=[] for a class, or data.missing=[{min(doubtful)}]."
            )
        blank -= doubtful
    return blank | {cell for cell in spellings if cell.casefold() in said}
