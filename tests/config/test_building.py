from pathlib import Path

import pytest
from torch import nn

from zoo.config import syntax
from zoo.config.building import build
from zoo.errors import ZooError

LINEAR = "_block_: torch.nn.Linear, in_features: 2, out_features: 2"


class Typed(nn.Module):
    def __init__(self, pair: tuple[float, float], path: Path, child: nn.Linear | None = None):
        super().__init__()
        self.pair, self.path = pair, path


def make(text):
    return build(syntax.parse(text, "r.yaml"), "model", (nn.Module,))


def test_repeats_and_aliases_never_share_weights():
    model = make(f"_block_: torch.nn.Sequential\nargs: [&a {{{LINEAR}}}, *a, {{_repeat_: 3, {LINEAR}}}]")
    assert len(model) == 5
    assert len({layer.weight.data_ptr() for layer in model}) == 5


def test_lists_and_text_stand_for_tuples_and_paths():
    block = make(f"{{_block_: {__name__}.Typed, pair: [1, 0.5], path: a/b}}")
    assert (block.pair, block.path) == ((1, 0.5), Path("a/b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("_block_: GRITAttention\ndim: 8\nhead: 2", r"r.yaml:3: model.head: unknown key. Did you mean 'heads'\?"),
        ("_block_: GRITAttention\ndim: 8", r"r.yaml:1: model.heads: missing key"),
        ("_block_: GRITAttention\ndim: 8\nheads: two", r"r.yaml:3: model.heads: expected an integer, got 'two'"),
        ("_block_: GRITAttention\ndim: 8\nheads: true", "expected an integer, got True"),
        ("_block_: GRITAttention\ndim: 8\nheads: 3", r"r.yaml:\d: model: GRITAttention: .*heads"),
        (f"_block_: GRITAttention\ndim: 8\nheads: {{{LINEAR}}}", "an integer, got torch.nn"),
        ("_block_: GRITAttention\ndim: 8\nheads: 2\nenhancer: low", "Module or null, got 'low'"),
        ("_block_: GritAtention", r"unknown block 'GritAtention'. Did you mean 'GRITAttention'\?"),
        ("_block_: nowhere.Layer", "cannot import 'nowhere.Layer'"),
        ("_block_: builtins.print", "not a Module class"),
        ("_block_: pathlib.Path", "not a Module class"),
        ("_block_: zoo.__main__.main", "not the import path of a class"),
        (f"{{_repeat_: 1.5, {LINEAR}}}", "expected a count"),
        ("_repeat_: 2", "needs a _block_"),
    ],
)  # fmt: skip
def test_mistakes_are_named_with_their_place(text, message):
    with pytest.raises(ZooError, match=message):
        make(text)
