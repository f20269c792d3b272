"""Whether a block may run inside a CUDA graph, on a padded batch. A block says so itself."""

from inspect import isroutine
from typing import Any

from torch import nn

from zoo.ops.fusion import has_hooks

_HARMLESS = {"__init__", "__repr__", "extra_repr", "reset_parameters"}


def capture_obstacle(block: Any, padded: bool = True) -> str | None:
    """Say why a module or a transform, apart from its children, cannot be captured, or return None.

    ``capturable = True`` promises that padding changes no real row's result, and that the block never waits for the
    device. ``"unpadded"`` promises that it does not wait when it gets the same graph again. A promise covers the code
    that it was made for, so a subclass with methods of its own must repeat it.
    """
    if isinstance(block, nn.Module) and has_hooks(block):
        return "has a hook, which a replay would not run"
    for scope in (block, *type(block).__mro__):
        if "capturable" in vars(scope):
            if block.capturable == "unpadded" and padded:
                return "is capturable on a single graph only"
            return None if block.capturable else "is not capturable as it is set up"
        if isinstance(scope, type) and scope.__module__.startswith("torch.nn."):  # these work row by row
            return "keeps statistics, which padding would enter" if block._buffers and padded else None
        methods = {name for name, value in vars(scope).items() if isroutine(value) or isinstance(value, property)}
        if any(hasattr(type(block), name) for name in methods - _HARMLESS):
            break
    return "does not declare capturable = True"


def is_capturable(block: Any) -> bool:
    return capture_obstacle(block) is None
