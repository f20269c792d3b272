"""Run a suite and print it as a Markdown table."""

from collections.abc import Sequence
from importlib import import_module
from statistics import fmean, stdev

from zoo.benchmark import SUITES, Options
from zoo.errors import ZooError
from zoo.stack import require_dgl


def print_suite(words: list[str], options: Options) -> None:
    """``words`` are an optional suite name, then its cases."""
    suite, *cases = words if words and words[0] in SUITES else ["step", *words]
    require_dgl()
    import torch

    if options.device.startswith("cuda") and not torch.cuda.is_available():
        raise ZooError(f"--device {options.device}: torch sees no GPU on this machine. Use --device cpu.")
    hardware = "CPU" if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    print(f"{SUITES[suite]} ({hardware}, {torch.get_num_threads()} threads, torch {torch.__version__})")
    columns: list[str] = []
    for row in import_module(f"zoo.benchmark.{suite}").run(cases, options):
        if list(row) != columns:
            columns = list(row)
            print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
        print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)


def mean_and_spread(scores: Sequence[float], digits: int) -> str:
    return f"{fmean(scores):.{digits}f} +- {stdev(scores):.{digits}f}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
