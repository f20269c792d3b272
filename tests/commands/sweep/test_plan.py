import pytest

from zoo.assembly import build_model
from zoo.commands.sweep.plan import read_sweep
from zoo.errors import ZooError
from zoo.experiment import Experiment

SMALL = ["data._block_=tests.toys.Paths", "vars.dim=16", "vars.layers=2"]


@pytest.mark.parametrize("data", ["mnist", "cifar10"])
@pytest.mark.parametrize(("table", "rows"), [("ablations", 6), ("keep", 15), ("k", 8)])
def test_shipped_sweeps_have_the_paper_s_rows(data, table, rows):
    sweep = read_sweep(f"{data}_{table}")
    assert (len(sweep.variants), sweep.seeds) == (rows, [0, 1, 2, 3])
    assert (sweep.variants[0].name, sweep.variants[0].paper) == ("full", {"mnist": 0.9858, "cifar10": 0.7743}[data])


def test_a_row_may_have_changes_of_its_own(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("base: sga_mnist\nrecipes: {short: [mnist_no_low, train.epochs=7]}")
    full, short = (variant.recipe for variant in read_sweep(path, base="sga_mnist_quick").variants)
    assert (full["train"]["epochs"], short["train"]["epochs"], short["model"]["layers"]["low"]) == (11, 7, None)


def test_each_ablation_removes_its_own_part():
    found = {}
    for variant in read_sweep("mnist_ablations", SMALL).variants:
        experiment = Experiment(variant.recipe, "cpu")
        batch = experiment.pipeline(experiment.load(0).train.take(range(31))[0])
        names = " ".join(dict(build_model(variant.recipe, experiment.info)[0].named_parameters()))
        all_pairs = batch.num_edges == batch.sizes.square().sum()
        found[variant.name] = (
            ".low." in names,
            ".high." in names,
            "scaler" in names and "enhancer" in names,
            all_pairs,
        )
    assert found == {
        "full": (True, True, True, False),
        "no_enhancer": (True, True, False, True),
        "no_pruner": (True, True, True, True),
        "no_scaler": (True, True, False, False),
        "no_low": (False, True, True, False),
        "no_high": (True, False, True, False),
    }


@pytest.mark.parametrize("change", [{"base": "sga_mnist_quick"}, {"overrides": ["data.limit=9"]}])
def test_the_paper_s_scores_go_with_the_paper_s_data_only(change):
    variants = read_sweep("mnist_ablations", **change).variants
    assert all(variant.paper is None and variant.recipe["data"] == variants[0].recipe["data"] for variant in variants)


@pytest.mark.parametrize(("name", "override"), [("mnist_ablations", "vars.keep=0.5"), ("mnist_k", "vars.k=3")])
def test_an_override_of_what_is_varied_is_refused(name, override):
    with pytest.raises(ZooError, match="are the same recipe"):
        read_sweep(name, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: [0]", r"s.yaml:2: seed: unknown key. Did you mean 'seeds'"),
        ("values: {vars.k: 3}", r"s.yaml:2: values: expected a mapping of dotted paths to lists"),
        ("values: {vars.kk: [3]}", r"s.yaml:2: vars.kk: unknown key"),
        ("recipes: [gone]", "no such recipe"),
        ("paper: {ful: 0.9}", "Did you mean 'full'"),
        (f"values: {{vars.k: {[*range(99)]}, vars.dim: {[*range(99)]}}}", "at most 5,000 runs"),
    ],
    ids=range(6),
)
def test_mistakes_in_a_sweep_file(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(f"base: sga_mnist\n{text}")
    with pytest.raises(ZooError, match=message):
        read_sweep(tmp_path / "s.yaml")
