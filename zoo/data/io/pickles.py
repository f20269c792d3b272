"""Read the pickles that datasets are published as, without running any code that they name."""

import codecs
import collections
import io
import pickle
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import scipy.sparse


def load_pickle(file: IO[bytes]) -> Any:
    """Unpickle plain containers, NumPy arrays and SciPy matrices. Torch tensors come back as NumPy arrays.

    Example:
        >>> load_pickle(io.BytesIO(pickle.dumps({"train": np.arange(3)})))
        {'train': array([0, 1, 2])}
        >>> load_pickle(io.BytesIO(pickle.dumps(print)))
        Traceback (most recent call last):
        _pickle.UnpicklingError: it asks for builtins.print, which is code and not data
    """
    return _DataUnpickler(file).load()


def load_torch(file: IO[bytes]) -> Any:
    """Read what ``torch.save`` wrote, as :func:`load_pickle` would.

    ``torch.load`` is no substitute: before torch 2.6 a crafted file runs code even with ``weights_only``.
    """
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        with zipfile.ZipFile(file) as archive:
            root = archive.namelist()[0].partition("/")[0]
            index = io.BytesIO(archive.read(f"{root}/data.pkl"))
            return _DataUnpickler(
                index, lambda dtype, key, _: np.frombuffer(archive.read(f"{root}/data/{key}"), dtype)
            ).load()

    # The older layout: three headers, the object, the order of its storages, then each one's length and bytes.
    storages: dict[str, np.ndarray] = {}
    for _ in range(3):
        load_pickle(file)
    content = _DataUnpickler(file, lambda dtype, key, size: storages.setdefault(key, np.empty(size, dtype))).load()
    for key in load_pickle(file):
        file.read(8)
        storages[key][:] = np.frombuffer(file.read(storages[key].nbytes), storages[key].dtype)
    return content


def _tensor(storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object) -> Any:
    if storage.dtype.hasobject:
        raise pickle.UnpicklingError("a tensor of objects")
    step = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * step, [stride * step for stride in strides])


_STORAGE_TYPES = {"Bool": "?", "Byte": "u1", "Char": "i1", "Short": "i2", "Int": "i4", "Long": "i8"}
_STORAGE_TYPES |= {"Half": "f2", "Float": "f4", "Double": "f8"}

# Keyed by top-level package, because NumPy and SciPy have moved these between their modules.
_ALLOWED: dict[tuple[str, str], object] = {
    **{("builtins", kind.__name__): kind for kind in (list, dict, set, frozenset, tuple, int, float, object)},
    **{("torch", f"{name}Storage"): np.dtype(code) for name, code in _STORAGE_TYPES.items()},
    **{("scipy", name): getattr(scipy.sparse, name) for name in ("csr_matrix", "csc_matrix", "coo_matrix")},
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("collections", "defaultdict"): collections.defaultdict,
    ("copyreg", "_reconstructor"): lambda kind, *_: object.__new__(kind),
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): None,  # only ever an argument of _reconstruct; called directly, it could forge pointers
    ("numpy", "_reconstruct"): lambda *_: np.empty(0, np.int8),
    ("numpy", "_frombuffer"): lambda data, dtype, shape, order: np.frombuffer(data, dtype).reshape(shape, order=order),
    ("numpy", "scalar"): lambda dtype, data: np.frombuffer(
        data.encode("latin1") if isinstance(data, str) else data, dtype
    )[0],
    ("torch", "_rebuild_tensor_v2"): _tensor,
    ("torch", "_load_from_bytes"): lambda data: load_torch(io.BytesIO(data)),
}
_PYTHON_2 = {"__builtin__": "builtins", "copy_reg": "copyreg"}


class _DataUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storage: Callable[[np.dtype, str, int], np.ndarray] | None = None) -> None:
        super().__init__(file, encoding="latin1")  # how Python 2 wrote array data
        self.storage = storage

    def find_class(self, module: str, name: str) -> Any:
        key = (_PYTHON_2.get(module, module).partition(".")[0], name)
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is code and not data")
        return _ALLOWED[key]

    def persistent_load(self, pid: Any) -> np.ndarray:
        if self.storage is None:
            raise pickle.UnpicklingError("it refers to data outside itself")
        _, dtype, key, _, size, *_ = pid
        return self.storage(dtype, key, size)
