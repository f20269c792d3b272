"""Every shipped SGA-Former and GRIT recipe trains on a small file in its dataset's real format."""

import math
from dataclasses import replace

import pytest

from tests.data import small_files
from zoo.config.recipe import SHIPPED, load_recipe
from zoo.experiment import Experiment

BENCHMARKS = ["zinc", "zinc_full", "mnist", "cifar10", "pattern", "cluster", "peptides_func", "peptides_struct"]
# GRIT's are those of the official models, with OGB's present five chirality values.
PARAMETERS = {
    "grit": [473_473, 473_921, 102_138, 99_486, 477_953, 431_670, 443_434, 449_579],
    "sga": [801_388, 729_611, 377_823, 394_254, 508_648, 2_929_848, 840_191, 1_160_978],
}
# GraphGPS's are 504,362 and 504,459 with four chirality values.
GPS = {"gps_peptides_func": 504_362 + 80, "gps_peptides_struct": 504_459 + 80}
EXPECTED = GPS | {
    f"{model}_{name}": n for model, row in PARAMETERS.items() for name, n in zip(BENCHMARKS, row, strict=True)
}
FOUND = {
    path.stem
    for pattern in ("sga_*", "grit_*", "gps_peptides*", "ablations/[mc]*")
    for path in SHIPPED.glob(f"{pattern}.yaml")
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    writers = "superpixels mnist_images zinc_dgl zinc_pickles zinc_smiles block_models peptides pretraining_sources"
    for write in writers.split():
        getattr(small_files, write)(root)
    small_files.molecule_table(root / "mine.csv")
    small_files.graph_folder(root / "graphs")
    return root


@pytest.mark.parametrize("name", sorted(FOUND | set(EXPECTED)))
def test_a_recipe_trains_a_step_and_has_the_published_size(name, data, monkeypatch):
    if "peptides" in name or "molecules" in name:
        pytest.importorskip("rdkit")
    monkeypatch.setenv("ZOO_DATA", str(data))
    monkeypatch.setenv("ZOO_CACHE", str(data / "cache"))  # other tests must not find what is unpacked here
    molecules = [f"data.path={data / 'mine.csv'}", "data.smiles=smiles", "data.targets=[logS]"]
    own = {
        "sga_molecules": molecules,
        "sga_molecules_pretrained": molecules,
        "sga_graphs": [f"data.path={data / 'graphs'}", "data.task=regression"],
    }
    experiment = Experiment(load_recipe(name, ["data.limit=2", *own.get(name, [])]), "cpu")
    result = experiment.fit(experiment.load(0), replace(experiment.settings, epochs=1))
    assert math.isfinite(result["test"])
    if name in EXPECTED:
        assert result["parameters"] == EXPECTED[name]
