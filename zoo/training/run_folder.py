"""The files of one run."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
from torch import Tensor

from zoo.cache import digest
from zoo.errors import ZooError
from zoo.files import PARTIAL_PREFIX, STREAMS, write_atomically
from zoo.training.checkpoint import load_checkpoint, save_checkpoint
from zoo.training.results import RESULT, to_json

log = logging.getLogger(__name__)
SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights"
RECIPE, METRICS, BEST, RESUME = "recipe.yaml", "metrics.jsonl", "best.safetensors", "resume.safetensors"
ROWS = "rows.csv"
SPECTRA = "spectra"
"""A folder with one ``epoch_N.safetensors`` for each epoch whose spectra were recorded."""


@dataclass(frozen=True)
class Standing:
    """Where a run stands after an epoch. The schedule and the random state follow from the epoch and the seed."""

    epoch: int = 0
    best_epoch: int = 0
    best_valid: float = math.nan
    best_loss: float = math.inf
    lowest_loss: float = math.inf
    lowest_loss_epoch: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Snapshot:
    """All that a run needs to go on."""

    standing: Standing = Standing()
    model: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)


_GROUPS = ("model", "optimizer", "best")


class RunFolder:
    """Reads and writes a run's checkpoints and log. ``facts`` go into the metadata of each checkpoint."""

    def __init__(self, path: Path, facts: dict[str, Any]) -> None:
        self.path, self.facts = path, facts
        self._saved = Standing()

    def log(self, line: dict[str, Any]) -> None:
        with (self.path / METRICS).open("a") as file:
            file.write(to_json(line) + "\n")

    def save(self, snapshot: Snapshot) -> None:
        standing = snapshot.standing
        if standing.epoch != self._saved.epoch:
            tensors = {
                f"{group}/{name}": value for group in _GROUPS for name, value in getattr(snapshot, group).items()
            }
            save_checkpoint(self.path / RESUME, tensors, self.facts | {"standing": asdict(standing)})
        if standing.best_epoch != self._saved.best_epoch:
            save_checkpoint(self.path / BEST, snapshot.best, self.facts | {"epoch": standing.best_epoch})
        self._saved = standing

    def restore(self) -> Snapshot:
        """Read the last checkpoint, if there is one, and drop the log lines past it."""
        snapshot = self._read_snapshot() if (self.path / RESUME).exists() else Snapshot()
        file = self.path / METRICS
        lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
        write_atomically(file, b"".join(line for line in lines[: snapshot.standing.epoch] if line.endswith(b"\n")))
        return snapshot

    def _read_snapshot(self) -> Snapshot:
        try:
            tensors, facts = load_checkpoint(self.path / RESUME)
        except ZooError as error:
            raise ZooError(f"{error}\nNothing was changed. To train from the start, choose another --out.") from error
        require_same_run(self.path, facts, self.facts)
        groups: dict[str, dict[str, Tensor]] = {group: {} for group in _GROUPS}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        return Snapshot(Standing(**facts["standing"]), **groups)


def require_same_run(path: Path, saved: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse to go on with other data or other code. A later release may say more about the same data."""
    code = saved.get("code", {})
    if edited := [name for name in code if code[name] != now["code"].get(name, code[name])]:
        if own := [name for name in edited if name.partition(".")[0] != "zoo"]:
            raise ZooError(
                f"{path}: the source of {', '.join(own)} has changed since this run began. Choose another --out."
            )
        log.warning(
            f"{path} began with another source of {', '.join(edited)}. If that changes results, choose another --out."
        )
    old, new = (dict(_flat({name: facts.get(name) for name in ("data", "fingerprint")})) for facts in (saved, now))
    if changed := [name for name in old if old[name] != new.get(name)]:
        raise ZooError(f"{path}: the dataset is not the one this run began on ({changed[0]} differs)")


def _flat(facts: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in facts.items():
        yield from _flat(value, f"{path}{name}.") if isinstance(value, dict) else [(path + name, value)]


def holds_run(path: Path) -> bool:
    """Whether writing here would lose anything. A run that never finished an epoch has only an empty log to lose."""
    file = path / METRICS
    begun = file.stat().st_size > 0 if file.exists() else (path / RECIPE).exists()
    return begun or any((path / name).exists() for name in (RESULT, BEST, RESUME)) or bool(seed_folders(path))


def require_spare(out: Path, inputs: Iterable[Path], run: str | Path) -> None:
    """Refuse to write a result over a folder, an input, the run's training data, weights, or any run's own files."""
    real = out.resolve()
    of_a_run = real.name in (RECIPE, METRICS, RESULT, ROWS) and holds_run(real.parent)
    checkpoints = [path] if (path := Path(run).expanduser()).is_file() else list(path.rglob(BEST))[:1]
    trained_on = [source for file in checkpoints for source in load_checkpoint(file)[1].get("sources", ())]
    faults = {
        "the run's training data": real.is_file() and out.parent not in STREAMS and digest(real) in trained_on,
        "a folder": out.is_dir(),
        "an input": out.is_file() and any(path.is_file() and out.samefile(path) for path in inputs),
        "a name for a run's own file": of_a_run or real.suffix == ".safetensors",
    }
    for what in filter(faults.get, faults):
        raise ZooError(f"{out} is {what}. Name a new file for the results.")


def seed_folders(path: Path) -> list[Path]:
    """The runs inside a folder of ``--seeds`` or ``--folds``, in order."""
    runs = sorted(
        filter(holds_run, [*path.glob("seed_*"), *path.glob("fold_*")]), key=lambda run: (len(run.name), run.name)
    )
    return [inner for run in runs for inner in seed_folders(run) or [run]]


def best_checkpoints(name: str | Path) -> list[Path]:
    """The weights of a run folder, of each finished run inside one, of a file, or of a shipped model."""
    path = Path(name).expanduser()
    shipped = {file.stem: file for file in SHIPPED_WEIGHTS.glob("*.safetensors")}
    if path.is_file() or (not path.exists() and str(name) in shipped):
        return [path if path.exists() else shipped[str(name)]]
    if not (runs := [run for run in seed_folders(path) or [path] if (run / BEST).exists()]):
        missing = "no such run." + f" The shipped models are {', '.join(sorted(shipped))}." * bool(shipped)
        raise ZooError(f"{path}: " + (f"holds no {BEST}, so it is not a trained run" if path.exists() else missing))
    finished = [run for run in runs if (run / RESULT).exists() or not (run / RESUME).exists()]
    for run in runs:
        if run not in finished:
            log.warning(
                f"{run} has not finished, " + ("and is left out." if finished else "so its best epoch so far is used.")
            )
    return [run / BEST for run in finished or runs]


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Make the folder and keep other runs out of it. The system lifts the lock if the process dies."""
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ZooError(f"{path} is in use by a run that is still going. Choose another --out.") from None
    try:
        for leftover in path.glob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink()
        yield
    finally:
        lock.release()
