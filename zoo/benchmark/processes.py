"""The cost of a whole ``zoo`` command, start-up included."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zoo.errors import ZooError


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """Linux reports no less than what this process itself holds."""


def run_command(words: Sequence[str], environment: Mapping[str, str] | None = None, *, fails: bool = False) -> Cost:
    start, errors = time.perf_counter(), subprocess.DEVNULL if fails else None
    command, variables = [sys.executable, "-m", "zoo", *words], {**os.environ, **(environment or {})}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=variables) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if bool(status) != fails:
        raise ZooError(f"`zoo {' '.join(words)}` {'should have failed' if fails else 'failed'}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
