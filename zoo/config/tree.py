"""The tree of a recipe: plain values, lists, and mappings that know where each key was written."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from typing import Any

from zoo.errors import ZooError

BLOCK, REPEAT = "_block_", "_repeat_"
MAX_VALUES, MAX_DEPTH = 50_000, 50


class Section(dict[str, Any]):
    """A mapping. ``place`` and ``places`` say where it and its keys were written, as ``file:line``."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, str] = {}

    def put(self, key: str, value: Any, place: str) -> None:
        self[key], self.places[key] = value, place

    def entries(self) -> Iterator[tuple[str, Any, str]]:
        return ((key, value, self.places[key]) for key, value in self.items())

    def only(self, keys: Iterable[str]) -> Section:
        part = Section(self.place)
        for key in keys:
            part.put(key, self[key], self.places[key])
        return part

    def error(self, path: str, key: str, problem: str) -> RecipeError:
        return RecipeError(self.places.get(key, self.place), join(path, key), problem)

    def check_keys(self, path: str, valid: Iterable[str], owner: str) -> None:
        valid = list(valid)
        for key in self:
            if key not in valid:
                choices = ", ".join(name for name in valid if not name.startswith("_")) or "nothing"
                raise self.error(path, key, f"unknown key.{suggest(key, valid)}\n  {owner} takes: {choices}")


class RecipeError(ZooError):
    def __init__(self, place: str, path: str, problem: str) -> None:
        super().__init__(": ".join(filter(None, (place, path, problem))))


class Budget:
    """Counts the values that a recipe expands to, so that one without bound is refused at once."""

    def __init__(self) -> None:
        self.left = MAX_VALUES

    def spend(self, place: str, depth: int, values: int = 1) -> None:
        self.left -= values
        if self.left < 0:
            raise RecipeError(place, "", f"the recipe expands to more than {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise RecipeError(place, "", f"nested more than {MAX_DEPTH} levels deep. Does a value contain itself?")


def join(path: str, key: str | int) -> str:
    return f"{path}.{key}" if path else str(key)


def suggest(name: str, valid: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def plain(tree: Any) -> Any:
    """Copy a tree into ordinary dictionaries and lists."""
    if isinstance(tree, dict):
        return {key: plain(value) for key, value in tree.items()}
    return [plain(value) for value in tree] if isinstance(tree, list) else tree


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each plain value with its dotted path."""
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, join(path, key))
    else:
        yield path, tree
