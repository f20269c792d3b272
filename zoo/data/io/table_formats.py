"""Each format of table as lines of CSV text. A reader also gets a test of whether some cells are the header."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import pandas as pd

from zoo.data.io.files import format_of, reading
from zoo.errors import ZooError

IsHeader = Callable[[Iterable[Any]], bool]
HEADER_WITHIN = 50
"""The header must be among this many first lines."""


def csv_lines(path: Path, is_header: IsHeader) -> Iterator[str]:
    """The file is opened once, so it may be a pipe."""
    with reading(path) as file:
        if format_of(path) not in READERS:
            yield from io.TextIOWrapper(file, "utf-8-sig", newline="")
            return
        try:
            for cells in READERS[format_of(path)](file, is_header):
                yield ",".join('"{}"'.format("" if cell is None else str(cell).replace('"', '""')) for cell in cells)
        except ImportError as error:
            extra = "parquet" if format_of(path) == ".parquet" else "spreadsheets"
            raise ZooError(
                f"{path}: this format needs one more package: pip install 'spectral-zoo[{extra}]'"
            ) from error
        except ZooError as error:
            raise ZooError(f"{path}: {error}") from error


def _workbook(file: IO[bytes], is_header: IsHeader) -> Iterable[Any]:
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    found = [name for name, sheet in sheets.items() if any(map(is_header, sheet.to_numpy()[:HEADER_WITHIN]))]
    if len(found) > 1:
        raise ZooError(f"the sheets {' and '.join(map(repr, found))} each have these columns. Keep one, or join them.")
    return sheets[found[0] if found else next(iter(sheets))].to_numpy()


def _parquet(file: IO[bytes], _: IsHeader) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(file)
    yield table.schema_arrow.names
    for batch in table.iter_batches(4096):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _sdf(file: IO[bytes], _: IsHeader) -> Iterator[Any]:
    from rdkit import Chem, rdBase

    def record(lines: Iterable[str]) -> dict[str, str]:
        text, supplier = "".join(lines) + "\n$$$$\n", Chem.SDMolSupplier()
        for sanitize in True, False:  # an invalid molecule keeps its labels, and its SMILES will show the fault
            supplier.SetData(text, sanitize=sanitize)
            if mol := next(supplier, None):
                smiles = Chem.MolToCXSmiles(mol, Chem.SmilesWriteParams(), Chem.CXSmilesFields.CX_ENHANCEDSTEREO)
                own = {name: mol.GetProp(name) for name in mol.GetPropNames()}
                return own | {"smiles": smiles, "title": mol.GetProp("_Name")}
        return {"title": text.partition("\n")[0], "smiles": "?"} if text.strip("$ \n") else {}

    groups = groupby(io.TextIOWrapper(file, "utf-8-sig"), lambda line: line.startswith("$$$$"))
    with rdBase.BlockLogs():
        records = [record(lines) for is_end, lines in groups if not is_end]
    yield (names := list(dict.fromkeys(["title", "smiles", *(name for each in records for name in each)])))
    yield from ([each.get(name) for name in names] for each in records)


def _smiles_list(file: IO[bytes], is_header: IsHeader) -> Iterator[Any]:
    """Tabs or spaces part the cells. Without a header, each line is a SMILES and a name."""
    splits = None
    for line in io.TextIOWrapper(file, "utf-8-sig"):
        # A SMILES may go on after a space, between bars.
        gap, line = (r"\t", line.rstrip("\n")) if "\t" in line.rstrip() else (r"\s+(?!\|)", line.strip())
        if splits is None and line:
            cells = re.split(gap, line := line.lstrip("# "))
            splits = len(cells) - 1 if is_header(cells) or cells[0].casefold() == "smiles" else -1
            yield from [["smiles", "name"]] if splits < 0 else []
        yield re.split(gap, line, maxsplit=abs(splits or 1))


def _archive(*_: object) -> Iterable[Any]:
    raise ZooError("this is an archive. Unpack it, and name the table inside.")


READERS: dict[str, Callable[[IO[bytes], IsHeader], Iterable[Any]]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
    **{".parquet": _parquet, ".sdf": _sdf, ".sd": _sdf, ".smi": _smiles_list, ".smiles": _smiles_list},
    **dict.fromkeys((".zip", ".tar"), _archive),
}
