"""Time and memory of GrokFormer on large generated graphs. A case is ``NODES:EDGES``."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from zoo.benchmark import Options
from zoo.errors import ZooError
from zoo.training.run_folder import METRICS

DEFAULT_CASES = ["100000:1000000", "100000:10000000", "1000000:1000000", "1000000:10000000"]


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for nodes, edges in [_sizes(case) for case in cases or DEFAULT_CASES]:
        with TemporaryDirectory() as scratch:
            out, start = Path(scratch, "run"), time.perf_counter()
            settings = [f"data.nodes={nodes}", f"data.edges={edges}", f"train.epochs={options.repeats + 1}"]
            command = ["train", "grokformer_generated", *settings, "--device", options.device, "--out", str(out)]
            with subprocess.Popen([sys.executable, "-m", "zoo", *command], stdout=subprocess.DEVNULL) as child:
                _, status, usage = os.wait4(child.pid, 0)
            if status:
                raise ZooError(f"the run on {nodes:,} nodes failed")
            seconds = [json.loads(line)["seconds"] for line in (out / METRICS).read_text().splitlines()]
        yield {
            "nodes": f"{nodes:,}",
            "edges": f"{edges:,}",
            "epoch s": statistics.median(seconds[1:]),
            "first epoch s": seconds[0],
            "whole command s": time.perf_counter() - start,
            "peak memory GB": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        }


def _sizes(case: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+):(\d+)", case)):
        raise ZooError(f"a case is NODES:EDGES, such as {DEFAULT_CASES[0]}; got {case!r}")
    return int(match[1]), int(match[2])
