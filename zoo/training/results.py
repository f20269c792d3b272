"""The scores of finished runs. It imports no torch."""

import json
import math
import statistics
from pathlib import Path
from typing import Any

from zoo.files import write_atomically

RESULT = "result.json"
Result = dict[str, Any]


def mean_result(results: list[Result]) -> Result:
    """Sum up the runs of several seeds: the mean scores, and their sample standard deviations."""
    summary = {key: value for key, value in results[0].items() if key != "seed"}
    summary |= {"seeds": [result["seed"] for result in results], "seconds": sum(r["seconds"] for r in results)}
    summary |= {key: [result[key] for result in results] for key in ("best_epoch", "epochs")}
    for split in ("valid", "test"):
        scores = [score for result in results if (score := result[split]) is not None and not math.isnan(score)]
        summary[split] = statistics.fmean(scores) if scores else math.nan
        summary[f"{split}_std"] = statistics.stdev(scores) if len(scores) > 1 else 0.0
    return summary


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
