"""Checksums of the code that a recipe names, so that results of old code are not taken for those of new."""

import ast
import inspect
import re
import sys
import sysconfig
import zlib
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import zoo
from zoo.config.tree import BLOCK, Section, leaves

_INSTALLED = {Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")}
_BARE_NAME = re.compile(r"train\.(loss|metrics|augment)(\.\d+)?")


def code_checksums(recipe: Section) -> dict[str, int]:
    """Cover the module of each block, and the user's modules that it imports. Comments and layout do not count."""
    names = {
        str(name)
        for key, name in leaves(recipe)
        if _BARE_NAME.fullmatch(key) or (key.endswith(BLOCK) and not key.startswith("train.callbacks"))
    }
    waiting: list[Any] = [
        getattr(sys.modules.get(name.rpartition(".")[0], zoo), name.split(".")[-1], None) for name in names
    ]
    found: dict[str, int] = {}
    while waiting:
        if not (module := inspect.getmodule(thing := waiting.pop())):
            continue
        # A script also holds the call that trains, which may change.
        is_script, is_zoo = module.__name__ == "__main__", module.__name__.startswith("zoo.")
        name = f"__main__.{getattr(thing, '__qualname__', '')}" if is_script else module.__name__
        if name not in found and (is_zoo or is_script or _is_users(module)):
            with suppress(OSError, TypeError, SyntaxError):
                found[name] = zlib.crc32(
                    ast.unparse(ast.parse(inspect.getsource(thing if is_script else module))).encode()
                )
            used = () if is_zoo or is_script or name not in found else vars(module).values()
            waiting += [each for each in used if callable(each) or isinstance(each, ModuleType)]
    return dict(sorted(found.items()))


def _is_users(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return bool(file) and not _INSTALLED & set(Path(str(file)).resolve().parents) and "site-packages" not in str(file)
