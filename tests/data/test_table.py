import sys

import pandas as pd
import pytest
from rdkit import Chem

from zoo.data.io.numbers import read_numbers
from zoo.data.io.tables import Table
from zoo.errors import ZooError


@pytest.fixture
def read(tmp_path):
    def read(text, *names):
        (tmp_path / "mine.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Table(tmp_path / "mine.csv", names).columns(names)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "smiles,logS\nCCO,-1.5\nCC,1234.5\n",
        "\ufeffsmiles;logS\r\nCCO;-1,5\r\nCC;1.234,5\r\n",
        'sep=,\nSolubility, 2024, by lot, in water\n\n SMILES ,Log S\n CCO ,"-1,5"\n,\n\nCC,"1 234,5"',
        "log_s\tsmiles\t\t\r\N{MINUS SIGN}1.5\tCCO\t\t\r1.2345E+3\tCC\r",
        'name, smiles, logS\n"a\nb", CCO, -1.50\nname, smiles, logS\nc, CC, "1,234.5"\n',
    ],
    ids=["clean", "european", "title", "tabs", "padded"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    columns = read(text, "smiles", "logS")
    assert columns.cells["smiles"] == ["CCO", "CC"]
    assert read_numbers(columns, "logS").tolist() == [-1.5, 1234.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("smiles,logP\nC,1", r"no column 'logS'\. Did you mean 'logP'"),
        ("smiles,logS,logS\nC,1,2", "columns 2 and 3"),
        ('smiles,logS\nC,1\n"CC,2\nCCC,3\n', "mine.csv:3: a quotation mark"),
        ("smiles;logS\nC;1.5\nCC;2,5", "mine.csv:3: .* '2,5' here and '1.5' on line 2"),
        ("smiles;logS\nC;1.234\nCC;12", "mine.csv:2: '1.234' .* may mean 1.234 or 1234"),
        ('smiles,logS\nC,"1,234"', "data.decimal"),
        ('smiles,logS\nC,6.234\nCC,5.125\nN,"6,5"', "'6.234' .* may mean 6.234 or 6234"),
        ("smiles,logS,mw\nC,1,16\nsmiles,mw,logS\nCC,30,2", "mine.csv:3: the header comes again"),
        ('smiles,a,logS\nC,"x,1\nN,,2,more\nO,,3\nS,5",4', "mine.csv:2: a quotation mark"),
        ("smiles,logS\nC,1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ZooError, match=message):
        read_numbers(read(text, "smiles", "logS"), "logS")


def test_an_unquoted_decimal_comma_is_not_cut_short(read):
    columns = read("smiles,logS\n\nC,1,5\n", "smiles", "logS")
    assert (columns.lines, columns.cells["logS"]) == ([3], [""])
    assert "3 cells under 2 names" in columns.faults[0]
    assert list(read("smiles,y,note\nC,1,5,\nCC,2,\n", "y").faults) == [0]
    assert read("smiles,y\nC,1,\nCC,2,\n", "y").cells["y"] == ["1", "2"]


@pytest.mark.parametrize("marks", [2, 3, 60])
@pytest.mark.parametrize("ragged", [False, True])
def test_ditto_marks_swallow_no_rows(read, marks, ragged):
    rows = [f'C\t"\t{n}' + "\tx" * (n % 2 or not ragged) for n in range(marks)]
    with pytest.raises(ZooError, match=r"mine\.csv:3: a quotation mark"):
        read("\n".join(["smiles\tlot\ty\tnote", "CC\ta\t1\tx", *rows]), "smiles", "y")


def test_stray_quotation_marks_around_rows_are_refused_and_a_cell_of_several_lines_is_not(read):
    with pytest.raises(ZooError, match="joins this row to those up to line 4"):
        read('smiles,note,y\nC,"open,1\nCC,,2\nCCC,5",3\n', "smiles", "y")
    assert read('smiles,note,y\nC,"\none, two\nthree",1\n', "smiles", "y").cells["y"] == ["1"]


def test_rows_of_tabs_may_be_longer_than_their_header(read):
    columns = read("smiles\ty\nC\t1\tchain 2\tMKV\nCC\t2\n", "smiles", "y")
    assert (columns.cells["y"], columns.faults) == (["1", "2"], {})


def test_two_sheets_that_both_fit_are_refused_and_a_cover_sheet_is_not(tmp_path):
    def write(**sheets):
        with pd.ExcelWriter(tmp_path / "mine.xlsx") as book:
            for name, cells in sheets.items():
                pd.DataFrame(cells).to_excel(book, sheet_name=name, index=False, startrow=2)
        return Table(tmp_path / "mine.xlsx", ["smiles"]).columns(["smiles"])

    columns = write(cover={"about": ["lot 7"]}, data={"smiles": ["C", "NA"]})
    assert (columns.cells["smiles"], columns.lines) == (["C", "NA"], [4, 5])
    with pytest.raises(ZooError, match="'old' and 'new'"):
        write(old={"smiles": ["C"]}, new={"smiles": ["N"]})


def test_a_missing_package_and_an_archive_are_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for name, message in [("a.parquet", r"spectral-zoo\[parquet\]"), ("a.zip", "Unpack"), ("a.xlsx", "damaged")]:
        (tmp_path / name).write_bytes(b"PK")
        with pytest.raises(ZooError, match=message):
            Table(tmp_path / name, ["smiles"])


def test_a_list_of_smiles_needs_no_header(tmp_path):
    (tmp_path / "a.smi").write_text("CCO ethyl alcohol\n\nC[C@H](N)O |&1:1| racemate\nN\n")
    cells = Table(tmp_path / "a.smi", ["smiles"]).columns(["smiles", "name"]).cells
    assert cells == {"smiles": ["CCO", "C[C@H](N)O |&1:1|", "N"], "name": ["ethyl alcohol", "racemate", ""]}


def test_an_sd_file_keeps_the_labels_of_an_invalid_record_and_loses_none(tmp_path):
    blocks = [Chem.MolToMolBlock(Chem.MolFromSmiles(text, sanitize=False)) for text in ("CO", "CN(C)(C)C", "CC")]
    (tmp_path / "a.sdf").write_text("".join(f"{block}> <y>\n{at}\n$$$$\n" for at, block in enumerate(blocks)) + "\n")
    cells = Table(tmp_path / "a.sdf", ["smiles"]).columns(["smiles", "y"]).cells
    assert cells == {"smiles": ["CO", "CN(C)(C)C", "CC"], "y": ["0", "1", "2"]}
