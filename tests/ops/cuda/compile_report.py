"""Compile the Triton kernels with no GPU, and report what each needs.

    python -m tests.ops.cuda.compile_report 80,90 float32,bfloat16 4x16 4x13:21 4x16/layer

takes architectures, storage types, and layers as HEADSxWIDTH[:STORED][/NORM]. The op itself runs, on the CPU, and
each launch goes through Triton's own handling of arguments, so these are the binaries that a GPU would get.
"""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
import triton

import zoo  # noqa: F401 (on current torch, it must come before dgl)
from tests.ops.pair_cases import example, results, variant
from zoo.ops import batch_norm
from zoo.ops.pair_attention import cpu, cuda


@contextmanager
def compiling_for(architecture, compiled):
    """Make each launch compile its kernel, and append its name, shared memory and stages to ``compiled``."""
    real_run = triton.JITFunction.run

    def run(kernel, *arguments, **options):
        if triton.__version__.startswith("2."):
            kernel.cache.clear()
            options["device_type"] = "cuda"
        else:
            kernel.device_caches.clear()
        binary = real_run(kernel, *arguments, **options | {"warmup": True})
        compiled.append((kernel.__name__, binary.metadata.shared, binary.asm))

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
        for name, stand_in in (stand_ins | {"triton.JITFunction.run": run}).items():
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
    print("sm dtype layer kernel registers spilled shared product")
    for architecture, dtype, layer in product(architectures.split(","), dtypes.split(","), layers):
        sizes, _, norm = layer.partition("/")
        heads, head_dim, stored, *_ = *map(int, re.split("[x:]", sizes)), None
        kind = variant(
            heads, head_dim, stored=stored, norm=norm or "batch", rates=(0.2, 0.6), dtype=getattr(torch, dtype)
        )
        compiled = []
        with compiling_for(int(architecture), compiled), patch.object(cpu, "pair_attention", cuda.pair_attention):
            results(example(kind), kind)
            if dtype == "float32" and layer == layers[0]:
                with suppress(AssertionError):  # no kernel runs, so the results are wrong
                    batch_norm.trial(torch.device("cpu"))
        for name, shared, asm in compiled:
            instruction = re.search(r"\b(wgmma|mma)\.", asm["ptx"])
            print(architecture, dtype, layer, name, *resources(asm["cubin"]), shared, instruction and instruction[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
