"""Tensors and facts in one safetensors file, with a format number and a checksum. Nothing is pickled."""

import json
import zlib
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from zoo.cache import from_json, tensor_crc, to_json
from zoo.errors import ZooError
from zoo.files import write_atomically

FORMAT = 2


def save_checkpoint(path: Path, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
    """Each fact becomes a JSON text in the file's metadata."""
    tensors = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    metadata = {name: json.dumps(fact) for name, fact in ({"zoo_format": FORMAT} | facts).items()}
    write_atomically(path, safetensors.torch.save(tensors, metadata | {"checksum": _checksum(tensors, metadata)}))


def load_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = dict(file.metadata() or {})
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
    except safetensors.SafetensorError as error:
        raise ZooError(f"{path} is damaged: {error}") from error
    if "zoo_format" not in metadata:
        raise ZooError(f"{path} was not written by a training run of the zoo")
    if metadata["zoo_format"] not in map(str, range(FORMAT + 1)):
        raise ZooError(f"{path} has format {metadata['zoo_format']}, from a newer release. Upgrade spectral-zoo.")
    if metadata.pop("checksum", None) != _checksum(tensors, metadata):
        raise ZooError(f"{path} is damaged: its content does not match its checksum")
    return tensors, {name: json.loads(text) for name, text in metadata.items()}


def pack_state(state: Any, name: str) -> dict[str, Tensor]:
    """A tree of tensors and plain values, as tensors alone.

    Example:
        >>> unpack_state(pack_state({7: [Tensor([2]), None]}, "a"), "a")
        {7: [tensor([2.]), None]}
    """
    tensors: dict[str, Tensor] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors[key := f"{name}/{len(tensors)}"] = value.detach().clone()
            return {"tensor": key}
        if isinstance(value, dict):
            return {"items": [[key, plain(item)] for key, item in value.items()]}
        return [*map(plain, value)] if isinstance(value, list | tuple) else value

    return {name: to_json(plain(state))} | tensors


def unpack_state(tensors: dict[str, Tensor], name: str) -> Any:
    return from_json(
        tensors[name], lambda part: dict(part["items"]) if "items" in part else tensors[part["tensor"]].clone()
    )


def _checksum(tensors: dict[str, Tensor], metadata: dict[str, str]) -> str:
    checksum = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = tensor_crc(tensors[name], zlib.crc32(name.encode(), checksum))
    return f"{checksum:08x}"
