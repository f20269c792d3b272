"""Writing files so that a crash leaves the old version or the new one, never a part."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

PARTIAL_PREFIX = ".partial-"
STREAMS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and move it onto ``path`` if the block succeeds."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """:func:`replacing` for a path that a user names. Yield a path to append to: a pipe, a device or ``-`` is kept."""
    path = Path("/dev/stdout") if str(path) == "-" else path
    if path.parent in STREAMS or (path.exists() and not path.is_file()):
        yield path
        return
    (path := path.resolve()).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        if path.exists():
            partial.touch()
            partial.chmod(path.stat().st_mode | stat.S_IWUSR)
        yield partial


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
