"""The scores of finished runs. It imports no torch."""

import json
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.files import write_atomically

RESULT = "result.json"
Result = dict[str, Any]


def mean_result(results: list[Result]) -> Result:
    """Sum up the runs of several seeds or folds: the mean scores, and their sample standard deviations."""
    summary = {key: value for key, value in results[0].items() if key not in ("seed", "fold")}
    summary |= {"seconds": sum(result["seconds"] for result in results)}
    summary |= {f"{key}s": [result[key] for result in results] for key in ("seed", "fold") if key in results[0]}
    summary |= {key: [result[key] for result in results] for key in ("best_epoch", "epochs")}
    for key in [key for key in summary if key.partition("_")[0] in ("train", "valid", "test")]:
        if all(result.get(key) is None for result in results):
            continue
        scores = [score for result in results if (score := result.get(key)) is not None and not math.isnan(score)]
        summary[key] = statistics.fmean(scores) if scores else math.nan
        summary[f"{key}_std"] = statistics.stdev(scores) if len(scores) > 1 else 0.0
    return summary


def describe_scores(result: Result, splits: Sequence[str] = ("valid", "test")) -> str:
    def show(key: str, name: str) -> str:
        spread = f" +- {result[f'{key}_std']:.4f}" if f"{key}_std" in result else ""
        return f"{name} {math.nan if result[key] is None else result[key]:.4f}{spread}"

    others = result.get("metrics", [])[1:]
    return ", ".join(
        " ".join([split, show(split, result["metric"]), *(show(f"{split}_{name}", name) for name in others)])
        for split in splits
    )


def read_result(path: Path) -> Result | None:
    """The result of a finished run, or None."""
    try:
        return json.loads((path / RESULT).read_bytes())
    except (FileNotFoundError, ValueError):  # a damaged result is scored again from the checkpoint
        return None


def write_result(path: Path, result: Result) -> None:
    write_atomically(path / RESULT, to_json(result, indent=2) + "\n")


def to_json(record: dict[str, Any], indent: int | None = None) -> str:
    """JSON has no NaN, so a score that is not defined becomes null."""
    known = {key: None if isinstance(value, float) and math.isnan(value) else value for key, value in record.items()}
    return json.dumps(known, indent=indent)
