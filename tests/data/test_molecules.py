from functools import partial

import numpy as np
import pytest
import torch
from dgllife import utils
from rdkit import Chem

import zoo
from tests.data import small_files
from zoo.data.chemistry.features import coded_graph
from zoo.data.chemistry.smiles import parse_smiles
from zoo.data.store import GraphStore
from zoo.data.user import molecules
from zoo.errors import ZooError


def load(path, seed=0, **arguments):
    splits = zoo.MoleculeCSV(str(path), **arguments).load(seed)
    return splits, (splits.train, splits.valid, splits.test)


def featurized(every, version=2):
    return molecules.with_features(GraphStore.from_arrays([coded_graph(text, version) for text in every]), version)


def test_features_of_version_1_are_those_that_dgllife_gives_each_atom_and_bond():
    elements = ["C", "N", "O", "F", "P", "S", "Cl", "Br", "I", "B", "Si", "Na", "K"]
    of_atoms = [
        partial(utils.atom_type_one_hot, allowable_set=elements, encode_unknown=True),
        partial(utils.atom_degree_one_hot, allowable_set=list(range(6)), encode_unknown=True),
        utils.atom_total_num_H_one_hot,
        partial(utils.atom_hybridization_one_hot, encode_unknown=True),
        *(utils.atom_formal_charge, utils.atom_num_radical_electrons, utils.atom_is_aromatic, utils.atom_is_in_ring),
        *(utils.atom_mass, utils.atom_chirality_type_one_hot),
    ]
    of_bonds = [utils.bond_type_one_hot, utils.bond_is_conjugated, utils.bond_is_in_ring, utils.bond_stereo_one_hot]
    atom, bond = utils.ConcatFeaturizer(of_atoms), utils.ConcatFeaturizer(of_bonds)
    odd = ["C[C@@H](N)C(=O)O", "C/C=C\\C", "[13CH4]", "[CH3]", "[Na+].[Cl-]", "N->[Pt](Cl)Cl", "FS(F)(F)(F)(F)F", "*C"]
    every = [*small_files.SMILES, *odd, "[S-]", "[S-2]", "[S]", "[O-2]", "[O-]", "[2H]C[U]"]
    graphs = featurized(every, version=1)
    for index, smiles in enumerate(every):
        mol, graph = parse_smiles(smiles), graphs.take([index])
        np.testing.assert_array_equal(graph.ndata["feat"], np.float32([atom(a) for a in mol.GetAtoms()]))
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
    bad = ["a,C1CC,1.5", "b,C C O,1.5", "c,,1.5", "d,CCN,", "e,CCS,10.5", f"f,{'C' * 50_000},1.5"]
    path.write_text(path.read_text() + "\n".join([*bad, "salt, [Na+].[Cl-] ,1.5", "atom,[Xe],1.5"]))
    splits, parts = load(path, targets=["logS"])
    assert sum(map(len, parts)) == 8
    assert {line: reason for line, _, part, reason in splits.account.rows() if not part} == {
        "7": "not valid SMILES",
        "8": "not valid SMILES: it has a space or a foreign character inside",
        "9": "no SMILES",
        "10": "no label",
        "12": "50000 atoms, over the limit of 1000",
    }
    assert "Of 13 rows, 6 train, 1 valid, 1 test, and 5 are left out" in splits.notes[1]
    assert "mine.csv:7: not valid SMILES" in splits.notes[2]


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
    with pytest.raises(ZooError, match="by the scaffolds leaves no rows"):
        load(small_files.molecule_table(tmp_path / "chains.csv"), targets="logS", split="scaffold")


def test_a_seed_draws_a_random_scaffold_split_and_common_scaffolds_always_train(tmp_path):
    rows = [f"{'C' * tail}C1{'C' * ring}C1,{ring}.5" for ring in range(1, 41) for tail in range(2 if ring > 1 else 22)]
    (tmp_path / "mine.csv").write_text("\n".join(["smiles,y", *rows]))
    tested = []
    for seed in 0, 1, 2, 3, 0:
        _, parts = load(tmp_path / "mine.csv", seed=seed, targets="y", split="random_scaffold")
        train, valid, test = ({*part.labels.flatten().tolist()} for part in parts)
        assert [len(part) for part in parts] == [80, 10, 10] and len(train) + len(valid) + len(test) == 40
        assert 1.5 in train
        tested.append(frozenset(test))
    assert len(set(tested)) == 4 and tested[0] == tested[-1]


def test_a_column_may_give_the_split(tmp_path):
    (tmp_path / "mine.csv").write_text("smiles,y,set\nC,1.5,Test\nCCO,2.5,train\nOCC,3.5,val\nN,4.5,train")
    splits, parts = load(tmp_path / "mine.csv", targets="y", split="set")
    assert [part.labels.flatten().tolist() for part in parts] == [[2.5, 4.5], [3.5], [1.5]]
    assert "1 outside training repeat one in it" in splits.notes[-1]
    with pytest.raises(ZooError, match="'scafold' is not auto or random or scaffold"):
        load(tmp_path / "mine.csv", targets="y", split="scafold")


def test_molecules_are_built_again_only_after_an_edit(tmp_path, monkeypatch):
    path, built, build_all = small_files.molecule_table(tmp_path / "mine.csv"), [], molecules.build_all
    load(path, targets="logS")
    monkeypatch.setattr(molecules, "build_all", lambda *args, **kwargs: built.append(1) or build_all(*args, **kwargs))
    load(path, seed=1, targets="logS")
    assert not built
    path.write_text(path.read_text().replace("CCCO", "CCCN"))
    assert "N" in load(path, targets="logS")[0].info.inputs["elements"]
    assert len(built) == 1


def test_a_rare_class_is_in_every_split(tmp_path):
    (tmp_path / "mine.csv").write_text("smiles,y\n" + "".join(f"{'C' * n},{int(n < 5)}\n" for n in range(1, 41)))
    assert [part.labels.sum() for part in load(tmp_path / "mine.csv", targets="y")[1]] == [2, 1, 1]


def test_the_scaffold_split_is_dgllifes(tmp_path):
    rng, rings = np.random.default_rng(0), [f"C1{'C' * size}{atom}1" for size in range(1, 8) for atom in "CNO"]
    smiles = ["C" * rng.integers(1, 5) + rng.choice(["", *rings]) for _ in range(90)]
    (tmp_path / "mine.csv").write_text("smiles,y\n" + "".join(f"{text},{len(text)}.5\n" for text in smiles))
    mols, parts = (
        [*map(parse_smiles, smiles)],
        load(tmp_path / "mine.csv", targets="y", split="scaffold")[0].account.parts,
    )
    expected = utils.ScaffoldSplitter.train_val_test_split(mols, mols, True, 0.8, 0.1, 0.1, None, "smiles")
    assert [np.flatnonzero(parts == part).tolist() for part in range(3)] == [sorted(own.indices) for own in expected]


def test_validation_is_drawn_from_train_where_a_column_gives_only_a_test_set(tmp_path):
    rows = [f"{'C' * (n // 2 + 1)},{n % 2},{'Test' if n >= 36 else 'Training set'}" for n in range(40)]
    (tmp_path / "mine.csv").write_text("\n".join(["smiles,y,Set", *rows]))
    for split in "auto", "set":
        parts = load(tmp_path / "mine.csv", targets="y", split=split)[0].account.parts
        assert (np.bincount(parts).tolist(), parts[36:].tolist()) == ([32, 4, 4], [2] * 4)
        assert np.array_equal(parts[::2], parts[1::2])


def summary(text):
    """What a model sees of a molecule, whatever the order of its atoms."""
    g = featurized([text]).take([0])
    atoms = [tuple(row) for row in g.ndata["feat"].tolist()]
    return sorted(atoms), sorted(
        zip([atoms[at] for at in g.src], [atoms[at] for at in g.dst], g.edata["feat"].tolist(), strict=True)
    )


SPELLINGS = [
    ["CC(C)O", "[CH3:1][CH:2]([CH3:3])[OH:9]", "[CH3:7][C@H]([CH3:2])O", "[H]OC(C)C"],
    ["C[C@H](O)c1ccccc1 |&1:1|", "C[C@@H](O)c1ccccc1 |&2:1|", "O[C@H](C)C1=CC=CC=C1 |&1:1|", "C[C@@H](O)c1ccccc1 |r|"],
    ["C[C@H](O)c1ccccc1", "C[C@H](O)c1ccccc1 |a:1|"],
    ["C[C@@H](O)c1ccccc1"],
    ["C[C@H](O)c1ccccc1 |o1:1|", "C[C@@H](O)c1ccccc1 |o1:1|"],
    ["CS(=O)CC", "C[S+]([O-])CC"],
    ["CN(=O)=O", "[O-][N+](C)=O"],
    ["C1CC[C@H]2CCCC[C@H]2C1"],
    ["C1CC[C@H]2CCCC[C@@H]2C1"],
    ["C[C@H]1CC[C@@H](C)CC1"],
    ["C[C@H]1CC[C@H](C)CC1"],
    ["C/C=C/C", "C(\\C)=C/C"],
    ["C/C=C\\C"],
    ["[2H]C([2H])([2H])CO"],
    ["[2H]OCC"],
    ["CCO"],
]


def test_spellings_of_a_substance_share_features_and_a_split_and_substances_do_not(tmp_path):
    rows = []
    for number, texts in enumerate(SPELLINGS):
        shuffled = [] if "|" in texts[0] else Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(texts[0]), 5, number + 1)
        assert all(summary(text) == summary(texts[0]) for text in [*texts, *shuffled])
        rows += [(text, number) for text in [*texts, *shuffled]]
    assert len({str(summary(texts[0])) for texts in SPELLINGS}) == len(SPELLINGS)
    (tmp_path / "mine.csv").write_text("smiles,y\n" + "".join(f'"{text}",{number}.5\n' for text, number in rows))
    dataset = zoo.MoleculeCSV(str(tmp_path / "mine.csv"), targets="y")
    assert dataset.sheet.copies.tolist() == [number for _, number in rows]
