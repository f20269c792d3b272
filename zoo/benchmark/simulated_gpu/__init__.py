"""A GPU for machines that have none. It needs a C compiler, and a torch that is built for CUDA.

Torch's own CUDA tensors, allocator, streams, autocast and autograd run on a stand-in for the CUDA runtime, whose memory
is the host's, and each operation is computed by its CPU twin. Like a card, it refuses mixed devices and a wait during
capture. It shows nothing about time.

    python -m zoo.benchmark.simulated_gpu.card train sga_mnist_quick data.limit=8

``SIMULATED_CARD`` gives the compute capability, by default 90. Triton is missing, unless ``SIMULATED_KERNELS=counted``:
then a kernel's launch is checked and counted, but nothing is computed.
"""

import os
import shutil
from importlib import metadata


def is_available() -> bool:
    return bool(shutil.which("cc")) and metadata.version("torch") == "2.2.1" and os.uname().sysname == "Linux"
