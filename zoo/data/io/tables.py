"""Read a table as people save it: any common separator, a title above the header, blank rows, loose names."""

from __future__ import annotations

import csv
import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from zoo.data.io.files import COMPRESSED, format_of
from zoo.data.io.table_formats import HEADER_WITHIN, READERS, csv_lines
from zoo.errors import ZooError
from zoo.files import writing

DELIMITERS = ",;\t|"
MAX_CELL = 1 << 24

_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,\s]*([eE][+-]?\d+)?%?\Z))")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """As many as the header has."""
    fault: str = ""
    surplus: str = ""
    """The text of any further cells."""


class Columns(NamedTuple):
    """Whole columns, as lists of text or, from a graph's tensors, as arrays."""

    source: str
    lines: Sequence[int]
    cells: dict[str, Any]
    faults: dict[int, str]
    """Why a row cannot be used, by its position. Its cells are empty."""
    delimiter: str = ","

    def place(self, row: int) -> str:
        return f"{self.source}:{self.lines[row]}"


class Header(NamedTuple):
    """Column names, found as they are or else regardless of letter case, spaces, hyphens and underscores."""

    source: str
    names: list[str]
    texts: Sequence[str] = ()
    """The columns whose first cells are not all numbers."""

    def has(self, name: str | None) -> bool:
        return name is not None and loose(name) in map(loose, self.names)

    def find(self, name: str) -> int:
        found = [index for index, own in enumerate(self.names) if own == name.strip()]
        found = found or [index for index, own in enumerate(self.names) if loose(own) == loose(name)]
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise ZooError(f"{self.source}: columns {numbers} are each called '{name}'. Rename all but one.")
        if not found:
            hint = "".join(f" Did you mean '{close}'?" for close in difflib.get_close_matches(name, self.names, 1))
            raise ZooError(f"{self.source}: no column '{name}'.{hint}\n  It has: {listing(self.names, 20) or 'none'}")
        return found[0]


class Table:
    """A table whose header is the line that names most of ``expected``. Its rows can be read once."""

    def __init__(self, path: Path, expected: Sequence[str], delimiters: str = DELIMITERS) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        wanted = {loose(name) for name in expected}
        rest = csv_lines(path, lambda cells: wanted <= {loose(str(cell)) for cell in cells})
        lines = list(islice(rest, HEADER_WITHIN))

        def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
            return len(wanted & set(map(loose, candidate[2]))), sum(bool(cell.strip()) for cell in candidate[2])

        try:
            candidates = [
                (number, delimiter, next(csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True)))
                for number in range(len(lines))
                for delimiter in ("," if format_of(path) in READERS else delimiters)
            ]
        except csv.Error as error:
            raise ZooError(f"{path}: cannot be read: {error}") from error
        if not any(cell.strip() for *_, cells in candidates for cell in cells):
            raise ZooError(f"{path}: the file is empty")
        # A line inside a header cell that spans lines is no better than the header, so the first of equals wins.
        self._skip, self.delimiter, names = max(candidates, key=merit)
        self._padded, self._lines = f"{self.delimiter} " in lines[self._skip], chain(lines[self._skip :], rest)
        first = [cells for cells in csv.reader(lines[self._skip :], delimiter=self.delimiter) if any(cells)]
        while len(names) > 1 and not any("".join(cells[len(names) - 1 :]).strip() for cells in first):
            names.pop()  # only the trace of a separator at the end of each line
        self._usual_width = max(Counter(map(len, first)).items(), key=lambda seen: (seen[1], -seen[0]))[0]
        self._often_longer = sum(len(cells) > len(names) for cells in first) >= min(3, len(first) / 3)
        names = [name.strip() for name in names]
        words = {at for cells in first[1:] for at, cell in enumerate(cells) if not re.fullmatch(r"[\d\s.,eE+-]+", cell)}
        self.path, self.header = path, Header(str(path), names, [name for at, name in enumerate(names) if at in words])

    def rows(self) -> Iterator[Row]:
        width, line, mark = len(self.header.names), self._skip + 1, self.delimiter
        reader = csv.reader(self._lines, delimiter=mark, skipinitialspace=self._padded, strict=True)
        try:
            header = next(reader)
            line = self._skip + reader.line_num + 1
            for cells in reader:
                start, line = line, self._skip + reader.line_num + 1
                if line - start > 1 and _joins_rows(cells, line - start, len(header), mark):
                    raise ZooError(
                        f"{self.path}:{start}: a quotation mark joins this row to those up to line {line - 1}"
                    )
                # Programs write a missing value in a table of one column as "", which is no blank row.
                if cells == header or not ("".join(cells).strip() or (width == 1 and cells == [""])):
                    continue
                if len(cells) == width:
                    if width > 1 and cells[0] in header and sorted(cells) == sorted(header):
                        raise ZooError(
                            f"{self.path}:{start}: the header comes again, with its columns in another order"
                        )
                    yield Row(start, cells)
                elif "".join(cells[width:]).strip() or len(cells) > max(len(header), self._usual_width):
                    fault = f"{len(cells)} cells under {width} names: is a '{mark}' inside a cell not quoted?"
                    # Databases that export tabs add cells that have no name.
                    is_export = mark == "\t" and (self._often_longer or len(cells) > width + 1)
                    yield Row(start, cells[:width], fault * (not is_export), mark.join(["", *cells[width:]]))
                else:
                    yield Row(start, (cells + [""] * width)[:width])
        except csv.Error as error:
            raise ZooError(f"{self.path}:{line}: a quotation mark is stray or never closed ({error})") from error

    def columns(self, names: Sequence[str]) -> Columns:
        """Read whole columns, with the spaces around each cell removed."""
        lines: list[int] = []
        columns = Columns(str(self.path), lines, {name: [] for name in names}, {}, self.delimiter)
        targets = [(cells, self.header.find(name)) for name, cells in columns.cells.items()]
        for row in self.rows():
            if row.fault:
                columns.faults[len(lines)] = row.fault
            lines.append(row.line)
            for cells, index in targets:
                cells.append("" if row.fault else row.cells[index].strip())
        return columns


def _joins_rows(cells: list[str], lines: int, width: int, mark: str) -> bool:
    """Whether the lines of one record are rows of their own, as they are between two ditto marks."""
    spanning = [cell for cell in cells if mark in cell and re.search("[\r\n]", cell)]
    if any(mark == "\t" or {cell[0], cell[-1]} <= {mark, *"\r\n"} for cell in spanning):
        return True
    inner = [line.count(mark) >= max(2, width - 2) for cell in spanning for line in cell.splitlines()[1:-1]]
    return 2 * sum(inner) > len(inner) or mark.join(cells).count(mark) == lines * (width - 1)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a CSV file, whole or not at all, in which no cell is a formula to a spreadsheet."""
    if format_of(path) in READERS:
        raise ZooError(f"{path}: the zoo writes tables as CSV text. Give the file a name that ends in .csv")
    opener = COMPRESSED.get(path.suffix.lower(), open)
    with writing(path) as target, opener(target, "at", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(as_text, cells) for cells in chain([header], rows))


def as_text(cell: str) -> str:
    """Mark what a spreadsheet would run as a formula with an apostrophe, as spreadsheets themselves do.

    Example:
        >>> [as_text(cell) for cell in ("=1+1", "-1.5e-3", "-2+A1", "CCO")]
        ["'=1+1", '-1.5e-3', "'-2+A1", 'CCO']
    """
    return f"'{cell}" if _FORMULA.match(cell) else cell


def listing(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(name[:60] for name in names[:most]) + ", ..." * (len(names) > most)


def loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
