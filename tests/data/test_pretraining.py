import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import Crippen, MACCSkeys

import zoo
from tests.data import small_files
from zoo.data.chemistry.descriptors import descriptor_names, descriptor_values
from zoo.data.chemistry.recombining import recombined, skeleton


@pytest.fixture
def library(data, monkeypatch):
    small_files.pretraining_sources(data)
    (nci := data / "nci.smi").write_text("CCCCS\t1\nOCC\t2\n")
    files = zoo.MoleculeDescriptors.files
    monkeypatch.setattr(zoo.MoleculeDescriptors, "files", lambda self: [(found := files(self))[0], nci, *found[2:]])
    return zoo.MoleculeDescriptors(molecules=200)


def test_the_library_has_no_scored_molecule_in_any_form_and_no_repeat(library):
    flat = [
        Chem.MolToSmiles(Chem.MolFromSmiles(text), isomericSmiles=False) for text in library.smiles(library.files())
    ]
    assert len(set(flat)) == len(flat) > 80
    assert {"CCCCS", "Oc1ccccc1"} <= set(flat) and not {"CCO", "CC(N)C(=O)O", "CC([NH3+])C(=O)O"} & set(flat)


def test_each_graph_gets_its_own_molecules_descriptors(library):
    splits = library.load(0)
    for split in splits.train, splits.valid, splits.test:
        heavy_atoms = split.labels[:, splits.info.targets.index("HeavyAtomCount")]
        assert heavy_atoms.tolist() == split.graphs.node_counts.tolist()
    assert min(splits.info.target_std) > 0 and np.isfinite(splits.info.target_mean).all()


def test_descriptors_have_their_own_names_and_a_gap_where_undefined():
    phenol, metal = (
        dict(zip(descriptor_names(), descriptor_values(Chem.MolFromSmiles(text)), strict=True))
        for text in ("Oc1ccccc1", "C[Hg]C")
    )
    assert (phenol["MolWt"], phenol["fr_phenol"]) == (pytest.approx(94.113), 1)
    assert phenol["MolLogP"] == pytest.approx(Crippen.MolLogP(mol := Chem.MolFromSmiles("Oc1ccccc1")))
    assert [key for key in range(1, 167) if phenol[f"MACCS_{key}"]] == list(MACCSkeys.GenMACCSKeys(mol).GetOnBits())
    assert np.isnan(metal["BCUT2D_MWHI"]) and metal["HeavyAtomCount"] == 3


def test_recombining_keeps_rings_whole_and_gives_small_large_and_charged_molecules():
    children = [recombined("CN(C)CCc1ccccc1", "OCCC1CCOCC1", seed) for seed in range(100)]
    mols = [*map(Chem.MolFromSmiles, children)]
    assert all(len(Chem.GetMolFrags(mol)) == 1 and "*" not in text for mol, text in zip(mols, children, strict=True))
    assert {len(ring) for mol in mols for ring in mol.GetRingInfo().AtomRings()} == {6}
    assert min(sizes := [mol.GetNumAtoms() for mol in mols]) <= 3 and max(sizes) >= 16
    assert any("+" in text for text in children) and len({*map(skeleton, children)}) > 30


def test_fine_tuning_keeps_all_but_the_last_map_and_evaluation_repeats_the_score(library, tmp_path):
    small = ["vars.dim=16", "vars.heads=2", "vars.layers=1", "train.epochs=1"]
    first = zoo.train("sga_descriptors", [*small, "data.molecules=200"], out=tmp_path / "first")
    assert zoo.evaluate(tmp_path / "first")["test"] == pytest.approx(first["test"], rel=1e-4)
    table = small_files.molecule_table(tmp_path / "mine.csv")
    keys = [f"data.path={table}", "data.targets=[logS]", f"train.init_from={tmp_path / 'first'}", "train.lr=0"]
    zoo.train("sga_descriptors", [*small, "data._block_=MoleculeCSV", *keys], out=tmp_path / "second")
    before, after = zoo.load(tmp_path / "first"), zoo.load(tmp_path / "second")
    g = before.molecules(["CCCO", "c1ccccc1N"])
    assert after.train().embed(g).allclose(before.train().embed(g), atol=1e-5)
