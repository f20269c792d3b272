"""The cache of built graphs and eigenbases: safetensors files, named after everything they were built from."""

from __future__ import annotations

import hashlib
import inspect
import json
import logging
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import joblib
import platformdirs
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

import zoo
from zoo.files import replacing

log = logging.getLogger(__name__)

FORMAT = 2
"""Raise this when a builder starts to give other graphs for the same input."""


def cache_folder() -> Path:
    return Path(os.environ.get("ZOO_CACHE") or platformdirs.user_cache_dir("spectral-zoo")).expanduser()


def digest(path: Path, algorithm: str = "sha256") -> str:
    state = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


def source_of(thing: object) -> str:
    """The text of the file that defines a class or an object's class, so that an edit to it can change a key."""
    with suppress(OSError, TypeError):
        return inspect.getsource(inspect.getmodule(thing) or type(thing))
    return ""


def tensor_crc(values: Tensor, crc: int) -> int:
    """Continue a CRC-32 over a tensor's bytes."""
    return zlib.crc32(values.flatten().contiguous().view(torch.uint8).numpy().data, crc) if values.numel() else crc


def to_json(value: object) -> Tensor:
    """Text in a form that the cache can hold."""
    return torch.frombuffer(bytearray(json.dumps(value), "ascii"), dtype=torch.uint8)


def from_json(stored: Tensor, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    return json.loads(stored.numpy().tobytes(), object_hook=object_hook)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other run is working on ``path``."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        yield


def cached_tensors(name: str, key: Sequence[object], build: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """Return what ``build`` returns, and call it only if no sound entry was built from the same ``key``.

    A ``Path`` in ``key`` stands for the file's content; anything else, such as settings or arrays, for its value.
    """
    values = [digest(part) if isinstance(part, Path) else part for part in key]
    path = cache_folder() / "built" / f"{name}-{joblib.hash([FORMAT, zoo.__version__, values], 'sha1')}.safetensors"
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only cache can still be read
            stack.enter_context(locked(path))
        tensors = _read(path)
        if tensors is None:
            # safetensors refuses tensors that have gaps or share memory
            tensors = {label: part.clone(memory_format=torch.contiguous_format) for label, part in build().items()}
            _write(path, tensors)
        return tensors


def _read(path: Path) -> dict[str, Tensor] | None:
    try:
        if not path.exists():
            return None
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if (file.metadata() or {}).get("crc32") == _checksum(tensors):
                return tensors
    except (OSError, SafetensorError):
        pass
    log.warning("The cache entry %s is damaged; building it again.", path)
    return None


def _write(path: Path, tensors: dict[str, Tensor]) -> None:
    try:
        with replacing(path) as scratch:
            save_file(tensors, scratch, {"crc32": _checksum(tensors)})
    except (OSError, SafetensorError) as error:
        log.warning("Cannot write to the cache in %s, so the next run builds this again: %s", path.parent, error)


def _checksum(tensors: dict[str, Tensor]) -> str:
    """safetensors notices a cut-off file, but not a changed byte."""
    crc = 0
    for name, values in sorted(tensors.items()):
        crc = zlib.crc32(f"{name}{values.dtype}{tuple(values.shape)}".encode(), crc)
        crc = tensor_crc(values, crc)
    return str(crc)
