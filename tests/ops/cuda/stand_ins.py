"""What lets the GPU path run on a CPU: Triton's interpreter, and CUDA graphs made of recorded torch calls."""

import os
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from zoo.nn import norms
from zoo.ops._triton.launch import launch
from zoo.ops.batch_norm import cuda as cuda_norm
from zoo.ops.fusion import Kernel
from zoo.ops.pair_attention import cpu, cuda
from zoo.training import cuda_graphs, optimizers

aten = torch.ops.aten
_interpreter = pytest.mark.skipif(os.environ.get("TRITON_INTERPRET") != "1", reason="needs TRITON_INTERPRET=1")
_noise = pytest.mark.filterwarnings("ignore::DeprecationWarning:triton", "ignore::RuntimeWarning:triton")

on_triton_devices = pytest.mark.parametrize(
    "device",
    [
        pytest.param(torch.device("cpu"), marks=[pytest.mark.triton, _interpreter, _noise], id="interpreter"),
        pytest.param(torch.device("cuda", 0), marks=pytest.mark.gpu, id="gpu"),
    ],
)
on_both_devices = pytest.mark.parametrize(
    "device", [torch.device("cpu"), pytest.param(torch.device("cuda", 0), marks=pytest.mark.gpu)], ids=["cpu", "gpu"]
)


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph, it changes nothing during capture, refuses to read a value, and replays on the same memory."""

    capturing = None

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten, self.replays, self.shared_pool = [], [], 0, None

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        options = options or {}
        if _waits(op, arguments, options):
            raise RuntimeError(f"{op} would wait for the device")
        if op.is_view or torch.Tag.inplace_view in op.tags or op is aten._unsafe_view.default:
            return op(*arguments, **options)
        return self.record(op, arguments, options)

    def record(self, function, arguments, options):
        arguments_now, options_now = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, options))
        given = [(tensor, tensor.clone()) for tensor in _tensors((arguments_now, options_now))]
        result = function(*arguments, **options)
        self.overwritten += [(now, before) for now, before in given if not now.nan_to_num().equal(before.nan_to_num())]
        self.calls.append((partial(function, *arguments_now, **options_now), [t.detach() for t in _tensors(result)]))
        return result

    def pool(self):
        return self.shared_pool

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for call, outputs in self.calls:
            for output, value in zip(outputs, _tensors(call()), strict=True):
                output.copy_(value)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _waits(op, arguments, options):
    if op.overloadpacket in (aten.index, aten.index_put, aten.index_put_):
        return any(index is not None and index.dtype == torch.bool for index in arguments[1])
    if op is aten.repeat_interleave.Tensor:
        return options.get("output_size") is None
    copied_from_host = op is aten.lift_fresh.default
    return copied_from_host or bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags))


@contextmanager
def _capture(graph, pool, stream, capture_error_mode):
    graph.shared_pool, RecordedGraph.capturing = pool or object(), graph
    try:
        with graph:
            yield
    finally:
        RecordedGraph.capturing = None
        for tensor, before in reversed(graph.overwritten):
            tensor.data.copy_(before)


def _as_one_kernel(function):
    def call(*arguments, **options):
        if RecordedGraph.capturing is None:
            return function(*arguments, **options)
        with _disable_current_modes():
            return RecordedGraph.capturing.record(function, arguments, options)

    return call


def imitate_cuda_graphs(monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda other: None)
    cuda = SimpleNamespace(
        CUDAGraph=RecordedGraph,
        graph=_capture,
        Stream=lambda device: stream,
        current_stream=lambda device: stream,
        stream=lambda stream: nullcontext(),
        synchronize=lambda device: None,
        get_sync_debug_mode=lambda: 0,
        set_sync_debug_mode=lambda mode: None,
    )
    monkeypatch.setattr(cuda_graphs, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)


def imitate_fused_adam(monkeypatch, flat_adam):
    """On a GPU the update is one kernel, which reads the rate from its tensor."""
    adamw, rate = optimizers.adamw, flat_adam.lr
    rate.item = lambda: rate
    fused = _as_one_kernel(lambda *state, lr, **options: adamw(*state, lr=float(lr), **options))
    monkeypatch.setattr(optimizers, "adamw", fused)


def use_triton_on_the_cpu(monkeypatch, launch=launch):
    monkeypatch.setattr(cpu, "pair_attention", cuda.pair_attention)
    monkeypatch.setattr(norms, "_ON_GPU", Kernel(("cpu", "cuda")))
    for module in cuda, cuda_norm:
        monkeypatch.setattr(module, "launch", _as_one_kernel(launch))
