"""Compiling with numba, once: the results are kept on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

# Numba notices a change in a kernel's own file, but not in the helpers and constants that it takes from others.
_EDITION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


def compiled(**options: Any) -> Callable[[Any], Any]:
    """``numba.njit``, with a cache entry for these options and this edition of ``zoo.ops``."""

    def decorate(function: Any) -> Any:
        copy = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
        copy.__qualname__ = f"{function.__qualname__}_{zlib.crc32('+'.join(options).encode(), _EDITION):08x}"
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(copy)

    return decorate


kernel = compiled(_nrt=False)
"""For a function that allocates nothing. It counts no references, which threads would contend for."""
