"""The rule: what you write is what runs. A kernel takes over only where it computes the same thing."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

UNFUSED = "fused=False"
_inside_unfused = ContextVar("inside_unfused", default=False)
BACK_ENDS = {"cpu": "cpu", "cuda": "cuda"}
"""The module of an op that serves each kind of device. Under Triton's interpreter, ``cuda`` can serve the CPU."""


def back_end(like: Tensor) -> str | None:
    return BACK_ENDS.get("cpu" if like.is_cpu else like.device.type)


def kernels_of(op: str, like: Tensor) -> Any:
    """It is loaded late, because Triton may be missing, and numba broken."""
    return _load(f"zoo.ops.{op}.{back_end(like)}")


_load = cache(import_module)


@cache
def _numba_obstacle() -> str | None:
    """Numba may not fit the installed NumPy, or have no code or no threads for this machine."""
    try:
        _load("zoo.ops._numba.trial").trial()
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:500]}"
        log.warning(f"Using plain torch in place of fused CPU kernels, which takes more time and memory: {cause}")
        return "the kernels cannot load"
    return None


@dataclass(frozen=True)
class Kernel:
    """What a faster form of a block's code needs in order to stand in for it.

    Attributes:
        devices: Where it runs. Plain torch code runs anywhere, and names none.
        repeats: The methods whose code it repeats and so never calls, by the name of their owner among the block's
            parts, or by ``""`` for the block itself. Everything else it calls, so that may be changed freely.
        limit: Says why the kernel cannot take a block, such as for its sizes, or returns None.
    """

    devices: tuple[str, ...] = ()
    repeats: Mapping[str, Callable[..., Any] | tuple[Callable[..., Any], ...]] = field(default_factory=dict)
    limit: Callable[..., str | None] | None = None

    def runs(self, block: Any, like: Tensor, *inputs: Any) -> bool:
        return self.obstacle(block, like, *inputs) is None

    def obstacle(self, block: Any, like: Tensor, *inputs: Any) -> str | None:
        """Say why ``block`` must run as it is written on tensors like this one, or return None."""
        if _inside_unfused.get() or not getattr(block, "fused", True):
            return UNFUSED
        if self.devices:
            if (module := back_end(like)) not in self.devices:
                return f"no kernel for {like.device.type}"
            if like.dtype not in (torch.float32, torch.bfloat16) and like.is_floating_point():
                return f"no kernel for {like.dtype}"
            if module == "cpu" and (reason := _numba_obstacle()):
                return reason
        for name, methods in self.repeats.items():
            if (part := getattr(block, name) if name else block) is None:
                continue
            methods = methods if isinstance(methods, tuple) else (methods,)
            if reason := alteration(part, *methods):
                return f"{name or 'it'} {reason}"
        return self.limit(block, like, *inputs) if self.limit else None


def alteration(part: Any, *methods: Callable[..., Any]) -> str | None:
    """Say why calling ``part`` would not run just these methods, or return None."""
    for method in methods:
        name = method.__name__
        if getattr(getattr(part, name, None), "__func__", None) is not method:
            return f"has its own {name}"
        if name == "forward" and type(part).__call__ is not nn.Module.__call__:
            return "has its own __call__"
        if name == "forward" and has_hooks(part):
            return "has a hook"
        if name == "forward" and part.training and "parametrizations" in part._modules:
            return "has a parametrization"  # the checks would run it once more, and it may be random or keep a state
    return None


def unobserved(block: nn.Module, forward: Callable[..., Any], parts: list[nn.Module]) -> list[nn.Module]:
    """Return ``parts``, whose result nothing needs, if ``block`` runs ``forward`` and no hook waits for them."""
    hooked = any(has_hooks(module) for part in parts for module in part.modules())
    return [] if hooked or alteration(block, forward) else parts


def has_hooks(module: nn.Module) -> bool:
    everywhere = all_modules._global_forward_hooks or all_modules._global_forward_pre_hooks
    return bool(module._forward_hooks or module._forward_pre_hooks or everywhere) or has_backward_hooks(module)


def has_backward_hooks(module: nn.Module) -> bool:
    everywhere = all_modules._global_backward_hooks or all_modules._global_backward_pre_hooks
    return bool(module._backward_hooks or module._backward_pre_hooks or everywhere)


def unfused_blocks(block: Any, like: Tensor, name: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the obstacle of each block, in ``block`` or itself, whose ``_kernel`` does not run."""
    if not getattr(block, "fused", True):
        yield name, UNFUSED
        return
    kernel = getattr(block, "_kernel", None)
    if isinstance(kernel, Kernel) and (reason := kernel.obstacle(block, like)):
        yield name, reason
    for part, child in block.named_children() if isinstance(block, nn.Module) else ():
        yield from unfused_blocks(child, like, f"{name}.{part}")


def fusable(method: Function) -> Function:
    """Mark the entry of a block that may reach a kernel.

    The block's ``fused=False`` then holds for everything that it calls, and ``torch.compile`` leaves it as it is.
    """

    def scoped(block: Any, *args: Any, **kwargs: Any) -> Any:
        token = _inside_unfused.set(_inside_unfused.get() or not getattr(block, "fused", True))
        try:
            return method(block, *args, **kwargs)
        finally:
            _inside_unfused.reset(token)

    return cast(Function, wraps(method)(uncompiled(scoped)))


def uncompiled(function: Function) -> Function:
    """``torch.compiler.disable``, without importing the compiler, which takes seconds."""
    disabled: list[Callable[..., Any]] = []

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not disabled and "torch._dynamo" in sys.modules:
            disabled.append(torch.compiler.disable(function))
        return (disabled[0] if disabled else function)(*args, **kwargs)

    return cast(Function, call)


def first_order(backward: Function) -> Function:
    """Mark a kernel's backward pass, which autograd cannot differentiate.

    Torch's own ``once_differentiable`` would let a second derivative come out wrong without a word.
    """

    @wraps(backward)
    def checked(*args: Any) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("A fused kernel has no second derivatives. Give the block or the model fused=False.")
        return backward(*args)

    return cast(Function, checked)
