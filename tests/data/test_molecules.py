import numpy as np
import pytest
import torch

import zoo
from tests.data import small_files
from zoo.data import atom_features, molecules
from zoo.data.smiles import coded_graph, parse_smiles
from zoo.data.store import GraphStore
from zoo.errors import ZooError

pytest.importorskip("dgllife")


def load(path, seed=0, **arguments):
    splits = zoo.MoleculeCSV(str(path), **arguments).load(seed)
    return splits, (splits.train, splits.valid, splits.test)


def test_features_are_those_that_dgllife_gives_each_atom_and_bond():
    atom, bond = atom_features.featurizers()
    odd = ["C[C@@H](N)C(=O)O", "C/C=C\\C", "[13CH4]", "[CH3]", "[Na+].[Cl-]", "N->[Pt](Cl)Cl", "FS(F)(F)(F)(F)F", "*C"]
    every = [*small_files.SMILES, *odd, "[S-]", "[S-2]", "[S]", "[O-2]", "[O-]"]
    graphs = atom_features.with_features(GraphStore.from_arrays([coded_graph(smiles) for smiles in every]), every)
    for index, smiles in enumerate(every):
        mol, graph = parse_smiles(smiles), graphs.take([index])
        np.testing.assert_allclose(graph.ndata["feat"], [atom(a) for a in mol.GetAtoms()], rtol=1e-6)
        ends = zip(graph.src.tolist(), graph.dst.tolist(), strict=True)
        assert graph.edata["feat"].tolist() == [bond(mol.GetBondBetweenAtoms(*pair)) for pair in ends]
        assert len(graph.src) == 2 * mol.GetNumBonds()


def test_labels_stay_with_their_molecules_and_are_scaled_from_the_training_split(tmp_path):
    splits, parts = load(small_files.molecule_table(tmp_path / "mine.csv"), targets="logS")
    assert [len(part) for part in parts] == [16, 2, 2]
    for part in parts:
        assert part.labels.flatten().equal(100.25 - 3 * (part.graphs.node_counts - 1))
    assert splits.info.target_mean == pytest.approx([splits.train.labels.mean().item()])
    assert splits.info.inputs["elements"] == ["C", "O"]


def test_rows_left_out_are_counted_and_listed(tmp_path):
    path = small_files.molecule_table(tmp_path / "mine.csv", rows=5)
    bad = ["a,C1CC,1.5", "b,C C O,1.5", "c,,1.5", "d,CCN,", "e,CCS,>10", f"f,{'C' * 50_000},1.5"]
    path.write_text(path.read_text() + "\n".join([*bad, "salt, [Na+].[Cl-] ,1.5", "atom,[Xe],1.5"]))
    splits, parts = load(path, targets=["logS"])
    assert sum(map(len, parts)) == 7
    for part in [
        "6 of 13",
        "mine.csv:7: not valid SMILES: C1CC",
        ":8: not valid SMILES: it has a space",
        ":9: no SMILES",
        ":10: no label",
        ":11: '>10'",
        ":12: 50000 atoms, over the limit of 1000",
    ]:
        assert part in splits.notes[1]


def test_a_row_of_totals_does_not_change_the_task(tmp_path):
    path = small_files.molecule_table(tmp_path / "mine.csv")
    path.write_text(path.read_text() + ",Mean,68.75,0.5,0.5,")
    assert load(path, targets="toxic")[0].info.loss == "binary"
    with pytest.raises(ZooError, match=r"'name' holds no molecules\. Line 2: not valid SMILES: C1"):
        load(path, targets="toxic", smiles="name")


def test_copies_of_a_molecule_share_a_split_and_the_seed_draws_it(tmp_path):
    rows = [f"{'C' * n}O,{n}.5\nO{'C' * n},{n}.5" for n in range(1, 11)]
    (tmp_path / "mine.csv").write_text("\n".join(["smiles,y", *rows]))
    tests = set()
    for seed in range(4):
        splits, parts = load(tmp_path / "mine.csv", seed, targets="y")
        assert sum(len(part.labels.unique()) for part in parts) == 10
        tests.add(splits.test.labels[0].item())
    assert len(tests) > 1


def test_each_split_has_both_classes_and_empty_labels_are_masked(tmp_path):
    path = small_files.molecule_table(tmp_path / "mine.csv")
    for seed in range(4):
        assert all(part.labels.mean() == 0.5 for part in load(path, seed, targets="toxic")[1])
    path.write_text(path.read_text().replace(",1,0,gas", ",,0,gas"))
    splits, parts = load(path, targets=["toxic", "long"])
    assert (splits.info.loss, splits.info.outputs) == ("binary", 2)
    assert torch.cat([part.labels for part in parts]).isnan().sum(0).tolist() == [4, 0]


def test_a_scaffold_split_shares_no_ring_system(tmp_path):
    rows = [f"{'C' * tail}C1{'C' * ring}C1,{ring}.5" for ring in range(1, 11) for tail in range(2)]
    (tmp_path / "mine.csv").write_text("\n".join(["smiles,y", *rows]))
    _, parts = load(tmp_path / "mine.csv", targets="y", split="scaffold")
    assert [len(part.labels.unique()) for part in parts] == [8, 1, 1]
    with pytest.raises(ZooError, match="'scaffold' leaves no rows"):
        load(small_files.molecule_table(tmp_path / "chains.csv"), targets="logS", split="scaffold")


def test_a_column_may_give_the_split(tmp_path):
    (tmp_path / "mine.csv").write_text("smiles,y,set\nC,1.5,Test\nCCO,2.5,train\nOCC,3.5,val\nN,4.5,train")
    splits, parts = load(tmp_path / "mine.csv", targets="y", split="set")
    assert [part.labels.flatten().tolist() for part in parts] == [[2.5, 4.5], [3.5], [1.5]]
    assert "1 validation or test rows repeat a training molecule" in splits.notes[-1]
    with pytest.raises(ZooError, match="'scafold' is not random or scaffold"):
        load(tmp_path / "mine.csv", targets="y", split="scafold")


def test_molecules_are_built_again_only_after_an_edit(tmp_path, monkeypatch):
    path, built, build_all = small_files.molecule_table(tmp_path / "mine.csv"), [], molecules.build_all
    load(path, targets="logS")
    monkeypatch.setattr(molecules, "build_all", lambda *args, **kwargs: built.append(1) or build_all(*args, **kwargs))
    load(path, seed=1, targets="logS")
    assert not built
    path.write_text(path.read_text().replace("CCCO", "CCCN"))
    assert "N" in load(path, targets="logS")[0].info.inputs["elements"]
    assert len(built) == 2


def test_a_rare_class_is_in_every_split(tmp_path):
    (tmp_path / "mine.csv").write_text("smiles,y\n" + "".join(f"{'C' * n},{int(n < 5)}\n" for n in range(1, 41)))
    assert [part.labels.sum() for part in load(tmp_path / "mine.csv", targets="y")[1]] == [2, 1, 1]
