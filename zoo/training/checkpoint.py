"""Tensors and facts in one safetensors file, with a format number and a checksum. Nothing is pickled."""

import json
import zlib
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from zoo.cache import tensor_crc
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


def _checksum(tensors: dict[str, Tensor], metadata: dict[str, str]) -> str:
    checksum = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = tensor_crc(tensors[name], zlib.crc32(name.encode(), checksum))
    return f"{checksum:08x}"
