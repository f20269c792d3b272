import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_MEMORY = 48 * 1024
"""What every GPU gives a block."""
SPILLED = 256
WITH_PRODUCTS = "score_pairs", "score_pairs_backward", "project_rows", "project_rows_backward"


@pytest.mark.parametrize("variant", ["90 float32 4x16", "80 bfloat16 4x13/layer"])
def test_every_kernel_compiles_and_fits(variant, tmp_path):
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path)}
    environment.pop("TRITON_INTERPRET", None)
    command = [sys.executable, "-m", "tests.ops.cuda.compile_report", *variant.split()]
    done = subprocess.run(command, env=environment, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    header, *lines = map(str.split, done.stdout.splitlines())
    rows = [dict(zip(header, line, strict=True)) for line in lines]
    assert {row["kernel"] for row in rows} >= {
        *WITH_PRODUCTS,
        "sum_messages",
        "sum_node_gradients",
        "decay_pairs",
        "walk",
    }
    for row in rows:
        assert int(row["shared"]) <= SHARED_MEMORY and int(row["spilled"]) <= SPILLED, row
        assert ("mma" in row["product"]) == (row["kernel"] in WITH_PRODUCTS), row
