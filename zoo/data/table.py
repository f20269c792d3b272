"""Read a CSV file as people save it: any common separator, a title above the header, blank rows, loose names."""

from __future__ import annotations

import csv
import difflib
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from zoo.errors import ZooError
from zoo.files import replacing

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
"""The header must be among this many first lines."""
MAX_CELL = 1 << 24

_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,\s]*([eE][+-]?\d+)?%?\Z))")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """As many as the header has."""
    fault: str = ""


class Table:
    """A CSV file whose header is the line that names all of ``required``. Rows are read as they are asked for."""

    def __init__(self, path: Path, required: Sequence[str], delimiters: str = DELIMITERS) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        self.path = path
        with self._open() as file:
            lines = list(islice(file, HEADER_WITHIN))
        wanted = {_loose(name) for name in required}

        def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
            names = {_loose(cell) for cell in candidate[2]}
            return len(wanted & names), sum(bool(cell.strip()) for cell in candidate[2])

        candidates = [
            (number, delimiter, cells)
            for number in range(len(lines))
            for delimiter in delimiters
            if (cells := next(csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True)))
        ]
        if not any(cell.strip() for *_, cells in candidates for cell in cells):
            raise ZooError(f"{path}: the file is empty")
        # A line inside a header cell that spans lines is no better than the header, so the first of equals wins.
        self._skip, self.delimiter, header = max(candidates, key=merit)
        self._padded = f"{self.delimiter} " in lines[self._skip]
        while not header[-1].strip() and len(header) > 1 and self._is_spare(lines, len(header) - 1):
            header.pop()
        widths = Counter(
            len(cells) for cells in csv.reader(lines[self._skip :], delimiter=self.delimiter) if any(cells)
        )
        self._usual_width = max(widths, key=lambda width: (widths[width], -width), default=0)
        self.header = [name.strip() for name in header]
        for name in required:
            self.index(name)

    def __contains__(self, name: str) -> bool:
        return _loose(name) in map(_loose, self.header)

    def index(self, name: str) -> int:
        """Find a column by its exact name, or else regardless of letter case, spaces, hyphens and underscores."""
        found = [index for index, own in enumerate(self.header) if own == name.strip()]
        found = found or [index for index, own in enumerate(self.header) if _loose(own) == _loose(name)]
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise ZooError(f"{self.path}: columns {numbers} are each called '{name}'. Rename all but one.")
        if not found:
            close = difflib.get_close_matches(name, self.header, 1)
            shown = ", ".join(own[:60] for own in self.header[:20]) + (", ..." if len(self.header) > 20 else "")
            hint = f" Did you mean '{close[0]}'?" if close else ""
            raise ZooError(f"{self.path}: no column '{name}'.{hint}\n  Line {self._skip + 1} has: {shown}")
        return found[0]

    def rows(self) -> Iterator[Row]:
        width = len(self.header)
        with self._open() as file:
            lines = islice(file, self._skip, None)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self._padded, strict=True)
            line = self._skip + 1
            try:
                header = next(reader)
                line = self._skip + reader.line_num + 1
                for cells in reader:
                    start, line = line, self._skip + reader.line_num + 1
                    # Programs write a missing value in a table of one column as "", which is no blank row.
                    if cells == header or not ("".join(cells).strip() or (width == 1 and cells == [""])):
                        continue
                    if len(cells) == width:
                        yield Row(start, cells)
                    elif "".join(cells[width:]).strip() or len(cells) > max(len(header), self._usual_width):
                        fault = (
                            f"{len(cells)} cells under {width} names: is a '{self.delimiter}' inside a cell not quoted?"
                        )
                        yield Row(start, [*cells[: width - 1], self.delimiter.join(cells[width - 1 :])], fault)
                    else:
                        yield Row(start, (cells + [""] * width)[:width])
            except csv.Error as error:
                raise ZooError(f"{self.path}:{line}: a quotation mark is stray or never closed ({error})") from error

    def columns(self, names: Sequence[str]) -> Columns:
        """Read whole columns, with the spaces around each cell removed."""
        indices = [self.index(name) for name in names]
        columns = Columns(self, [], {name: [] for name in names}, {})
        targets = list(dict(zip(names, indices, strict=True)).items())
        for row in self.rows():
            if row.fault:
                columns.faults[len(columns.lines)] = row.fault
            columns.lines.append(row.line)
            for name, index in targets:
                columns.cells[name].append("" if row.fault else row.cells[index].strip())
        return columns

    def _is_spare(self, lines: list[str], column: int) -> bool:
        """Whether a last column without a name is only the trace of a separator at the end of each line."""
        rows = csv.reader(lines[self._skip :], delimiter=self.delimiter)
        return not any("".join(cells[column:]).strip() for cells in rows)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        opener = gzip.open if self.path.suffix == ".gz" else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", newline="") as file:
                yield file  # type: ignore[misc]
        except UnicodeDecodeError as error:
            raise ZooError(f"{self.path}: not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise ZooError(f"{self.path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


class Columns(NamedTuple):
    table: Table
    lines: list[int]
    cells: dict[str, list[str]]
    faults: dict[int, str]
    """Why a row cannot be used, by its position. Its cells are empty."""

    def place(self, row: int) -> str:
        return f"{self.table.path}:{self.lines[row]}"


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a CSV file, whole or not at all, in which no cell is a formula to a spreadsheet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as partial, opener(partial, "wt", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(as_text, cells) for cells in chain([header], rows))


def as_text(cell: str) -> str:
    """Mark what a spreadsheet would run as a formula with an apostrophe, as spreadsheets themselves do.

    Example:
        >>> [as_text(cell) for cell in ("=1+1", "-1.5e-3", "-2+A1", "CCO")]
        ["'=1+1", '-1.5e-3', "'-2+A1", 'CCO']
    """
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
