"""Read a column of numbers or of lists of them, written with decimal points or with decimal commas."""

import math
import re
from contextlib import suppress
from typing import Literal, TypeAlias, get_args

import numpy as np

from zoo.data.io.tables import Columns
from zoo.errors import ZooError

Mark: TypeAlias = Literal["point", "comma"]
Decimal: TypeAlias = Mark | None

DECIMAL_OPTION = "with data.decimal (--decimal when predicting)"

_WITH_POINT = re.compile(r"[+-]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(\D|$))")
_TRUTH = re.compile(r"\b(?:(true|yes)|false|no)\b", re.IGNORECASE)
_SWAP_MARKS = str.maketrans(",.", ".,")
_LARGEST = float(np.finfo(np.float32).max)


def read_numbers(columns: Columns, name: str, decimal: Decimal = None) -> np.ndarray:
    """Return a column as float64, with NaN for each cell that is no number.

    The column as a whole shows which decimal mark it uses. If it does not, as when all its cells are like ``1,234``,
    the mark that goes with the file's separator is taken, and the other needs ``decimal``.
    """
    cells, usual = columns.cells[name], "," if columns.delimiter == ";" else "."
    if decimal == "point" or (usual == "." and not decimal):
        with suppress(ValueError):  # plain numbers throughout need no second look
            if "_" not in "".join(cells) and (abs(plain := np.array(cells, float)) < _LARGEST).all():
                return plain
    readings = {cell: (to_number(cell, "point"), to_number(cell, "comma")) for cell in set(cells)}
    point, comma = np.array([readings[cell] for cell in cells]).reshape(-1, 2).T
    if decimal:
        return point if decimal == "point" else comma
    only_point, only_comma = (np.flatnonzero(np.isnan(b) & ~np.isnan(a)) for a, b in ((point, comma), (comma, point)))
    if len(only_point) and len(only_comma):
        first, other = sorted([only_point[0], only_comma[0]])
        raise ZooError(
            f"{columns.place(other)}: '{name}' has '{cells[other]}' here and '{cells[first]}' on line "
            f"{columns.lines[first]}. Use decimal points or decimal commas throughout."
        )
    doubtful, unusual = np.flatnonzero(np.abs(point - comma) > 0), len(only_comma if usual == "." else only_point)
    against = [row for row in doubtful if usual in cells[row]] if unusual else []
    if (len(only_point) or len(only_comma)) and len(against) <= unusual:  # a stray cell must not outvote many
        return point if len(only_point) else comma
    for row in against or doubtful:
        if against or usual not in cells[row]:
            raise ZooError(
                f"{columns.place(row)}: '{cells[row]}' in '{name}' may mean {point[row]:g} or {comma[row]:g}. "
                f"Say whether the decimal mark is a point or a comma, {DECIMAL_OPTION}."
            )
    return comma if usual == "," else point


def to_number(cell: str, decimal: Mark) -> float:
    """The cell's value with this decimal mark, or NaN."""
    cell = _THOUSANDS_GAP.sub("", cell.replace("\N{MINUS SIGN}", "-"))
    cell = cell.translate(_SWAP_MARKS) if decimal == "comma" else cell
    value = float(cell.replace(",", "")) if _WITH_POINT.fullmatch(cell) else math.nan
    return value if abs(value) < _LARGEST else math.nan


def read_matrix(columns: Columns, name: str, decimal: Decimal = None) -> np.ndarray:
    """Return ``(rows, width)`` for cells that each hold a number, a truth value or a list such as ``[0.5, 1]``."""
    cells = columns.cells[name]
    if isinstance(cells, np.ndarray):
        return cells.reshape(len(cells), math.prod(cells.shape[1:]))
    if any(map(_TRUTH.search, cells[:100])):
        digits = {cell: _TRUTH.sub(lambda word: "1" if word[1] else "0", cell) for cell in set(cells)}
        columns = columns._replace(cells={name: (cells := [digits[cell] for cell in cells])})
    if not holds_lists(columns, name, decimal):
        return read_numbers(columns, name, decimal)[:, None]
    bare = [(cell.strip("[]() ") if "," in cell else ",".join(list_items(cell))) or "nan" for cell in cells]
    with suppress(ValueError):
        return np.loadtxt(bare, delimiter=",", ndmin=2, comments=None)
    width = next((cell.count(",") + 1 for cell in bare if cell != "nan"), 1)
    items = (cell.split(",") if cell.count(",") + 1 == width else [""] * width for cell in bare)
    return np.array([[to_number(item.strip(), "point") for item in row] for row in items])


def list_items(cell: str) -> list[str]:
    """NumPy parts the items by spaces.

    Example:
        >>> list_items("[0.  True]"), list_items("1, None")
        (['0.', '1'], ['1', ''])
    """
    bare = _TRUTH.sub(lambda word: "1" if word[1] else "0", cell.strip("[]() ")).replace("None", "")
    return [item.strip() for item in bare.split("," if "," in bare else None)] or [""]


def holds_lists(columns: Columns, name: str, decimal: Decimal, *, doubt: bool = True) -> bool:
    """DGL's tables part the items of a list by commas. Spreadsheets also put commas inside numbers.

    Cells that can be read both ways are an error or, without ``doubt``, numbers.
    """
    cells = [cell for cell in columns.cells[name] if cell]
    if not (example := next((cell for cell in cells if "," in cell or "[" in cell), None)):
        return False
    marks = [mark for mark in get_args(Mark) if all(math.isfinite(to_number(cell, mark)) for cell in cells)]
    if not marks:
        return True
    if len({cell.count(",") for cell in cells}) > 1 or decimal in marks:
        return False
    as_dgl_writes = name == "feat" and columns.delimiter == "," and not re.search(r",0\d", " ".join(cells))
    flags = columns.delimiter != ";" and set(cells) <= {"0,0", "0,1", "1,0", "1,1"}
    if decimal or flags or (marks == ["comma"] and as_dgl_writes):
        return True
    if doubt:
        raise ZooError(
            f"{columns.place(columns.cells[name].index(example))}: '{example}' in '{name}' may be one number or a "
            f"list. Put lists in square brackets; for numbers, say that the decimal mark is a {' or '.join(marks)}, "
            f"{DECIMAL_OPTION}."
        )
    return False
