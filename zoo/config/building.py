"""A tree to objects. Each ``_block_`` is a class, and its other keys are checked against the constructor."""

import inspect
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import pydantic

import zoo
from zoo.config.tree import BLOCK, REPEAT, RecipeError, Section, join, suggest

T = TypeVar("T")
_TYPE_NAMES = {int: "an integer", float: "a number", bool: "true or false", str: "text"}


def build(tree: Any, path: str, kinds: tuple[type, ...]) -> Any:
    """Build every block in ``tree``, which stands at ``path`` in its recipe. Only subclasses of ``kinds`` may be named.

    A mapping with ``_repeat_`` gives a list of separate instances. Inside a list, they take its place.
    """
    if isinstance(tree, list):
        items: list[Any] = []
        for i, item in enumerate(tree):
            built = build(item, join(path, i), kinds)
            items += built if isinstance(item, Section) and REPEAT in item else [built]
        return items
    if not isinstance(tree, Section):
        return tree
    if BLOCK not in tree:
        if REPEAT in tree:
            raise tree.error(path, REPEAT, f"needs a {BLOCK} beside it")
        return {key: build(value, join(path, key), kinds) for key, value in tree.items()}
    block = find_block(tree, path, kinds)
    if REPEAT not in tree:
        return construct(block, tree, path, kinds)
    if type(tree[REPEAT]) is not int or tree[REPEAT] < 0:
        raise tree.error(path, REPEAT, f"expected a count, got {tree[REPEAT]!r}")
    return [construct(block, tree, path, kinds) for _ in range(tree[REPEAT])]


def build_one(recipe: Section, key: str, kind: type[T], kinds: tuple[type, ...]) -> T:
    """Build a section of a recipe that must be a single block of this ``kind``."""
    built = build(recipe[key], key, kinds)
    if not isinstance(built, kind):
        raise recipe.error("", key, f"expected one {kind.__name__}, got {type(built).__name__}")
    return built


def construct(block: type[T], section: Section, path: str, kinds: tuple[type, ...] = ()) -> T:
    """Call a class with the keys of ``section``. Without ``kinds``, blocks among them stay as they are."""
    parameters, takes_any = parameters_of(block)
    owner = block.__name__ if BLOCK in section else path or "this file"
    reserved = [BLOCK, REPEAT] if kinds else []
    if not takes_any:
        section.check_keys(path, [*parameters, *reserved], owner)
    given = {key: value for key, value in section.items() if key not in reserved}
    arguments = {key: build(value, join(path, key), kinds) if kinds else value for key, value in given.items()}
    positional: list[Any] = []
    for name, parameter in parameters.items():
        if name in arguments and parameter.kind is parameter.VAR_POSITIONAL:
            positional = _fitted(arguments.pop(name), list, section, path, name)
        elif name in arguments:
            arguments[name] = _fitted(arguments[name], parameter.annotation, section, path, name)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise section.error(path, name, f"missing key.\n  {owner} takes: {', '.join(parameters)}")
    try:
        return block(*positional, **arguments)
    except Exception as error:  # a constructor from anywhere may raise anything
        # Messages tend to begin with the argument at fault, which gives a better line than the block's own.
        blamed = str(error).partition(" ")[0].partition("=")[0]
        place = section.places.get(blamed, section.places.get(BLOCK, section.place))
        raise RecipeError(place, path, f"{owner}: {error}" if BLOCK in section else str(error)) from error


def find_block(section: Section, path: str, kinds: tuple[type, ...]) -> type:
    name = str(section[BLOCK])
    module, _, attribute = name.rpartition(".")
    if not module and name not in zoo.__all__:
        raise section.error(path, BLOCK, f"unknown block '{name}'.{suggest(name, zoo.__all__)} See `zoo list`.")
    if not all(part.isidentifier() and not part.startswith("__") for part in name.removeprefix("__main__.").split(".")):
        raise section.error(path, BLOCK, f"'{name}' is not the import path of a class")
    try:
        block = getattr(import_module(module or "zoo"), attribute)
    except (ImportError, AttributeError) as error:
        raise section.error(path, BLOCK, f"cannot import '{name}': {error}") from error
    if not (isinstance(block, type) and issubclass(block, kinds)):
        allowed = " or ".join(kind.__name__ for kind in kinds)
        raise section.error(path, BLOCK, f"'{name}' is not a {allowed} class")
    return block


def parameters_of(block: type) -> tuple[dict[str, inspect.Parameter], bool]:
    """Return the constructor's named parameters with their types, and whether it takes others too."""
    try:
        hints = get_type_hints(inspect.getattr_static(block, "__init__"), include_extras=True)
    except (NameError, TypeError):  # a name imported for type checkers only
        hints = {}
    parameters = inspect.signature(block).parameters
    named = {
        name: parameter.replace(annotation=hints.get(name, Any))
        for name, parameter in parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    return named, len(named) < len(parameters)


@cache
def _validator(annotation: Any) -> pydantic.TypeAdapter[Any]:
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, strict=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(list[annotation], config=config)  # in a list, any type accepts a config


def _fitted(value: Any, annotation: Any, section: Section, path: str, key: str) -> Any:
    """Return ``value`` if it has the annotated type. YAML has no tuples or paths, so lists and text stand for them."""
    forms = [value, tuple(value)] if isinstance(value, list) else [value]
    for form in [value, Path(value)] if isinstance(value, str) else forms:
        try:
            _validator(annotation).validate_python([form])
        except pydantic.ValidationError:
            continue
        except (pydantic.PydanticUserError, pydantic.PydanticSchemaGenerationError):  # such as a Protocol
            break
        return form
    else:
        shown = section[key].get(BLOCK, "a mapping") if isinstance(section[key], dict) else repr(section[key])
        raise section.error(path, key, f"expected {_describe(annotation)}, got {shown}")
    return value


def _describe(annotation: Any) -> str:
    if notes := [note for note in getattr(annotation, "__metadata__", ()) if isinstance(note, str)]:
        return notes[0]
    if get_origin(annotation) is Literal:
        return "one of " + ", ".join(map(str, get_args(annotation)))
    if "Union" in str(get_origin(annotation)):
        return " or ".join("null" if option is type(None) else _describe(option) for option in get_args(annotation))
    return _TYPE_NAMES.get(annotation) or inspect.formatannotation(annotation)
