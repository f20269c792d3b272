"""Progress: a bar on a terminal, plain lines elsewhere."""

import logging
import math
import multiprocessing
import time
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 2.0


class Progress:
    def __init__(self, metric: str, done: int, epochs: int) -> None:
        self.metric, self.epochs = metric, epochs
        self.last_line = -math.inf
        wanted = log.isEnabledFor(logging.INFO) and not multiprocessing.parent_process()  # not in a sweep
        self.bar = tqdm(
            initial=done,
            total=epochs,
            disable=None if wanted else True,  # None: unless on a terminal
            leave=False,
            smoothing=0,
            bar_format="epoch {n:.1f}/{total} {bar} {elapsed}<{remaining}",
        )

    def advance(self, epochs_done: float) -> None:
        self.bar.update(epochs_done - self.bar.n)

    def report(self, line: dict[str, Any], *, last: bool) -> None:
        """Print an epoch's line, unless the one before has only just been printed."""
        if last or time.monotonic() - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            with tqdm.external_write_mode():
                log.info(
                    f"epoch {line['epoch']}/{self.epochs}  loss {line['train_loss']:.4g}  "
                    f"valid {self.metric} {line['valid']:.4f}  lr {line['lr']:.2e}  {line['seconds']:.3g} s"
                )

    def close(self) -> None:
        self.bar.close()
