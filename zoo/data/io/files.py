"""Open a file that may be compressed, and report what goes wrong as its fault."""

import bz2
import gzip
import lzma
import pickle
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import dgl
from torch import Tensor

from zoo.errors import ZooError

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BAD_ARCHIVE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)


def format_of(path: Path) -> str:
    """The suffix under any compression, such as ``.csv`` for ``X.CSV.GZ``."""
    return Path(path.stem if path.suffix.lower() in COMPRESSED else path).suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except UnicodeDecodeError as error:
        raise ZooError(f"{path}: not UTF-8 text. Save it as UTF-8; spreadsheets call that 'CSV UTF-8'.") from error
    except OSError as error:
        raise ZooError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (*BAD_ARCHIVE, pickle.UnpicklingError, dgl.DGLError, LookupError, TypeError, ValueError) as error:
        reason = f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ZooError(f"{path}: damaged, or not in the format that its name says ({reason})") from error


def load_dgl_graphs(path: Path) -> tuple[list[dgl.DGLGraph], dict[str, Tensor]]:
    """Read what ``dgl.save_graphs`` wrote."""
    with reading(path) as file:
        if path.suffix.lower() not in COMPRESSED:
            return dgl.load_graphs(str(path))
        with NamedTemporaryFile(buffering=0) as plain:  # DGL reads only from a path
            shutil.copyfileobj(file, plain)
            return dgl.load_graphs(plain.name)
