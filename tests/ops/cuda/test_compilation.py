import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_MEMORY = 48 * 1024
"""What every GPU gives a block."""


@pytest.mark.parametrize("variant", ["90 float32 4x16", "80 bfloat16 4x13:21/layer"])
def test_every_kernel_compiles_and_fits(variant, tmp_path):
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path)}
    environment.pop("TRITON_INTERPRET", None)
    command = [sys.executable, "-m", "tests.ops.cuda.compile_report", *variant.split()]
    done = subprocess.run(command, env=environment, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    header, *lines = map(str.split, done.stdout.splitlines())
    kernels = {row["kernel"]: row for row in (dict(zip(header, line, strict=True)) for line in lines)}
    assert len(kernels) == (8 if "float32" in variant else 6)
    for name, row in kernels.items():
        assert int(row["shared"]) <= SHARED_MEMORY and int(row["spilled"]) <= 256, row
        assert ("mma" in row["product"]) == (name in ("score_pairs", "score_pairs_backward", "update_pairs")), row
