import re
from pathlib import Path

import pytest
import torch

from examples import dgl_training_loop, enhance_your_attention
from zoo.experiment import load_trained
from zoo.runs import train

ROOT = Path(__file__).parents[1]


def test_blocks_learn_in_a_plain_dgl_loop():
    assert dgl_training_loop.main() < 0.05


def test_the_enhancer_prunes_another_attention():
    g, weights = enhance_your_attention.main()
    assert weights.any(1).equal(g.edata["high_mask"])
    torch.testing.assert_close(torch.zeros(30, 4).index_add(0, g.edges()[1], weights), torch.ones(30, 4))


def test_a_recipe_uses_a_block_from_outside_the_zoo(tmp_path):
    train(ROOT / "examples/new_block.yaml", ["data.limit=8", "train.epochs=1"], out=tmp_path / "run")
    assert type(load_trained(tmp_path / "run")[0].model.head).__name__ == "MaxPoolHead"


@pytest.mark.parametrize("page", ["README.md", "docs/blocks.md"])
def test_the_python_in_the_docs_runs(page):
    listings = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), flags=re.DOTALL)
    assert listings
    for listing in listings:
        exec(listing, {})
