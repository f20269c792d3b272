import random

import pytest

from zoo.config import syntax
from zoo.config.recipe import load_recipe, parse_recipe, with_data
from zoo.errors import ZooError

BASE = """\
vars: {dim: 8}
data: {_block_: Digits, limit: 5}
transforms: [{_block_: A}, {_block_: B, k: 1}, {_block_: C}]
model:
  _block_: Net
  width: $dim
  inputs: $data.node_features
  head: {_block_: Head, layers: 2}
train: {lr: 1e-5, epochs: 3}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text(BASE)

    def load(text, *overrides):
        (tmp_path / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_recipe("mine.yaml", overrides)

    return load


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-5", 1e-5), ("1E3", 1000.0), ("-.5", -0.5), ("010", 10), ("1_000", 1000), ("on", "on"), ("no", "no"),
     ("1:30", "1:30"), ("2024-01-02", "2024-01-02"), ("'1e-5'", "1e-5"), ("~", None), ("True", True)],
)  # fmt: skip
def test_scalars_mean_what_they_look_like(text, value):
    parsed = syntax.parse(f"on: {text}", "x")["on"]
    assert (parsed, type(parsed)) == (value, type(value))


def test_dumped_trees_read_back_unchanged():
    rng = random.Random(0)
    scalars = [0, -3, 1e-5, 1e22, 0.1 + 0.2, True, None, "", "1e-5", "007", "no", "null", "a: b", "é #", "<<"]

    def draw(depth):
        kind = rng.randrange(3 if depth else 1)
        children = [draw(depth - 1) for _ in range(rng.randrange(4) if kind else 0)]
        return [rng.choice(scalars), children, dict(zip(["on", "1", "k"], children, strict=False))][kind]

    for _ in range(100):
        tree = {"tree": draw(3)}
        assert syntax.parse(syntax.dump(tree), "x") == tree


def test_extends_merges_mappings_and_fills_in_variables(load):
    recipe = load("extends: base.yaml\nvars: {dim: 16}\ntrain: {epochs: 7}\nmodel: {head: {layers: 1}}")
    assert recipe["train"] == {"lr": 1e-5, "epochs": 7}
    assert recipe["model"]["head"] == {"_block_": "Head", "layers": 1}
    assert (recipe["model"]["width"], with_data(recipe, {"node_features": [4, 2]})["model"]["inputs"]) == (16, [4, 2])


def test_a_changed_block_starts_afresh(load):
    assert load("extends: base\ndata: {_block_: Other}")["data"] == {"_block_": "Other"}
    assert load("extends: base\ndata: {_block_: Digits}")["data"] == {"_block_": "Digits", "limit": 5}
    for overrides in (["data._block_=Other", "data.path=a"], ["data.path=a", "data._block_=Other"]):
        assert load(BASE, *overrides)["data"] == {"_block_": "Other", "path": "a"}


def test_set_and_drop_edit_by_dotted_path(load):
    recipe = load("extends: base\nset: {transforms.1.k: $dim}\ndrop: [transforms.0, transforms.2, model.head]")
    assert recipe["transforms"] == [{"_block_": "B", "k": 8}]
    assert "head" not in recipe["model"]


def test_overrides_are_typed_and_come_last(load):
    recipe = load(BASE, "vars.dim=4", "train.lr=3e-4", "data.targets=[log S, y]", "data.path=my data #2: a=b.csv")
    assert (recipe["model"]["width"], recipe["train"]["lr"]) == (4, 3e-4)
    assert (recipe["data"]["targets"], recipe["data"]["path"]) == (["log S", "y"], "my data #2: a=b.csv")


def test_an_alias_is_a_copy(load):
    text = "data: {_block_: D}\nmodel: {_block_: M, a: &x {k: 1, j: 1}, b: *x, c: {j: 3, <<: *x}}"
    model = load(text, "model.b.k=2")["model"]
    assert [model[key] for key in "abc"] == [{"k": 1, "j": 1}, {"k": 2, "j": 1}, {"k": 1, "j": 3}]


def test_a_resolved_recipe_resolves_to_itself_and_refuses_idle_overrides(load):
    recipe = with_data(load(BASE), {"node_features": 3})
    assert parse_recipe(syntax.dump(recipe), "saved") == load(syntax.dump(recipe)) == recipe
    with pytest.raises(ZooError, match="nothing uses"):
        load(syntax.dump(recipe), "vars.dim=4")


@pytest.mark.parametrize("saved", [BASE.encode("utf-8-sig"), BASE.encode("utf-16"), BASE.replace("\n", "\r\n")])
def test_files_as_windows_saves_them(load, saved):
    assert load(saved) == load(BASE)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40))
VARIABLE_BOMB = ", ".join(f"v{i}: [$v{i + 1}, $v{i + 1}, $v{i + 1}]" for i in range(20))


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        (BASE + "train: {}", [], r"mine.yaml:10: train: duplicate key, first given at mine.yaml:9"),
        (BASE + "trian: {}", [], r"mine.yaml:10: trian: unknown key. Did you mean 'train'\?"),
        (BASE + "x: [1", [], r"mine.yaml:10: not valid YAML"),
        (BASE.replace("  width", "\twidth"), [], r"mine.yaml:6: .*a tab"),
        (BASE.replace("width: ", "width:\xa0"), [], "no-break space"),
        ("extends: base\nvars:\n  dmi: 3", [], r"mine.yaml:3: vars.dmi: unknown key.*Did you mean 'dim'"),
        ("extends: base\nset: {model.width: $dmi}", [], r"mine.yaml:2: model.width: \$dmi is not defined"),
        ("extends: base\ndrop: model.haed", [], r"mine.yaml:2: .*Did you mean 'head'"),
        ("extends: base\ndrop: [vars.dim, model.width]", ["vars.dim=3"], "nothing uses"),
        ("extends: mine.yaml", [], r"mine.yaml:1: extends: a cycle"),
        ("extends: gone.yaml", [], r"mine.yaml:1: extends: gone.yaml: no such recipe"),
        ("extends: base\nformat: 99", [], "Upgrade"),
        ("", [], "expected lines of 'key: value'"),
        ("train: {}", [], "data: expected a mapping with a _block_"),
        (b"# caf\xe9\n", [], "not UTF-8"),
        ("a: !!python/object/apply:print [1]", [], "tag .* is not allowed"),
        (BASE, ["epochs=3"], r"Did you mean 'train.epochs'"),
        (BASE, ["train.epochs"], "expected key=value"),
        (BASE, ["transforms.5.k=1"], "a list of 3"),
        (BASE, ["train.lr.x=1"], "has no keys"),
        (BOMB, [], "expands to more than"),
        (f"extends: base\nvars: {{{VARIABLE_BOMB}, v20: 1, dim: $v0}}", [], "expands to more than"),
        ("a: &a [*a]", [], "contain itself"),
        (BASE, ["vars.dim=$dim"], "contain itself"),
        ("a: " + "[" * 1000, [], "nested too deeply|not valid YAML"),
        (BASE, ["model._repeat_=1000", "model.head._repeat_=1000"], "expands to more than"),
    ],
    ids=lambda value: None if isinstance(value, list) else repr(value[-25:]),
)
def test_mistakes_are_named_with_their_place(load, text, overrides, message):
    with pytest.raises(ZooError, match=message):
        load(text, *overrides)
