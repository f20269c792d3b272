import re
from dataclasses import fields
from pathlib import Path

import pytest

from zoo import runs
from zoo.commands.sweep.plan import read_sweep
from zoo.training.settings import TrainSettings

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("text", examples("recipes.md"), ids=lambda text: text[2:20])
def test_the_manual_s_recipes_train(text, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    overrides = ["data._block_=tests.toys.Paths", "train.epochs=1"]
    assert runs.train(tmp_path / "r.yaml", overrides, out=tmp_path / "run", device="cpu")["best_epoch"] == 1


def test_the_manual_s_sweep_has_its_rows(tmp_path):
    (tmp_path / "s.yaml").write_text(examples("training.md")[-1])
    assert [variant.name for variant in read_sweep(tmp_path / "s.yaml").variants] == [
        "full",
        *(f"{branch}_only,keep={keep}" for branch in ("low", "high") for keep in (0.2, 0.6)),
    ]


def test_every_training_setting_is_in_the_manual():
    page = (DOCS / "training.md").read_text("utf-8")
    assert [field.name for field in fields(TrainSettings) if f"`{field.name}`" not in page] == []
