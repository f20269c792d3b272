"""YAML text to a tree and back, with the scalars of YAML 1.2: ``1e-5`` is a number, ``on`` and ``no`` are words."""

import re
from pathlib import Path
from typing import Any

import yaml

from zoo.config.tree import Budget, RecipeError, Section, plain
from zoo.errors import ZooError

MAX_BYTES = 2**18
_TAG = "tag:yaml.org,2002:"
_SCALARS: dict[str, tuple[str, Any]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"[-+]?[0-9]{1,30}(_[0-9]{3}){0,9}", int),
    "float": (r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", float),
    "merge": (r"<<", str),
}
_RESOLVERS: dict[str | None, Any] = {
    None: [(_TAG + name, re.compile(f"({pattern})$")) for name, (pattern, _) in _SCALARS.items()]
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = _RESOLVERS


class _Dumper(yaml.SafeDumper):
    """Quotes the strings that either version of YAML would read as something else."""

    yaml_implicit_resolvers = yaml.SafeDumper.yaml_implicit_resolvers | _RESOLVERS


def read_file(path: Path) -> Section:
    if path.stat().st_size > MAX_BYTES:
        raise ZooError(f"{path}: larger than {MAX_BYTES // 1024} kB, which is too large for a recipe")
    tree = parse(path.read_bytes(), str(path))
    if not isinstance(tree, Section):
        raise ZooError(f"{path}: expected lines of 'key: value', found {'none' if tree is None else 'something else'}")
    return tree


def parse(text: str | bytes, source: str, *, lines: bool = True) -> Any:
    """Read YAML. Every alias becomes a copy."""
    budget = Budget()

    def place_of(mark: Any) -> str:
        return f"{source}:{mark.line + 1}" if lines else source

    def convert(node: yaml.Node, depth: int) -> Any:
        place, tag = place_of(node.start_mark), node.tag.removeprefix(_TAG)
        budget.spend(place, depth)
        if isinstance(node, yaml.MappingNode) and tag == "map":
            return convert_mapping(node, depth)
        if isinstance(node, yaml.SequenceNode) and tag == "seq":
            return [convert(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode) and tag == "str":
            return node.value
        if isinstance(node, yaml.ScalarNode) and tag in _SCALARS and re.fullmatch(_SCALARS[tag][0], node.value):
            return _SCALARS[tag][1](node.value)
        raise RecipeError(place, "", f"the YAML tag '{tag}' is not allowed here")

    def convert_mapping(node: yaml.MappingNode, depth: int) -> Section:
        section, inherited = Section(place_of(node.start_mark)), []
        for key_node, value_node in node.value:
            key, place, value = key_node.value, place_of(key_node.start_mark), convert(value_node, depth + 1)
            if not isinstance(key, str):
                raise RecipeError(place, "", "a key must be a plain word")
            if key in section:
                raise RecipeError(place, key, f"duplicate key, first given at {section.places[key]}")
            parents = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(parent, Section) for parent in parents):
                inherited += [entry for parent in parents for entry in parent.entries()]
            else:
                section.put(key, value, place)
        for key, value, place in inherited:
            if key not in section:
                section.put(key, value, place)
        return section

    try:
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        context = f" ({error.context}, line {error.context_mark.line + 1})" if error.context_mark and lines else ""
        blanks = re.search("[\t\xa0]", getattr(error.problem_mark, "buffer", None) or "")
        hint = ". It holds a tab or a no-break space, where YAML needs plain spaces" if blanks else ""
        raise RecipeError(place_of(error.problem_mark), "", f"not valid YAML: {error.problem}{context}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise RecipeError(source, "", f"not UTF-8 text: {error.reason} at byte {error.position}") from None
    except RecursionError:
        raise RecipeError(source, "", "nested too deeply") from None
    return root and convert(root, 0)


def dump(tree: Any) -> str:
    return yaml.dump(
        plain(tree), Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120
    )
