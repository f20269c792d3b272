"""Compile the Triton kernels with no GPU, and report what each needs.

    python -m tests.ops.cuda.compile_report 80,90 float32,bfloat16 4x16 4x13 4x16/layer

takes architectures, storage types, and layers as HEADSxWIDTH[/NORM]. A step of SGA-Former runs, on the CPU, and
each launch goes through Triton's own handling of arguments, so these are the binaries that a GPU would get.
"""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import zoo  # on current torch, it must come before dgl

# isort: split
import dgl
import torch
import triton

from zoo.graph import as_batch
from zoo.graph.padding import Capacity, pad
from zoo.ops import fusion
from zoo.ops._triton import trial


@contextmanager
def compiling_for(architecture, compiled):
    """Make each launch compile its kernel, and put its name, shared memory and stages in ``compiled``."""
    real_run = triton.JITFunction.run

    def run(kernel, *arguments, **options):
        if triton.__version__.startswith("2."):
            kernel.cache.clear()
            options["device_type"] = "cuda"
        else:
            kernel.device_caches.clear()
        binary = real_run(kernel, *arguments, **options | {"warmup": True})
        compiled[binary.asm["ptx"]] = kernel.__name__, binary.metadata.shared, binary.asm

    if triton.__version__.startswith("2."):
        stand_ins = {
            "triton.runtime.jit.get_current_device": lambda: 0,
            "triton.runtime.jit.set_current_device": lambda device: None,
            "triton.compiler.compiler.get_cuda_capability": lambda capability: architecture,
            "triton.compiler.compiler.make_stub": lambda *arguments, **options: None,
            "triton.compiler.compiler.CompiledKernel": lambda kernel, stub, metadata, asm: SimpleNamespace(
                metadata=SimpleNamespace(**metadata), asm=asm
            ),
        }
    else:
        driver = SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=partial(triton.backends.compiler.GPUTarget, "cuda", architecture, 32),
        )
        stand_ins = {"triton.runtime.jit.driver": SimpleNamespace(active=driver)}
    with ExitStack() as stack:
        for name, stand_in in (
            stand_ins | {"triton.JITFunction.run": run, "torch.Tensor.new_empty": torch.Tensor.new_zeros}
        ).items():
            stack.enter_context(patch(name, stand_in))
        yield


def resources(cubin):
    """The registers of a thread, and the bytes that it spills."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        tool = next(Path(triton.__file__).parent.rglob("cuobjdump"))
        usage = subprocess.run([tool, "-res-usage", file.name], capture_output=True, text=True, check=True).stdout
    return map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())


def main(architectures, dtypes, *layers):
    print("sm dtype layer kernel registers spilled shared barriers product")
    fusion.BACK_ENDS["cpu"], trial._trial = "cuda", lambda *_: None
    g = pad(as_batch(dgl.graph(([0], [1]))), Capacity(1, 4, 2, 9, 9, 3))
    for architecture, dtype, layer in product(architectures.split(","), dtypes.split(","), layers):
        sizes, _, norm = layer.partition("/")
        heads, head_dim = map(int, sizes.split("x"))
        keys = [f"vars.dim={heads * head_dim}", f"vars.heads={heads}", f"model.layers.norm={norm or 'batch'}"]
        network = zoo.create_model("sga_mnist", [*keys, "vars.layers=3"], node_features=0, edge_features=0)
        compiled = {}
        with compiling_for(int(architecture), compiled), torch.autocast("cpu", enabled=dtype == "bfloat16"):
            network.network(network.pipeline(g)).sum().backward()
        for name, shared, asm in compiled.values():
            instruction, barriers = re.search(r"\b(wgmma|mma)\.", asm["ptx"]), asm["ptx"].count("bar.sync")
            row = name, *resources(asm["cubin"]), shared, barriers, instruction and instruction[1]
            print(architecture, dtype, layer, *row)


if __name__ == "__main__":
    main(*sys.argv[1:])
