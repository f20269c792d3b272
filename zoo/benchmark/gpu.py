"""All that should be checked on a GPU that the zoo has not met. Each check is a process, so none stops the others."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from zoo.benchmark import Options
from zoo.stack import installed_version
from zoo.training.device import choose_device
from zoo.training.run_folder import METRICS

TESTS = Path(__file__).parents[2] / "tests"
STEP = "from zoo.benchmark import Options, step; print(step.summary({name!r}, Options({device!r}, 3)))"


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    choose_device(options.device)
    versions = ", ".join(f"{name} {installed_version(name)}" for name in ("spectral-zoo", "torch", "triton", "dgl"))
    rows = [{"check": "stack", "seconds": 0, "result": f"Python {sys.version.split()[0]}, {versions}"}]
    if TESTS.is_dir():
        workers = str(min(8, os.cpu_count() or 1))
        rows.append(_check("tests", "-m", "pytest", "-q", "--tb=short", "-n", workers, "-m", "gpu or cuda", str(TESTS)))
    for name in cases or ["sga_mnist", "sga_zinc"]:
        rows.append(_check(f"a step of {name}", "-c", STEP.format(name=name, device=options.device)))
    with TemporaryDirectory() as folder:
        out = Path(folder, "run")
        row = _check(
            "sga_mnist_quick", "-m", "zoo", "train", "sga_mnist_quick", "--device", options.device, "--out", str(out)
        )
        if (out / METRICS).exists():
            row["result"] = (
                f"{row['result']}; {json.loads((out / METRICS).read_text().splitlines()[-1])['seconds']:.2f} s an epoch"
            )
    yield from [*rows, row]


def _check(name: str, *arguments: str) -> dict[str, object]:
    """The last line of a Python command's output, after any that tell of a fallback. A failure's is also printed."""
    print(f"Checking {name}", file=sys.stderr)
    start, environment = time.monotonic(), os.environ | ({"OMP_NUM_THREADS": "1"} if name == "tests" else {})
    command = [sys.executable, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment)
    *earlier, last = done.stdout.splitlines() or [""]
    if done.returncode:
        print(done.stdout, file=sys.stderr)
    fallbacks = [
        line[:200] for line in earlier if line.startswith(("Using plain torch", "Going on without", "Running on"))
    ]
    result = "; ".join([*["FAILED"] * bool(done.returncode), *fallbacks, last])
    return {"check": name, "seconds": round(time.monotonic() - start), "result": result.replace("|", "/")}
