"""The ways in which one recipe changes another: merging, and editing by dotted path."""

import copy
from typing import Any

from zoo.config.tree import BLOCK, REPEAT, RecipeError, Section, suggest

Edit = tuple[str, Any, str]
"""A dotted path, its new value, and where that was written."""


def merge(parent: Any, child: Any) -> Any:
    """Lay ``child`` over ``parent``, in place. A mapping whose ``_block_`` changes starts afresh."""
    if not (isinstance(parent, Section) and isinstance(child, Section)):
        return child
    if BLOCK in parent and child.get(BLOCK, parent[BLOCK]) != parent[BLOCK]:
        return child
    for key, value, place in child.entries():
        parent.put(key, merge(parent.get(key), value), place)
    return parent


def set_paths(tree: Section, edits: list[Edit]) -> None:
    """Blocks are swapped first, so their arguments may come in any order."""
    swaps = sorted((edit for edit in edits if edit[0].endswith(f".{BLOCK}")), key=lambda edit: edit[0].count("."))
    for path, value, place in swaps + [edit for edit in edits if edit not in swaps]:
        value = copy.deepcopy(value)
        holder, key = _locate(tree, path, place, create=True)
        if isinstance(holder, list):
            holder[int(key)] = value
            continue
        if key == BLOCK and holder.get(BLOCK, value) != value:
            for old in set(holder) - {REPEAT}:
                del holder[old]
        holder.put(key, value, place)


def drop_paths(tree: Section, paths: list[str], place: str) -> None:
    """Remove entries. List positions count as they were before the first removal."""
    gone = object()
    for holder, key in [_locate(tree, path, place, create=False) for path in paths]:
        if isinstance(holder, list):
            holder[int(key)] = gone
        else:
            holder.pop(key, None)
    for holder in _lists(tree):
        holder[:] = [item for item in holder if item is not gone]


def _lists(tree: Any) -> list[list[Any]]:
    if isinstance(tree, list):
        return [tree, *(found for item in tree for found in _lists(item))]
    return [found for value in tree.values() for found in _lists(value)] if isinstance(tree, dict) else []


def _locate(tree: Section, path: str, place: str, *, create: bool) -> tuple[Section | list[Any], str]:
    """Find the mapping or list that holds the last key of ``path``."""
    keys = path.split(".")
    holder: Any = tree
    for depth, key in enumerate(keys):
        here, last = ".".join(keys[:depth]) or "the recipe", depth == len(keys) - 1
        if isinstance(holder, list):
            if not (key.isdecimal() and int(key) < len(holder)):
                raise RecipeError(place, path, f"{here} is a list of {len(holder)}, numbered from 0: it has no '{key}'")
        elif not isinstance(holder, Section):
            raise RecipeError(place, path, f"{here} is {holder!r}, which has no keys")
        elif holder.get(key) is None and create and not last and (depth == 0 or keys[depth + 1] == BLOCK):
            holder.put(key, Section(place), place)
        elif key not in holder and not (create and last):
            raise RecipeError(place, path, f"{here} has no key '{key}'.{suggest(key, holder)}")
        if not last:
            holder = holder[int(key)] if isinstance(holder, list) else holder[key]
    return holder, keys[-1]
