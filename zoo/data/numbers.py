"""Read a column of numbers, written with decimal points or with decimal commas."""

from __future__ import annotations

import math
import re
from typing import Literal, TypeAlias

import numpy as np

from zoo.data.table import Columns
from zoo.errors import ZooError

Mark: TypeAlias = Literal["point", "comma"]
Decimal: TypeAlias = Mark | None

DECIMAL_OPTION = "with data.decimal (--decimal when predicting)"
MISSING = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "n.a.", "nan", "nd", "n.d.", "null"}

_WITH_POINT = re.compile(r"[+-]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(\D|$))")
_SWAP_MARKS = str.maketrans(",.", ".,")
_LARGEST = float(np.finfo(np.float32).max)


def read_numbers(columns: Columns, name: str, decimal: Decimal = None) -> np.ndarray:
    """Return a column as float64, with NaN for each cell that is no number.

    The column as a whole shows which decimal mark it uses. If it does not, as when all its cells are like ``1,234``,
    the mark that goes with the file's separator is taken, and the other needs ``decimal``.
    """
    cells = columns.cells[name]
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
    if len(only_point) or len(only_comma):
        return point if len(only_point) else comma
    usual = "," if columns.table.delimiter == ";" else "."
    for row in np.flatnonzero(np.abs(point - comma) > 0):
        if usual not in cells[row]:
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
