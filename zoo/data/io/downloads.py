"""Find a dataset's files: in ``$ZOO_DATA``, then in the cache, then by download."""

import glob
import logging
import os
import shutil
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm.auto import tqdm

from zoo.cache import cache_folder, digest, locked
from zoo.data.io.files import BAD_ARCHIVE
from zoo.errors import MissingData, ZooError
from zoo.files import replacing

log = logging.getLogger(__name__)

TIMEOUTS = (3, 30)
"""Seconds to wait for a connection, and for each piece of the answer."""
TRIES = 5
RETRY = Retry(TRIES, connect=0, other=0, status_forcelist=(408, 429, 500, 502, 503, 504), backoff_factor=0.5)
QUICK_COMMAND = "This needs no download:\n  python tools/train.py recipes/sga_mnist_quick.yaml"


class Remote(NamedTuple):
    """A file that a dataset needs, and where it is published.

    If ``url`` names a ``.zip`` or ``.tar.gz``, the file is the member called ``name``, in any folder of the archive.
    ``checksum`` is that of the download, as ``"md5:..."`` or ``"sha256:..."``, where one is known.
    """

    name: str
    url: str
    checksum: str | None = None

    @property
    def download(self) -> str:
        name = PurePosixPath(urlsplit(self.url).path).name
        return name if name.endswith((".zip", ".tar.gz")) else self.name


def dgl_url(archive: str) -> str:
    """The address of one of DGL's datasets. ``$DGL_REPO`` names a mirror, as it does for DGL."""
    return f"{os.environ.get('DGL_REPO', 'https://data.dgl.ai').rstrip('/')}/dataset/{archive}"


def find(folder: str, name: str) -> Path | None:
    """Look for a file on this machine, gzipped or not, also where unpacking its archive by hand would leave it."""
    plain = glob.escape(name.removesuffix(".gz"))
    roots = [Path(root).expanduser() / folder for root in [os.environ.get("ZOO_DATA"), cache_folder()] if root]
    patterns = [below + spelling for spelling in (glob.escape(name), plain, f"{plain}.gz") for below in ("", "*/")]
    return next(
        (path for root in roots for each in patterns for path in sorted(root.glob(each)) if path.is_file()), None
    )


def fetch(folder: str, *sources: Sequence[Remote], instead: str = "") -> list[Path]:
    """Return the files of one source: the first that is on this machine, or else the first that downloads.

    Args:
        folder: The dataset's folder under ``$ZOO_DATA`` and under the cache.
        sources: Sets of files that each hold the whole dataset, such as the official one and a mirror.
        instead: What works without the files. It ends the message if they cannot be had; by default, the demo.
    """
    failures = []
    for online in (False,) if os.environ.get("ZOO_OFFLINE") else (False, True):
        for source in sources:
            try:
                if all(paths := [_obtain(folder, remote, online) for remote in source]):
                    return cast(list[Path], paths)
            except (OSError, ZooError) as error:
                failures.append(_cause(error))
                log.info(failures[-1])
    root = Path(os.environ.get("ZOO_DATA") or cache_folder())
    wanted = {remote.download: remote.url for remote in sources[0] if not find(folder, remote.name)}
    lines = [
        f"The files of the dataset '{folder}' are not on this machine, and could not be downloaded:",
        *(f"  {failure}" for failure in dict.fromkeys(failures or ["ZOO_OFFLINE is set"])),
        f"Put these in {root / folder}/ (or in {folder}/ under any folder that ZOO_DATA names):",
        *(f"  {name}  from {url}" for name, url in wanted.items()),
        instead or QUICK_COMMAND,
    ]
    raise MissingData("\n".join(lines))


def _obtain(folder: str, remote: Remote, online: bool) -> Path | None:
    if (packed := remote.download != remote.name) and (member := find(folder, remote.name)):
        return member
    found, ours = find(folder, remote.download), cache_folder() / folder / remote.download
    if found and found.name == remote.download and not _matches(found, remote.checksum):
        log.warning("%s is not the published file: its checksum is not %s.", found, remote.checksum)
        found = None if found == ours else found  # ours to repair; what is under ZOO_DATA is the user's choice
    try:
        found = _extract(found, ours.with_name(remote.name)) if found and packed else found
    except ZooError:
        if not online:
            raise
        found = None
    if found or not online:
        return found
    stale = ours.exists() and ours.stat().st_ino
    with locked(ours):
        if not ours.exists() or ours.stat().st_ino == stale:  # or another run fetched it while this one waited
            with replacing(ours) as scratch:
                with scratch.open("wb") as file:
                    _download(remote.url, file)
                if not _matches(scratch, remote.checksum):
                    raise ZooError(f"{remote.url}: the download does not have the checksum {remote.checksum}")
    return _extract(ours, ours.with_name(remote.name)) if packed else ours


def _matches(path: Path, checksum: str | None) -> bool:
    algorithm, _, expected = (checksum or "").partition(":")
    return not checksum or digest(path, algorithm) == expected


def _download(url: str, file: IO[bytes]) -> None:
    """urllib3 asks a busy server again, and raises if the answer is cut off. Then the rest is asked for."""
    headers: dict[str, Any] = {"Accept-Encoding": "identity"}
    furthest = stalls = 0
    with requests.Session() as session:
        session.mount(f"{urlsplit(url).scheme}://", HTTPAdapter(max_retries=RETRY))
        while True:
            with session.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as answer:
                answer.raise_for_status()
                if answer.headers.get("content-type", "").startswith("text/html"):
                    raise ZooError(f"{url}: the server sent a web page instead of the file")
                log.info("Downloading %s", url)
                file.truncate(file.tell() if answer.status_code == requests.codes.partial else file.seek(0))
                try:
                    with tqdm.wrapattr(
                        file, "write", int(answer.headers.get("content-length", 0)), disable=None
                    ) as sink:
                        for block in answer.iter_content(1 << 16):
                            sink.write(block)
                    return
                except requests.RequestException as error:
                    stalls, furthest = 0 if file.tell() > furthest else stalls + 1, max(furthest, file.tell())
                    if stalls == TRIES:
                        raise ZooError(f"{url}: the download broke off {TRIES} times ({_cause(error)})") from error
            version = answer.headers.get("etag") or answer.headers.get("last-modified")
            headers |= {"Range": f"bytes={file.tell()}-", "If-Range": version}


def _extract(archive: Path, path: Path) -> Path:
    """Copy out the member named like ``path``. No name in the archive decides where anything is written."""
    opener: Any = zipfile.ZipFile if archive.suffix == ".zip" else tarfile.open
    try:
        with locked(path), replacing(path) as scratch, opener(archive) as packed, scratch.open("wb") as file:
            zipped = isinstance(packed, zipfile.ZipFile)
            names = packed.namelist() if zipped else (item.name for item in packed if item.isfile())
            if not (name := next((name for name in names if PurePosixPath(name).name == path.name), None)):
                raise ZooError(f"{archive} holds no {path.name}")
            shutil.copyfileobj(packed.open(name) if zipped else packed.extractfile(name), file)
    except BAD_ARCHIVE as error:
        raise ZooError(f"{archive} is cut off or damaged ({error})") from error
    return path


def _cause(error: BaseException) -> str:
    """Under requests' wrappers lies what happened, such as a certificate that has expired."""
    request = None if isinstance(error, requests.HTTPError) else getattr(error, "request", None)
    while request and (inner := error.__cause__ or error.__context__):
        error = inner
    return f"{urlsplit(request.url).netloc}: {error}" if request else str(error)
