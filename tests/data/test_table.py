import numpy as np
import pytest

from zoo.data.labels import read_labels
from zoo.data.numbers import read_numbers
from zoo.data.table import Table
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


@pytest.mark.parametrize(
    ("cells", "task", "loss", "classes", "values"),
    [
        ("0.5|NA|>10|2", "auto", "mse", None, [0.5, np.nan, np.nan, 2]),
        ("1.0|0||1", "auto", "binary", ["0", "1"], [1, 0, np.nan, 1]),
        ("1|0|0|1", "regression", "mse", None, [1, 0, 0, 1]),
        ("Active|inactive|active |Active", "auto", "binary", ["inactive", "Active"], [1, 0, 1, 1]),
        ("TRUE|FALSE", "auto", "binary", ["FALSE", "TRUE"], [1, 0]),
        ("none|weak|strong", "auto", "cross_entropy", ["none", "strong", "weak"], [0, 2, 1]),
        ("1|2|3|3|2|1", "auto", "cross_entropy", ["1", "2", "3"], [0, 1, 2, 2, 1, 0]),
        ("2|4|4", "auto", "binary", ["2", "4"], [0, 1, 1]),
        ("-|+|++|", "auto", "cross_entropy", ["+", "++", "-"], [2, 0, 1, np.nan]),
        ("cat|-1|dog|NA", "auto", "binary", ["cat", "dog"], [0, np.nan, 1, np.nan]),
        ("1A|1B|1A", "classification", "binary", ["1A", "1B"], [0, 1, 0]),
        ("3|7|9|3|7|9", "auto", "mse", None, [3, 7, 9, 3, 7, 9]),
        ("3|7|9", "classification", "cross_entropy", ["3", "7", "9"], [0, 1, 2]),
    ],
)
def test_the_task_comes_from_the_labels(read, cells, task, loss, classes, values):
    labels = read_labels(read("id,y\n" + "".join(f"x,{cell}\n" for cell in cells.split("|")), "y"), ["y"], task)
    info = labels.info(name="", node_features=0, edge_features=0, level="graph")
    assert (info.loss, info.classes) == (loss, classes)
    np.testing.assert_array_equal(labels.values[:, 0], values)
    assert list(labels.faults) == ([2] if ">" in cells else [])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.5,0\n2.5,1", "'b' holds classes and 'a' holds other numbers"),
        ("1.5,\n2.5,", "'b' has no labels"),
        ("1 mM,2 mM\n3 mM,4 mM", "without units"),
        (">10,>10\n>10,>10\n>10,>10\n1.5,1.5", "mine.csv:2: '>10' in 'a' is not a number"),
        ("EU,AS\nNA,EU", "mine.csv:3: 'NA' in 'a' may be a class"),
        ("1,1\n1,1", "nothing to learn"),
    ],
)
def test_labels_that_make_no_task_are_explained(read, rows, message):
    with pytest.raises(ZooError, match=message):
        read_labels(read(f"a,b\n{rows}", "a", "b"), ["a", "b"])
