"""Keeping kernels' machine code on disk."""

import hashlib
import importlib
import inspect
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

from gpcore.engine.numba_internals.calls import link, linked_from
from gpcore.files import cache_folder
from gpcore.fingerprint import kernel_fingerprint


def cached(compiled: Any) -> Any:
    """A jitted function, which from now on keeps its machine code on disk.

    numba's own `cache=True` has one folder for the whole process. It falls back to `__pycache__`,
    where code goes stale, and it fails on a damaged file or a full disk.
    """
    if numba.extending.is_jitted(compiled) and Path(inspect.getfile(compiled.py_func)).is_file():
        compiled._cache = _ForgivingCache(compiled.py_func)  # type: ignore[attr-defined]
    return compiled


class _FingerprintLocator(caching._CacheLocator):
    """numba notices an edit to a kernel's own file, but not to the kernels that it calls.

    So the folder is named for the source of everything that the kernel's module imports.
    """

    def __init__(self, function: Any, source: str) -> None:
        self._function, self._py_file = function, source
        root = Path(numba.config.CACHE_DIR or cache_folder())  # type: ignore[attr-defined]
        self._folder = root / "kernels" / kernel_fingerprint(function.__module__, source)

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> "_FingerprintLocator":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> bytes:
        return hashlib.sha256(Path(self._py_file).read_bytes()).digest()

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _Serialiser(caching.CompileResultCacheImpl):
    _locator_classes = [_FingerprintLocator]  # noqa: RUF012


class _CheckedFiles(caching.IndexDataCacheFile):
    """numba runs whichever file its index names, so each file holds its key and checksum.

    The index is written first. After a full disk, or a race between two processes, it can name a
    file that holds the code for other types or for another processor.
    """

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps(data)
        super().save(key, (key, hashlib.sha256(content).digest(), content, linked_from(content)))

    def load(self, key: Any) -> Any:
        if (found := super().load(key)) is None:
            return None
        saved_key, checksum, content, callees = found
        if saved_key != key or checksum != hashlib.sha256(content).digest():
            return None
        if b"_numba_hashsecret" in content:  # the one symbol that numba defines only on import
            importlib.import_module("numba.cpython.hashing")
        for callee in callees:
            link(callee)
        return pickle.loads(content)


class _ForgivingCache(caching.FunctionCache):
    """A cache only saves time, so whatever is wrong with it costs a compilation and no more."""

    _impl_class = _Serialiser

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first import all that it needs in order to compile, which takes several
            # times as long as loading. Machine code needs only its memory allocator.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index, which may still be damaged
            super().save_overload(sig, data)
