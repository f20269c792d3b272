import re
from pathlib import Path

import pytest
import torch

from examples import dgl_training_loop, enhance_your_attention
from zoo.runs import train
from zoo.trained import load_members

ROOT = Path(__file__).parents[1]


def test_blocks_learn_in_a_plain_dgl_loop():
    assert dgl_training_loop.main() < 0.05


def test_the_enhancer_prunes_another_attention():
    g, weights = enhance_your_attention.main()
    assert weights.any(1).equal(g.edata["high_mask"])
    torch.testing.assert_close(torch.zeros(30, 4).index_add(0, g.edges()[1], weights), torch.ones(30, 4))


@pytest.mark.parametrize("recipe", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_short_example_is_in_the_manual_and_trains(recipe, tmp_path, caplog):
    source, manual = (path.read_text("utf-8") for path in (recipe.with_suffix(".py"), ROOT / "docs/extending.md"))
    assert f"```python\n{source}```" in manual and len(source.splitlines()) <= 20
    small = ["data.nodes=100", "data.edges=300"] if "filter" in recipe.stem else ["data.limit=8"]
    with caplog.at_level("INFO", "zoo"):
        train(recipe, [*small, "train.epochs=1"], out=tmp_path / "run", device="cpu")
    (trained,) = load_members(tmp_path / "run")
    blocks = [*trained.network.modules(), *trained.pipeline.per_batch]
    assert f"examples.{recipe.stem}" in {type(block).__module__ for block in blocks}
    said = [line for line in caplog.messages if line.startswith("Not fused")]
    assert said == (re.findall("^Not fused.*", manual, re.MULTILINE) if "attention" in recipe.stem else [])


@pytest.mark.parametrize("page", ["README.md", "docs/blocks.md", "docs/extending.md"])
def test_the_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listings = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), flags=re.DOTALL)
    assert listings
    for listing in listings:
        exec(listing, {})
