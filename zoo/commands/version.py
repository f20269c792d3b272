"""Print the versions, the device and the kernels in use."""

import platform
from argparse import Namespace

import zoo
from zoo.stack import dgl_sparse, installed_version, require_dgl


def run(args: Namespace) -> None:
    require_dgl()
    import torch

    from zoo.training.device import choose_device, describe_device

    device = choose_device()
    compiler = "triton" if device.type == "cuda" else "numba"
    print(f"spectral-zoo {zoo.__version__}, Python {platform.python_version()}")
    print(f"torch {torch.__version__}, DGL {installed_version('dgl')}")
    print(f"device: {describe_device(device)}")
    algebra = "dgl.sparse" if dgl_sparse() else "torch"
    print(f"kernels: {compiler} {installed_version(compiler)}; sparse algebra: {algebra}")
