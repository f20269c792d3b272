"""Runs each CUDA operation as its CPU twin, keeps CUDA's rules, and counts."""

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from zoo.benchmark.simulated_gpu.twins import CUDA_ONLY, on_card, on_host

_NO_KERNEL = set(
    """_unsafe_view unsafe_split resize_ set_ is_pinned _pin_memory record_stream is_same_size _fused_sdp_choice
    _has_compatible_shallow_copy_type _nnz sparse_dim dense_dim is_coalesced _coalesced_
    _sparse_coo_tensor_with_dims_and_tensors""".split()  # noqa: SIM905
)
_WAITING = set(
    """_local_scalar_dense equal nonzero masked_select bincount unique_consecutive _unique2 _linalg_eigh
    _coalesce""".split()  # noqa: SIM905
)
COUNTS_KERNELS = os.environ.get("SIMULATED_KERNELS") == "counted"


@dataclass
class Counts:
    launches: list[tuple[str, int]] = field(default_factory=list)
    """The name of each, and the bytes of the tensors that it reads or writes."""
    waits: list[str] = field(default_factory=list)
    replays: int = 0


counts = Counts()


class Graph(torch.cuda.CUDAGraph):
    """Capture changes nothing, and a replay repeats the captured operations on the same memory."""

    capturing: "Graph | None" = None

    def capture_begin(self, *arguments: Any, **options: Any) -> None:
        super().capture_begin(*arguments, **options)
        self.calls: list[tuple[Callable[[], Any], list[Tensor]]] = []
        self.overwritten: list[tuple[Tensor, Tensor]] = []
        self.first_launch, Graph.capturing = len(counts.launches), self

    def capture_end(self) -> None:
        self.launches, Graph.capturing = counts.launches[self.first_launch :], None
        with _disable_current_modes():
            while self.overwritten:
                Tensor.copy_(*self.overwritten.pop())
        super().capture_end()

    @torch.no_grad()
    def replay(self) -> None:
        super().replay()
        counts.replays += 1
        counts.launches += self.launches
        with _disable_current_modes():
            for call, outputs in self.calls:
                for output, value in zip(outputs, _tensors(call()), strict=False):
                    output.copy_(value)


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _count(name: str, tensors: list[Tensor]) -> None:
    parts = [
        part if part.layout == torch.strided else part.values() if part.is_sparse_csr else part._values()
        for part in tensors
    ]
    counts.launches.append((name, sum(min(part.nbytes, part.untyped_storage().nbytes()) for part in parts)))


def _waits(name: str, arguments: Any, options: Any) -> bool:
    """It raises for tensors on both devices, where CUDA would."""
    on_cpu = [tensor for tensor in _tensors((arguments, options)) if tensor.is_cpu and tensor.dim()]
    if name in ("copy_", "_to_copy"):
        source, target = (
            (arguments[1], arguments[0].device) if name == "copy_" else (arguments[0], options.get("device"))
        )
        lazy = (options.get("non_blocking") or arguments[2:] == (True,)) and source.is_cpu
        return target is not None and target.type != source.device.type and not lazy
    if name in ("index", "index_put", "index_put_", "_index_put_impl_") and arguments[0].is_cuda:
        return bool(on_cpu) or any(index.dtype == torch.bool for index in _tensors(arguments[1]))
    if (on_cpu and not name.endswith("_like") and not name.startswith("new_")) or options.get("generator"):
        raise RuntimeError(f"Expected all tensors and generators to be on the same device in {name}")
    return name in _WAITING or (name == "repeat_interleave" and options.get("output_size") is None)


class Card(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options, name = options or {}, op.overloadpacket.__name__
        given, target = _tensors((arguments, options)), options.get("device")
        reads_card = any(tensor.is_cuda for tensor in given)
        ends_on_card = reads_card if target is None else target.type == "cuda"
        if not (reads_card or ends_on_card) or op.is_view or torch.Tag.inplace_view in op.tags or name in _NO_KERNEL:
            return op(*arguments, **options)
        if name.removeprefix("new_").startswith("empty"):
            return _unwritten(op(*arguments, **options))
        if _waits(name, arguments, options):
            counts.waits.append(name)
            if Graph.capturing or torch.cuda.get_sync_debug_mode() == 2:
                raise RuntimeError(f"called a synchronizing CUDA operation: {name}")
        views = {id(tensor): on_host(tensor) for tensor in given}
        own, named = tree_map_only(Tensor, lambda tensor: views[id(tensor)], (arguments, options))
        call = partial(
            CUDA_ONLY.get(name, op), *own, **named | ({} if target is None else {"device": torch.device("cpu")})
        )
        if Graph.capturing:
            by_name = dict(zip((each.name for each in op._schema.arguments), own, strict=False)) | named
            written = [
                by_name.get(each.name) for each in op._schema.arguments if each.alias_info and each.alias_info.is_write
            ]
            written += own[3:5] if name == "native_batch_norm" else []  # its schema does not say so
            Graph.capturing.overwritten += [(tensor, tensor.clone()) for tensor in _tensors(written)]
        with torch._C._DisableAutocast():  # type: ignore[attr-defined]
            result = call()
        sources = {id(views[id(tensor)]): tensor for tensor in given}
        result = tree_map_only(
            Tensor,
            lambda made: sources.get(id(made), made) if id(made) in sources or not ends_on_card else on_card(made),
            result,
        )
        if Graph.capturing:
            Graph.capturing.calls.append((call, [*map(on_host, _tensors(result))]))
        _count(name, given + [tensor for tensor in _tensors(result) if not any(tensor is each for each in given)])
        return result


_CARD = Card()  # torch does not keep it alive


def _unwritten(tensor: Tensor) -> Tensor:
    """NaN shows a read of what nothing has written. The results of kernels that are only counted are zero."""
    if tensor.is_cuda and tensor.layout == torch.strided and (tensor.is_floating_point() or COUNTS_KERNELS):
        fill = partial(on_host(tensor).fill_, 0 if COUNTS_KERNELS else torch.nan)
        fill()
        if Graph.capturing:
            Graph.capturing.calls.append((fill, []))
    return tensor


def _launch(kernel: Any, *arguments: Any, **_: Any) -> None:
    tensors = list({id(tensor): tensor for tensor in _tensors(arguments)}.values())
    if not all(tensor.is_cuda for tensor in tensors):
        raise ValueError(f"{kernel.__name__} is given a tensor on the host")
    _count(kernel.__name__, tensors)


def intercept() -> None:
    """From now on, in every thread."""
    torch.backends.cudnn.enabled = False
    torch.cuda.CUDAGraph = Graph  # type: ignore[misc]
    if COUNTS_KERNELS:
        import_module("triton").JITFunction.__getitem__ = lambda kernel, grid: partial(_launch, kernel)
        import_module("zoo.ops._triton.trial")._trial = lambda *_: None  # type: ignore[attr-defined]
    else:
        sys.modules["triton"] = None  # type: ignore[assignment]
    run = threading.Thread.run

    def run_on_card(thread: threading.Thread) -> None:
        with _CARD:
            run(thread)

    threading.Thread.run = run_on_card  # type: ignore[method-assign, assignment]
    _CARD.__enter__()
