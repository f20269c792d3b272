"""The cost of a whole command, start-up included."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile
from typing import NamedTuple

from zoo.errors import ZooError

ZOO = (sys.executable, "-m", "zoo")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Linux reports no less than what this process itself holds."""


def run_command(
    words: Sequence[str],
    environment: Mapping[str, str] | None = None,
    *,
    fails: bool = False,
    program: Sequence[str] = ZOO,
) -> Cost:
    start, command, variables = time.perf_counter(), [*program, *words], {**os.environ, **(environment or {})}
    with TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=variables) as child:
            _, status, usage = os.wait4(child.pid, 0)
        errors.seek(0)
        if bool(status) != fails:
            raise ZooError(
                f"`{' '.join(command)}` {'should have failed' if fails else 'failed'}\n{errors.read()[-2000:]}"
            )
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)
