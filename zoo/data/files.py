"""Find a dataset's files: in ``$ZOO_DATA``, then in the cache, then by download."""

from __future__ import annotations

import glob
import gzip
import logging
import os
import pickle
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast
from urllib.parse import urlsplit

import dgl
import requests
from tqdm.auto import tqdm

from zoo.cache import cache_folder, digest, locked
from zoo.errors import MissingData, ZooError
from zoo.files import replacing

log = logging.getLogger(__name__)

TIMEOUTS = (3, 30)
"""Seconds to wait for a connection, and for each piece of the answer."""
QUICK_COMMAND = "This needs no download:\n  python tools/train.py recipes/sga_mnist_quick.yaml"

_BAD_ARCHIVE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


class Remote(NamedTuple):
    """A file that a dataset needs, and where it is published.

    If ``url`` names a ``.zip`` or ``.tar.gz``, the file is the member called ``name``, in any folder of the archive.
    ``checksum`` is that of the download, as ``"md5:..."`` or ``"sha256:..."``, where one is known.
    """

    name: str
    url: str
    checksum: str | None = None

    @property
    def archive(self) -> str | None:
        name = PurePosixPath(urlsplit(self.url).path).name
        return name if name.endswith((".zip", ".tar.gz")) else None


def dgl_url(archive: str) -> str:
    """The address of one of DGL's datasets. ``$DGL_REPO`` names a mirror, as it does for DGL."""
    return f"{os.environ.get('DGL_REPO', 'https://data.dgl.ai').rstrip('/')}/dataset/{archive}"


def find(folder: str, name: str) -> Path | None:
    """Look for a file on this machine, gzipped or not, also where unpacking its archive by hand would leave it."""
    plain = name.removesuffix(".gz")
    roots = [Path(root).expanduser() for root in [os.environ.get("ZOO_DATA"), cache_folder()] if root]
    for root in roots:
        for pattern in (name, plain, f"{plain}.gz"):
            for path in [root / folder / pattern, *sorted((root / folder).glob(f"*/{glob.escape(pattern)}"))]:
                if path.is_file():
                    return path
    return None


def fetch(folder: str, *sources: Sequence[Remote], instead: str = "") -> dict[str, Path]:
    """Return the path of each file of one source: the first that is on this machine, or else that downloads.

    Args:
        folder: The dataset's folder under ``$ZOO_DATA`` and under the cache.
        sources: Sets of files that each hold the whole dataset, such as the official one and a mirror.
        instead: What works without the files. It ends the message if they cannot be had; by default, the demo.
    """
    failures = []
    for online in (False, True):
        for source in sources:
            try:
                paths = {remote.name: _obtain(folder, remote, online) for remote in source}
            except requests.RequestException as error:
                failures.append(_explain(error))
            except (OSError, ZooError) as error:
                failures.append(str(error))
            else:
                if all(paths.values()):
                    return cast(dict[str, Path], paths)
    root = Path(os.environ.get("ZOO_DATA") or cache_folder())
    wanted = {remote.archive or remote.name: remote.url for remote in sources[0] if not find(folder, remote.name)}
    lines = [
        f"The files of the dataset '{folder}' are not on this machine, and could not be downloaded:",
        *(f"  {failure}" for failure in dict.fromkeys(failures or ["ZOO_OFFLINE is set"])),
        f"Put these in {root / folder}/ (or in {folder}/ under any folder that ZOO_DATA names):",
        *(f"  {name}  from {url}" for name, url in wanted.items()),
        instead or QUICK_COMMAND,
    ]
    raise MissingData("\n".join(lines))


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, through gzip if its name says so. What goes wrong in the block is reported as this file's fault."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except OSError as error:
        raise ZooError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (*_BAD_ARCHIVE, pickle.UnpicklingError, dgl.DGLError, LookupError, TypeError, ValueError) as error:
        reason = f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ZooError(f"{path}: damaged, or not in this dataset's format ({reason}). Replace or delete it.") from error


def _obtain(folder: str, remote: Remote, online: bool) -> Path | None:
    path = cache_folder() / folder / remote.name
    found = find(folder, remote.name) if remote.archive else _find_checked(folder, remote.name, remote.checksum)
    if found:
        return found
    archive = _find_checked(folder, remote.archive, remote.checksum) if remote.archive else None
    if archive:
        try:
            return _extract(archive, path)
        except ZooError as error:
            if not online:
                log.warning("%s", error)
                raise
    if not online or os.environ.get("ZOO_OFFLINE"):
        return None
    if remote.archive:
        return _extract(_download(remote, path.with_name(remote.archive)), path)
    return _download(remote, path)


def _find_checked(folder: str, name: str, checksum: str | None) -> Path | None:
    found = find(folder, name)
    if found and found.name == name and not _matches(found, checksum):
        log.warning("%s is not the published file: its checksum is not %s.", found, checksum)
        if found == cache_folder() / folder / name:  # ours to repair; what is under ZOO_DATA is the user's choice
            return None
    return found


def _matches(path: Path, checksum: str | None) -> bool:
    algorithm, _, expected = (checksum or "").partition(":")
    return not checksum or digest(path, algorithm) == expected


def _download(remote: Remote, path: Path) -> Path:
    """urllib3 raises if fewer bytes arrive than were announced. Archives carry checksums of their own."""
    stale = path.exists() and path.stat().st_ino
    with locked(path):
        if path.exists() and path.stat().st_ino != stale:  # another run fetched it while this one waited
            return path
        with replacing(path) as scratch, requests.get(remote.url, stream=True, timeout=TIMEOUTS) as response:
            response.raise_for_status()
            if response.headers.get("content-type", "").startswith("text/html"):
                raise ZooError(f"{remote.url}: the server sent a web page instead of the file")
            log.info("Downloading %s", remote.url)
            size = int(response.headers.get("content-length", 0))
            with scratch.open("wb") as file, tqdm.wrapattr(file, "write", size, desc=path.name, disable=None) as sink:
                for block in response.iter_content(1 << 16):
                    sink.write(block)
            if not _matches(scratch, remote.checksum):
                raise ZooError(f"{remote.url}: the download does not have the checksum {remote.checksum}")
    return path


def _extract(archive: Path, path: Path) -> Path:
    """Copy out the member named like ``path``. No name in the archive decides where anything is written."""
    try:
        with (
            locked(path),
            replacing(path) as scratch,
            _member(archive, path.name) as member,
            scratch.open("wb") as file,
        ):
            shutil.copyfileobj(member, file)
    except _BAD_ARCHIVE as error:
        raise ZooError(f"{archive} is cut off or damaged ({error})") from error
    return path


@contextmanager
def _member(archive: Path, name: str) -> Iterator[IO[bytes]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            entry = next((entry for entry in zipped.namelist() if PurePosixPath(entry).name == name), None)
            if entry:
                yield zipped.open(entry)
                return
    else:
        with tarfile.open(archive) as tarred:
            item = next((item for item in tarred if item.isfile() and PurePosixPath(item.name).name == name), None)
            if item:
                yield cast(IO[bytes], tarred.extractfile(item))
                return
    raise ZooError(f"{archive} holds no {name}")


def _explain(error: requests.RequestException) -> str:
    if isinstance(error, requests.HTTPError):
        return str(error)
    if error.request is None:
        return f"the download broke off: {error}"
    return f"no connection to {urlsplit(str(error.request.url)).netloc}"
