"""A sweep file as the list of recipes to train."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from annotated_types import MinLen

from zoo.config import syntax
from zoo.config.building import construct
from zoo.config.recipe import find_recipe, load_recipe
from zoo.config.tree import Section, plain, suggest
from zoo.errors import ZooError
from zoo.training.settings import Seed, TrainSettings, check_seeds

FULL = "full"
MAX_RUNS = 5_000
Row = str | Annotated[list[str], MinLen(1)]
"""A recipe, or a list of a recipe and its own ``key=value`` changes."""


@dataclass(frozen=True)
class SweepFile:
    """The keys of a sweep file."""

    base: Annotated[str | None, "the name of a recipe"] = None
    recipes: Annotated[dict[str, Row] | list[str], "a list of recipes, or a mapping of names to recipes"] = field(
        default_factory=list
    )
    values: Annotated[dict[str, Annotated[list[Any], MinLen(1)]], "a mapping of dotted paths to lists of values"] = (
        field(default_factory=dict)
    )
    seeds: Annotated[list[Seed], MinLen(1), "a list of integers, 0 or more"] = field(default_factory=lambda: [0])
    paper: Annotated[dict[str, float], "a mapping of names to scores"] = field(default_factory=dict)


@dataclass(frozen=True)
class Variant:
    """A row of the table: one recipe with one choice of the swept values."""

    group: str
    values: dict[str, Any]
    recipe: Section
    paper: float | None = None

    @property
    def name(self) -> str:
        """Also the name of its folder."""
        parts = [self.group, *(f"{path.removeprefix('vars.')}={value}" for path, value in self.values.items())]
        return re.sub(r"^\W+", "", re.sub(r"[^\w.,=+-]+", "_", ",".join(parts)))[:200] or "_"


@dataclass(frozen=True)
class Sweep:
    name: str
    variants: list[Variant]
    seeds: list[int]


def read_sweep(
    name: str | Path, overrides: Sequence[str] = (), base: str | None = None, seeds: Sequence[int] | None = None
) -> Sweep:
    """Resolve every recipe of a sweep. ``base`` replaces the sweep's base wherever a recipe is it or extends it."""
    if any(override.startswith("train.seed=") for override in overrides):
        raise ZooError("train.seed has no effect on a sweep, which has its own seeds. Use --seeds.")
    path = find_recipe(name)
    tree = syntax.read_file(path)
    file = construct(SweepFile, tree, "")
    seeds = check_seeds(seeds or file.seeds)
    named = [*file.recipes.items()] if isinstance(file.recipes, dict) else [(Path(n).stem, n) for n in file.recipes]
    if not (named or file.base):
        raise ZooError(f"{path}: a sweep needs a `base`, or `recipes`, or both")
    if base and not file.base:
        raise ZooError(f"--base: {path} has no `base` to replace")
    if len(seeds) * max(len(named), 1) * math.prod(map(len, file.values.values())) > MAX_RUNS:
        raise ZooError(f"{path}: a sweep has at most {MAX_RUNS:,} runs")
    swap = (find_recipe(file.base, path.parent), find_recipe(base)) if base and file.base else None

    def variant(group: str, row: Row, values: dict[str, Any]) -> Variant:
        recipe_name, *own = [row] if isinstance(row, str) else row
        source = find_recipe(recipe_name, path.parent)
        swept = [(key, value, tree["values"].places[key]) for key, value in values.items()]
        recipe = load_recipe(source, [*own, *swept, *overrides], swap)
        construct(TrainSettings, recipe["train"], "train")
        made = Variant(group, values, recipe)
        # A published score belongs to the data that the sweep names.
        if made.name in file.paper and recipe["data"] == load_recipe(source, swept)["data"]:
            return Variant(group, values, recipe, file.paper[made.name])
        return made

    axes = tree.get("values", {})
    choices = [dict(zip(axes, choice, strict=True)) for choice in product(*axes.values())]
    variants = [variant(FULL, file.base, {})] if file.base else []
    for group, row in named or ([("", file.base)] if file.base and file.values else []):
        variants += [variant(group, row, choice) for choice in choices]
    _check_distinct(variants, path)
    for key in file.paper.keys() - (names := {each.name for each in variants}):
        raise tree["paper"].error("paper", key, f"not a row of this sweep.{suggest(key, names)}")
    return Sweep(path.stem + (f"-{swap[1].stem}" if swap else ""), variants, seeds)


def _check_distinct(variants: list[Variant], path: Path) -> None:
    """Two rows that are the same run would pass for a finding of no effect."""
    names: set[str] = set()
    runs: dict[str, Variant] = {}
    for variant in variants:
        if variant.name.lower() in names:
            raise ZooError(f"{path}: two rows are named '{variant.name}'")
        names.add(variant.name.lower())
        run = json.dumps(plain(variant.recipe) | {"vars": None}, sort_keys=True)
        if (twin := runs.setdefault(run, variant)) is not variant and bool(twin.values) == bool(variant.values):
            raise ZooError(
                f"{path}: '{twin.name}' and '{variant.name}' are the same recipe. "
                "Does a key=value on the command line set what the sweep varies?"
            )
        runs[run] = variant
