"""Failures of a running model, as messages that point into its recipe."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from dgl.transforms import BaseTransform
from torch import nn

from zoo.errors import ZooError


@contextmanager
def explaining_failures(model: nn.Module, memory_remedy: str) -> Iterator[None]:
    """Say what helps when memory runs out, and name the block when blocks that built well do not fit together."""
    try:
        yield
    except (ZooError, OSError):
        raise
    except Exception as error:  # a user's block may raise anything
        if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise ZooError(f"out of memory. {memory_remedy}") from error
        if not (block := _failing_block(model, error)):
            raise
        first_line = str(error).partition("\n")[0]
        raise ZooError(
            f"{block} fails on this data. {type(error).__name__}: {first_line}\n"
            "Check its sizes and the recipe's transforms. ZOO_TRACEBACK=1 shows the traceback."
        ) from error


def _failing_block(model: nn.Module, error: Exception) -> str | None:
    paths = {module: path for path, module in model.named_modules(prefix="model")}
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        block = frame.f_locals.get("self")
        if isinstance(block, BaseTransform) or (isinstance(block, nn.Module) and block in paths):
            path = paths[block] if isinstance(block, nn.Module) else "transforms"
            return f"{path} ({type(block).__name__}, {Path(frame.f_code.co_filename).name}:{line})"
    return None
