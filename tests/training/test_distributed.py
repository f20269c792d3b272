import pytest
import torch

from tests.processes import gradient_and_score, in_group, train
from tests.toys import RECIPE
from zoo import runs
from zoo.training.checkpoint import load_checkpoint

SGA = ["data._block_=tests.toys.Paths", "vars.dim=16", "vars.layers=2", "vars.attention_dropout=0", "vars.dropout=0"]


@pytest.mark.parametrize(
    ("recipe", "overrides", "processes"),
    [
        ("sga_mnist", [*SGA, "train.batch_size=7"], 2),
        (RECIPE, ["vars.dropout=0", "data.test_graphs=2"], 3),
    ],
    ids=["31-test-graphs", "an-empty-shard"],
)
def test_processes_get_the_gradient_and_the_score_of_a_single_one(recipe, overrides, processes):
    gradient, score = gradient_and_score(recipe, overrides)
    assert max(map(abs, gradient)) > 0.01
    for shared_gradient, shared_score in in_group(processes, gradient_and_score, recipe, overrides):
        assert shared_gradient == pytest.approx(gradient, abs=2e-5)
        assert shared_score == pytest.approx(score)


def test_two_processes_stop_resume_and_end_where_one_does(tmp_path):
    overrides = ["vars.dropout=0", "data.graphs=30", "train.accumulate=2"]
    assert in_group(2, train, RECIPE, overrides, tmp_path / "two", 3) == ["KeyboardInterrupt()"] * 2
    two, other = in_group(2, train, RECIPE, overrides, tmp_path / "two")
    one = runs.train(RECIPE, overrides, out=tmp_path / "one", device="cpu")
    assert (two["processes"], two["test"], other["test"]) == (2, one["test"], one["test"])
    assert len((tmp_path / "two/metrics.jsonl").read_text().splitlines()) == 6
    states = [load_checkpoint(tmp_path / name / "resume.safetensors")[0] for name in ("one", "two")]
    torch.testing.assert_close(*states)


def test_every_process_stops_with_the_first_one_s_error(tmp_path):
    (tmp_path / "file").touch()
    assert all("is a file" in error for error in in_group(2, train, RECIPE, [], tmp_path / "file"))
