"""Importing this, before torch, plugs the simulated GPU in. It is also a pytest plugin, and the ``zoo`` command."""

import ctypes
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

with TemporaryDirectory() as folder:
    source, library = Path(__file__).with_name("runtime.c"), f"{folder}/runtime.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, source], check=True)
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
import_module("zoo.benchmark.simulated_gpu.operations").intercept()

if __name__ == "__main__":
    sys.exit(import_module("zoo.cli").main(sys.argv[1:]))
