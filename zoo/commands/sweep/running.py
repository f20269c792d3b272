"""Running a sweep. Each device gets a process of its own, so that a run that crashes takes no other with it."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path

from zoo.commands.sweep.plan import Sweep, Variant
from zoo.commands.sweep.summary import write_summary
from zoo.errors import MissingData, ZooError, explain
from zoo.training.results import Result, read_result

log = logging.getLogger(__name__)
PROCESSES = multiprocessing.get_context("spawn")  # CUDA and OpenMP do not survive a fork


@dataclass(frozen=True)
class Job:
    variant: Variant
    seed: int

    def __str__(self) -> str:
        return f"{self.variant.name}/seed_{self.seed}"


def run_sweep(
    sweep: Sweep, out: Path | None = None, devices: Sequence[str | None] = (None,), figure: str = "png"
) -> None:
    """Train what is not yet finished and write the summary. Raises :class:`ZooError` at the end if any run failed."""
    out = out or Path("runs", sweep.name)
    jobs = [Job(variant, seed) for seed in sweep.seeds for variant in sweep.variants]
    results: dict[str, list[Result]] = {variant.name: [] for variant in sweep.variants}
    failures: dict[str, list[str]] = {}
    try:
        with closing(_outcomes(jobs, out, devices)) as outcomes:
            for done, (job, outcome) in enumerate(outcomes, start=1):
                if isinstance(outcome, ZooError):
                    failures.setdefault(str(outcome), []).append(str(job))
                else:
                    folds = [read_result(run) for run in sorted((out / str(job)).glob("fold_*"))]
                    results[job.variant.name] += [fold for fold in folds if fold] or [outcome]
                log.info(f"{done}/{len(jobs)}: {job} {'failed' if isinstance(outcome, ZooError) else 'is done'}")
    finally:
        failed = "\n".join(f"{', '.join(runs)}:\n  {reason}" for reason, runs in failures.items())
        if any(results.values()):
            table = write_summary(sweep, results, failed, out, figure)
            log.info(f"\n{table}\nWritten to {out}/summary.csv, .md and .{figure}")
    if failures:
        raise ZooError(f"{sum(map(len, failures.values()))} of {len(jobs)} runs failed.\n{failed}")


def _outcomes(
    jobs: list[Job], out: Path, devices: Sequence[str | None]
) -> Generator[tuple[Job, Result | ZooError], None, None]:
    waiting = jobs.copy()
    idle = [_Worker(device, out, len(devices)) for device in devices[: len(jobs)]]
    busy: dict[Connection, tuple[_Worker, Job]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                worker, job = idle.pop(0), waiting.pop(0)
                busy[worker.start(job)] = worker, job
            for connection in wait(busy):
                worker, job = busy.pop(connection)  # type: ignore[call-overload]
                idle.append(worker)
                yield job, (outcome := worker.outcome())
                if isinstance(outcome, MissingData):  # do not wait for the same download again
                    data = job.variant.recipe["data"]
                    yield from ((other, outcome) for other in waiting if other.variant.recipe["data"] == data)
                    waiting = [other for other in waiting if other.variant.recipe["data"] != data]
    finally:
        for worker, _ in busy.values():
            worker.interrupt()
        for worker in [*idle, *(worker for worker, _ in busy.values())]:
            worker.close()


class _Worker:
    def __init__(self, device: str | None, out: Path, workers: int) -> None:
        self.arguments = device, out, workers, log.getEffectiveLevel()
        self._spawn()

    def start(self, job: Job) -> Connection:
        if not self.process.is_alive():
            self._spawn()
        self.connection.send(job)
        return self.connection

    def outcome(self) -> Result | ZooError:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.close()
            killed = " The system may have run out of memory." * (self.process.exitcode == -signal.SIGKILL)
            return ZooError(f"its process ended with status {self.process.exitcode}.{killed}")

    def interrupt(self) -> None:
        self.process.terminate()

    def close(self) -> None:
        self.connection.close()
        self.process.join()

    def _spawn(self) -> None:
        self.connection, other_end = multiprocessing.Pipe()
        self.process = PROCESSES.Process(target=_serve, args=(other_end, *self.arguments))
        self.process.start()
        other_end.close()


def _serve(connection: Connection, device: str | None, out: Path, workers: int, log_level: int) -> None:
    """Train the jobs that arrive. Ctrl-C reaches this process once, from the parent, and saves the run."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    import torch

    from zoo.stack import require_dgl

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    torch.set_num_threads(max(1, torch.get_num_threads() // workers))
    handler = logging.StreamHandler(sys.stdout)
    logging.getLogger("zoo").addHandler(handler)
    logging.getLogger("zoo").setLevel(log_level)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            job = connection.recv()
            handler.setFormatter(logging.Formatter(f"[{job}] %(message)s"))
            try:
                require_dgl()
                outcome: Result | ZooError = _train(job, out, device)
            except Exception as error:
                if not isinstance(error, ZooError | OSError):
                    log.exception("unexpected error")
                outcome = (MissingData if isinstance(error, MissingData) else ZooError)(explain(error))
            connection.send(outcome)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _train(job: Job, out: Path, device: str | None) -> Result:
    from zoo.experiment import Experiment
    from zoo.runs import as_begun, run

    experiment = Experiment(as_begun(job.variant.recipe, out / str(job)), device)
    return run(experiment, replace(experiment.settings, seed=job.seed), out / str(job), resume=True)
