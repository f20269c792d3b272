"""Compiling with numba, once: the results are kept on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Numba notices a change in a kernel's own file, but not in the helpers and constants that it takes from others.
_EDITION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))
_ALWAYS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache(FunctionCache):
    """A damaged entry is compiled again, and one that cannot be written is gone without."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(*arguments)


def compiled(**options: Any) -> Callable[[Any], Any]:
    """``numba.njit``, with a cache entry for these options and this edition of ``zoo.ops``."""

    def decorate(function: Any) -> Any:
        copy = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
        copy.__qualname__ = f"{function.__qualname__}_{zlib.crc32('+'.join(options).encode(), _EDITION):08x}"
        dispatcher = numba.njit(**_ALWAYS | options)(copy)
        with suppress(RuntimeError):  # there is nowhere to write
            dispatcher._cache = _Cache(copy)
        return dispatcher

    return decorate


def inner(**options: Any) -> Callable[[Any], Any]:
    """For a function that only compiled code calls. The way in from Python would take longer to compile than it."""
    return compiled(no_cpython_wrapper=True, **{"_nrt": True} | options)  # or it would take the caller's


kernel = inner(_nrt=False)
"""For one that also allocates nothing. It counts no references, which threads would contend for."""
