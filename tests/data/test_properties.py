"""What must not change a user's data: units, formats and pipes. And no row goes missing."""

import os
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem

import zoo
from tests.data import small_files
from zoo.data.user.scaling import scale
from zoo.runs import train


def contents(splits):
    parts = splits.train, splits.valid, splits.test
    return [
        (part.labels, part.graphs.node_counts, part.graphs.ndata["feat"], part.graphs.edata["feat"]) for part in parts
    ]


def columns(rng, rows):
    """Dense, heavy-tailed, mostly zero, binary and constant."""
    drawn = [rng.normal(size=rows), rng.lognormal(0, 3, rows), rng.integers(1, 100, rows) * (rng.random(rows) < 0.4)]
    return np.column_stack([*drawn, rng.random(rows) < 0.5, np.ones(rows)])


@pytest.mark.parametrize("seed", range(5))
def test_a_columns_unit_and_offset_change_nothing(tmp_path, seed):
    rng, folder, found = np.random.default_rng(seed), small_files.graph_folder(tmp_path / "paths"), []
    tables = {name: pd.read_csv(folder / name).filter(like="_id") for name in ("nodes.csv", "edges.csv")}
    values = {name: columns(rng, len(table)) for name, table in tables.items()}
    for unit, offset in (1, 0), (10.0 ** rng.integers(-6, 7, 5), rng.choice([1990, -1e8, 0], 5)):
        for name, table in tables.items():
            table.join(pd.DataFrame((values[name] + offset) * unit)).to_csv(folder / name, index=False)
        found.append(contents(zoo.GraphCSV(str(folder)).load(seed)))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_one_extreme_value_leaves_the_others_as_they_were_and_stays_in_reach(tmp_path):
    folder, found = small_files.graph_folder(tmp_path / "one", graphs=1), []
    values = np.arange(1000) % 100 * (np.arange(1000) % 5 < 2)
    for last in 99, 100_000:
        nodes = {"node_id": range(1000), "x": [*values[:-1], last], "label": values > 0}
        pd.DataFrame(nodes).to_csv(folder / "nodes.csv", index=False)
        splits = zoo.CustomGraph(str(folder)).load(0)
        found.append(splits.train.graphs.ndata["feat"].flatten())
    assert found[0][:-1].equal(found[1][:-1])
    assert 5 < found[1][-1] < 15
    assert found[1].count_nonzero() == np.count_nonzero(values) + 1
    assert scale(torch.tensor([[1e38]]), "node", splits.info.inputs) < 100


def write_sdf(table, path):
    with Chem.SDWriter(str(path)) as file:
        for smiles, label in table.to_numpy():
            (mol := Chem.MolFromSmiles(smiles)).SetProp("y", str(label))
            file.write(mol)


def write_to_pipe(table, path):
    os.mkfifo(path)
    threading.Thread(target=path.write_text, args=[table.to_csv(index=False)], daemon=True).start()


WRITERS = {
    "X.CSV.GZ": lambda table, path: table.to_csv(path, index=False),
    "x.tsv.bz2": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "x.xlsx": lambda table, path: table.to_excel(path, index=False),
    "x.parquet": lambda table, path: table.to_parquet(path),
    "x.smi": lambda table, path: table.to_csv(path, sep=" ", index=False),
    "x.sdf": write_sdf,
    "pipe": write_to_pipe,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_files_format_changes_nothing(tmp_path, name):
    smiles = [
        Chem.CanonSmiles("C" * n + text) for n in range(1, 60) for text in ("O", "[C@H](N)O", "/C=C/F", "c1ccccc1")
    ]
    table = pd.DataFrame({"smiles": smiles, "y": np.random.default_rng(0).normal(size=len(smiles)).round(6)})
    table.to_csv(tmp_path / "plain.csv", index=False)
    WRITERS[name](table, tmp_path / name)
    plain, other = (zoo.MoleculeCSV(str(tmp_path / file), targets="y") for file in ("plain.csv", name))
    assert other.describe().outputs == 1
    for seed in 0, 1:
        torch.testing.assert_close(contents(plain.load(seed)), contents(other.load(seed)), rtol=0, atol=0)


@pytest.mark.parametrize("seed", range(4))
def test_every_row_is_in_a_split_or_listed_with_its_reason(tmp_path, seed, caplog):
    caplog.set_level("INFO", "zoo")
    rng = np.random.default_rng(seed)
    kinds = ["{0},0,x", "{0},1,x", "C1{0},1,x", "{0},,x", "{0},#REF!,x", "{0},1,x,y", ",0,=1+1", "{0},0"]
    drawn = rng.choice(kinds, 80, p=[0.35, 0.35, *[0.05] * 6])
    (tmp_path / "mine.csv").write_text(
        "smiles,y,note\n\n" + "\n".join(row.format("C" * rng.integers(1, 30)) for row in drawn)
    )
    keys = [f"data.path={tmp_path / 'mine.csv'}", "data.targets=y", "data.drop=true", "data.limit=30"]
    train("sga_molecules", [*keys, "vars.layers=1", "train.epochs=1"], out=tmp_path / "run", seed=seed, device="cpu")
    rows = pd.read_csv(tmp_path / "run/rows.csv")
    assert rows["line"].tolist() == list(range(3, 83))
    assert (rows["split"].isna() == rows["reason"].notna()).all()
    assert (
        rows["reason"].fillna("data.limit").str.contains("data.limit") == np.isin(drawn, [*kinds[:2], kinds[-1]])
    ).all()
    for part, count in rows["split"].value_counts().items():
        assert f"{part} {count} graphs" in caplog.text
    counts = rows["split"][drawn == kinds[1]].value_counts()
    assert "y = 1: {train} train, {valid} valid, {test} test".format(**counts) in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_a_molecules_spelling_changes_nothing(tmp_path, seed):
    odd, found = ["C1CC[C@H]2CCCC[C@H]2C1", "[2H]C(Cl)CO", "CS(=O)c1ccccc1", "[Na+].CC([O-])=O"], []
    for draw in 1, 2:
        mols = [Chem.MolFromSmiles(text) for text in [*small_files.SMILES, *odd]]
        for atom in (atom for mol in mols for atom in mol.GetAtoms() if draw == 2):
            atom.SetAtomMapNum(atom.GetIdx() + 1)
        smiles = [Chem.MolToRandomSmilesVect(mol, 1, 2 * seed + draw)[0] for mol in mols]
        pd.DataFrame({"smiles": smiles, "y": np.arange(12) + 0.5}).to_csv(tmp_path / "mine.csv", index=False)
        splits = zoo.MoleculeCSV(str(tmp_path / "mine.csv"), targets="y").load(seed)
        found.append((contents(splits), splits.train.graphs.src, splits.train.graphs.dst))
    torch.testing.assert_close(*found, rtol=0, atol=0)
