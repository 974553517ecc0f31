"""The user's cache: private folders, and values that are checked when they are read."""

import contextlib
import functools
import os
import pathlib
import tempfile
import time

import platformdirs
import xxhash

from hcjax._src.core.errors import InputError
from hcjax._src.io import files

# What a process has used, it does not evict. So a run whose data exceeds a cache's
# bound keeps the first part, and finds that again the next time.
STARTED = time.time_ns()


def folder(name: str) -> pathlib.Path:
    """A folder that only the user can enter, in their cache.

    One that is there but read-only serves as it is. If none can be made, a temporary
    one does.
    """
    with contextlib.suppress(OSError, RuntimeError):  # the latter: no home is known
        path = platformdirs.user_cache_path("hcjax") / name
        if path.is_dir() and not os.access(path, os.W_OK):
            return path
        if path.is_absolute():
            _private(path.parent)
            return _private(path)
    return temporary(name)


def temporary(name: str) -> pathlib.Path:
    """A private folder that lasts until the process ends, if there is any place."""
    try:
        return _private(pathlib.Path(_temporary().name, name))
    except OSError:
        return pathlib.Path(os.devnull, name)  # which can be neither read nor written


def _private(path: pathlib.Path) -> pathlib.Path:
    path.mkdir(0o700, parents=True, exist_ok=True)
    if (mode := path.stat().st_mode) & 0o077:  # it was there, and open
        path.chmod(mode & 0o700)
    return path


@functools.cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hcjax-")


def with_checksum(key: bytes, value: bytes) -> bytes:
    """The checksum covers the key too, so no value passes for another's."""
    digest = xxhash.xxh3_128(key)
    digest.update(value)
    return digest.digest() + value


def checked(key: bytes, content: bytes) -> bytes | None:
    """The value that `with_checksum` was given, or None if it has been damaged."""
    value = content[16:]
    return value if with_checksum(key, value) == content else None


class FileCache:
    """A private folder with a file for each value. The least recently used go first.

    A value that is damaged, or cannot be read or written, is simply not there.
    """

    def __init__(self, path: pathlib.Path, bound: int) -> None:
        self._path, self._bound = path, bound  # in bytes
        self._room = 0  # as last counted, less what was added since

    def get(self, key: str) -> bytes | None:
        """The value, if it is there and sound."""
        value = None
        with contextlib.suppress(OSError):
            value = checked(key.encode(), (self._path / key).read_bytes())
            os.utime(self._path / key)
        return value

    def put(self, key: str, value: bytes) -> None:
        """Keeps it, if there is room once what earlier runs used is evicted."""
        content = with_checksum(key.encode(), value)
        with contextlib.suppress(OSError, InputError):
            _private(self._path)
            if len(content) > self._room:  # a tenth more, so as to count seldom
                self._evict(len(content) + self._bound // 10)
            if len(content) <= self._room:
                files.write_bytes(self._path / key, content)
                self._room -= len(content)

    def _evict(self, wanted: int) -> None:
        stats = {}
        for path in self._path.iterdir():
            with contextlib.suppress(FileNotFoundError):  # another process was first
                stats[path] = path.stat()
        self._room = self._bound - sum(stat.st_size for stat in stats.values())
        for path in sorted(stats, key=lambda path: stats[path].st_mtime_ns):
            if self._room >= wanted or stats[path].st_mtime_ns >= STARTED:
                break
            path.unlink(missing_ok=True)
            self._room += stats[path].st_size
