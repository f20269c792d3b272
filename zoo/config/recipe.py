"""A recipe file, its parents and its overrides as one tree. Nothing here imports torch."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.config import syntax
from zoo.config.editing import Edit, drop_paths, merge, set_paths
from zoo.config.tree import BLOCK, MAX_DEPTH, REPEAT, Budget, RecipeError, Section, join, leaves, suggest
from zoo.errors import ZooError

FORMAT = 2
SECTIONS = ("format", "vars", "data", "transforms", "model", "train")
COMMAND_LINE = "command line"
ANY_GRAPHS_KEYS = ("targets", "node_features", "edge_features", "categorical", "fractions", "task", "missing", "drop")
USER_DATASETS = ("MoleculeCSV", "GraphCSV", "CustomGraph")

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"  # wheel or checkout


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """Find a file by its path, or a shipped recipe by its name."""
    name = Path(name).expanduser()
    for folder in (beside, SHIPPED, SHIPPED / "ablations", SHIPPED / "sweeps"):
        for path in (folder / name, Path(f"{folder / name}.yaml")):
            if path.is_file():
                return path
    names = [path.stem for path in SHIPPED.rglob("*.yaml")]
    raise ZooError(f"{name}: no such recipe file.{suggest(name.stem, names)} `zoo list` shows the shipped ones.")


def users_own(recipe: Section, path: str = "") -> Iterator[Edit]:
    """The plain values of a loaded recipe that were written outside the shipped files."""
    for key, value, place in recipe.entries():
        if isinstance(value, Section):
            yield from users_own(value, join(path, key))
        elif not (_reference(value) or _is_shipped(place)):
            yield join(path, key), value, place


def in_memory(recipe: Section) -> Section:
    """Make a recipe take graphs from Python. Of its own dataset's keys, those stay that say how to read any graphs."""
    data, recipe = recipe["data"], recipe.only(recipe)
    shipped = {key for key in data if _is_shipped(data.places[key])}
    kept = [key for key in data if key not in shipped and (data.places[key] == COMMAND_LINE or key in ANY_GRAPHS_KEYS)]
    recipe["data"] = data if data[BLOCK] == "InMemory" else data.only(kept)
    recipe["data"].put(BLOCK, "InMemory", COMMAND_LINE)
    return recipe


def _is_shipped(place: str) -> bool:
    return Path(place).resolve().is_relative_to(SHIPPED.resolve())


def load_recipe(
    name: str | Path, overrides: Sequence[str | Edit] = (), swap: tuple[Path, Path] | None = None
) -> Section:
    """Read a recipe with its parents, apply ``key=value`` overrides, and fill in its ``$variables``.

    References to ``$data`` stay, for :func:`with_data`. With ``swap``, its second file is read in place of its first.
    """
    used: set[str] = set()
    tree = _read_with_parents(find_recipe(name), [], used, Budget(), swap)
    edits = [_parse_override(edit) if isinstance(edit, str) else edit for edit in overrides]
    for path, _, place in edits:  # `epochs=3` for `train.epochs=3`
        meant = [f"{key}.{path}" for key in SECTIONS if isinstance(tree.get(key), Section) and path in tree[key]]
        if meant and path not in SECTIONS:
            raise RecipeError(place, path, f"unknown key. Did you mean '{meant[0]}'?")
    used = {name for name in used if isinstance(tree.get("vars"), Section) and name in tree["vars"]}
    set_paths(tree, edits)
    return _checked(tree, used | _references(tree), [path for path, _, _ in edits])


def parse_recipe(text: str, source: str, overrides: Sequence[str] = ()) -> Section:
    """Read a resolved recipe that was saved as text."""
    set_paths(tree := syntax.parse(text, source, lines=False), [*map(_parse_override, overrides)])
    return _checked(tree, set())


def with_data(recipe: Section, facts: Mapping[str, Any]) -> Section:
    """Fill in ``$data.<fact>``."""
    return _substitute(recipe, {f"data.{name}": value for name, value in facts.items()}, for_data=True)


def _checked(tree: Section, used: set[str], edited: Sequence[str] = ()) -> Section:
    tree.check_keys("", [*SECTIONS, "extends", "set", "drop"], "a recipe")
    if tree.get("format", FORMAT) not in range(FORMAT + 1):
        raise tree.error("", "format", f"this release reads recipes up to format {FORMAT}. Upgrade spectral-zoo")
    for key, empty in [("vars", Section(tree.place)), ("train", Section(tree.place)), ("transforms", [])]:
        if tree.get(key) is None:
            tree.put(key, empty, tree.place)
        if not isinstance(tree[key], type(empty)):
            raise tree.error("", key, f"expected a {'list' if key == 'transforms' else 'mapping'}, got {tree[key]!r}")
    for name, _, place in tree["vars"].entries():
        # A resolved recipe keeps its variables as a record only.
        if name not in used and ("format" not in tree or f"vars.{name}" in edited):
            known = f"\n  The recipe uses: {', '.join(sorted(used))}" if used else ""
            raise RecipeError(place, f"vars.{name}", f"unknown key: nothing uses ${name}.{suggest(name, used)}{known}")
    # Format 1 had one way to make and scale users' features, and the widths in a run's recipe are that way's.
    is_released_run = tree.get("format") == 1 and not any(_reference(value) for _, value in leaves(tree))
    tree = _substitute(tree, tree["vars"], for_data=False)
    for key in ("data", "model"):
        if not (isinstance(tree.get(key), Section) and BLOCK in tree[key]):
            raise tree.error("", key, f"expected a mapping with a {BLOCK}, got {tree.get(key, 'nothing')}")
    if is_released_run and "version" not in tree["data"] and tree["data"][BLOCK] in USER_DATASETS:
        tree["data"].put("version", 1, tree.place)
    resolved = Section(tree.place)
    resolved.put("format", FORMAT, tree.place)
    for key in SECTIONS[1:]:
        if tree.get(key) is not None:
            resolved.put(key, tree[key], tree.places[key])
    return resolved


def _read_with_parents(
    path: Path, children: list[Path], used: set[str], budget: Budget, swap: tuple[Path, Path] | None
) -> Section:
    if swap and path.samefile(swap[0]):
        path, swap = swap[1], None
    own = syntax.read_file(path)
    budget.spend(str(path), len(children), values=500)
    used |= _references(own)
    edits = own.pop("set", None) or Section(own.place)
    if not isinstance(edits, Section):
        raise own.error("", "set", f"expected a mapping of dotted paths to values, got {edits!r}")
    parents, drops = _pop_names(own, "extends"), _pop_names(own, "drop")
    tree, chain = Section(str(path)), [*children, path]
    for name in parents:
        try:
            parent = find_recipe(name, path.parent)
        except ZooError as error:
            raise own.error("", "extends", str(error)) from None
        if any(parent.samefile(child) for child in chain):
            raise own.error("", "extends", "a cycle: " + " -> ".join(map(str, [*chain, parent])))
        merge(tree, _read_with_parents(parent, chain, used, budget, swap))
    merge(tree, own)
    set_paths(tree, list(edits.entries()))
    drop_paths(tree, drops, own.places.get("drop", own.place))
    return tree


def _pop_names(section: Section, key: str) -> list[str]:
    value = section.pop(key, [])
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise section.error("", key, f"expected a name or a list of names, got {value!r}")
    return names


def _parse_override(text: str) -> Edit:
    path, equals, value = text.partition("=")
    path = path.strip()
    if not (path and equals) or path.count(".") > MAX_DEPTH:
        raise RecipeError(COMMAND_LINE, text, "expected key=value, such as train.epochs=3")
    if path.split(".")[0] in ("extends", "set", "drop"):
        raise RecipeError(COMMAND_LINE, path, "this key works only in a recipe file")
    # A path or a column name may hold ': ' or ' #', so only brackets and quotes ask for YAML's full syntax.
    if re.search(r":\s|\s#|^[#*&!%@`|>]", value) and not value.lstrip().startswith(tuple("[{'\"")):
        return path, value, COMMAND_LINE
    return path, syntax.parse(value, COMMAND_LINE, lines=False), COMMAND_LINE


def _reference(value: Any) -> str | None:
    return value[1:] if isinstance(value, str) and re.fullmatch(r"\$(data\.)?\w+", value) else None


def _references(tree: Section) -> set[str]:
    return {name for _, value in leaves(tree) if (name := _reference(value)) and "." not in name}


def _substitute(tree: Section, values: Mapping[str, Any], *, for_data: bool) -> Section:
    budget = Budget()
    written_at = values.places if isinstance(values, Section) else {}  # where a wrong value is to be corrected

    def fill(value: Any, path: str, place: str, copies: int, depth: int) -> Any:
        budget.spend(place, depth, copies)
        if (name := _reference(value)) and ("." in name) == for_data:
            if name not in values:
                raise RecipeError(place, path, f"${name} is not defined.{suggest(name, values)}")
            return fill(values[name], path, place, copies, depth + 1)
        if isinstance(value, list):
            return [fill(item, join(path, i), place, copies, depth + 1) for i, item in enumerate(value)]
        if not isinstance(value, Section):
            return value
        if REPEAT in value:
            count = fill(value[REPEAT], join(path, REPEAT), value.places[REPEAT], 1, depth + 1)
            copies *= max(count, 1) if isinstance(count, int) else 1
        filled = Section(value.place)
        for key, item, item_place in value.entries():
            result = fill(item, join(path, key), item_place, copies, depth + 1)
            filled.put(key, result, written_at.get(_reference(item) or "", item_place))
        return filled

    return fill(tree, "", tree.place, 1, 0)
