"""Time and memory of GrokFormer on large generated graphs. A case is ``NODES:EDGES``."""

import json
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from zoo.benchmark import Options
from zoo.benchmark.processes import run_command
from zoo.errors import ZooError
from zoo.training.run_folder import METRICS

DEFAULT_CASES = ["100000:1000000", "100000:10000000", "1000000:1000000", "1000000:10000000"]


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for nodes, edges in [_sizes(case) for case in cases or DEFAULT_CASES]:
        with TemporaryDirectory() as scratch:
            out = Path(scratch, "run")
            settings = [f"data.nodes={nodes}", f"data.edges={edges}", f"train.epochs={options.repeats + 1}"]
            command = ["train", "grokformer_generated", *settings, "--device", options.device, "--out", str(out)]
            cost = run_command(command)
            seconds = [json.loads(line)["seconds"] for line in (out / METRICS).read_text().splitlines()]
        yield {
            "nodes": f"{nodes:,}",
            "edges": f"{edges:,}",
            "epoch s": statistics.median(seconds[1:]),
            "first epoch s": seconds[0],
            "whole command s": cost.seconds,
            "peak memory GB": cost.peak_bytes / 1e9,
        }


def _sizes(case: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+):(\d+)", case)):
        raise ZooError(f"a case is NODES:EDGES, such as {DEFAULT_CASES[0]}; got {case!r}")
    return int(match[1]), int(match[2])
