"""All that the zoo knows about which versions of torch and DGL work together."""

import os
import re
import sys
from functools import cache
from importlib import import_module, metadata
from types import ModuleType
from typing import TYPE_CHECKING, Any

from zoo.errors import ZooError

if TYPE_CHECKING:
    import torch

WORKING_PAIR = "torch==2.2.1 dgl==2.1.0 torchdata==0.7.1 'numpy<2'"


def installed_version(package: str) -> str:
    """Return a package's version without importing it."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def prepare_dgl() -> None:
    """Make ``import dgl`` quiet, and possible on a torch newer than its compiled extras."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    if installed_version("dgl").startswith("2.1.") and not installed_version("torch").startswith(
        ("2.0.", "2.1.", "2.2.0", "2.2.1")
    ):
        sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))


def require_dgl() -> None:
    """Import DGL, or say which versions would work."""
    try:
        import_module("dgl")
    except (ImportError, OSError) as error:
        raise ZooError(
            f"DGL ({installed_version('dgl')}) does not load with torch ({installed_version('torch')}): {error}\n"
            f"This set works: pip install {WORKING_PAIR}"
        ) from error


@cache
def dgl_sparse() -> ModuleType | None:
    """Return ``dgl.sparse``, or None where its compiled library does not fit this torch."""
    try:
        return import_module("dgl.sparse")
    except (ImportError, OSError):
        return None


def drives(capability: tuple[int, int], architectures: list[str]) -> bool:
    """Whether a torch built for these architectures runs on a card.

    Machine code serves the later cards of its generation, and PTX all later ones.

    Example:
        >>> [drives(card, ["sm_75", "sm_86", "sm_90a"]) for card in [(8, 0), (8, 9), (9, 0), (12, 0)]]
        [False, True, True, False]
    """
    built = [
        (kind, divmod(int(number), 10)) for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(architectures))
    ]
    return not built or any(own <= capability and (kind == "compute" or own[0] == capability[0]) for kind, own in built)


def torch_for(capability: tuple[int, int]) -> str:
    """Current torch has dropped the cards before Turing."""
    return "torch==2.13.0" if capability >= (7, 5) else WORKING_PAIR


def autocast_dtype(device_type: str) -> "torch.dtype | None":
    """The type that autocast asks for on this kind of device, or None if it is off."""
    import torch

    if hasattr(torch, "get_autocast_dtype"):  # since torch 2.4
        return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else None  # type: ignore[call-arg]
    if device_type == "cpu":
        return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None
    return torch.get_autocast_gpu_dtype() if torch.is_autocast_enabled() else None


def triton_multiplies_bfloat16() -> bool:
    """Triton 2 and the interpreter take TF32 factors, which have more bits and cost twice as much."""
    return not import_module("triton").__version__.startswith("2.") and os.environ.get("TRITON_INTERPRET") != "1"


def can_compile() -> bool:
    """``torch.compile`` came to Python 3.12 with torch 2.4."""
    return sys.version_info < (3, 12) or not installed_version("torch").startswith(("2.2.", "2.3."))


def event_time(event: Any) -> int:
    """When a profiler's event began. Torch 2.3 changed the unit."""
    return event.start_ns() if hasattr(event, "start_ns") else event.start_us()
