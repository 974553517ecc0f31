"""An encoder's outputs, kept on disk by their input, for any later run."""

import contextlib
import logging
import os
import pathlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence

import xxhash

from hcjax._src.io import caches

_BOUND = 10**10  # bytes, for all encoders together
_PATIENCE = 60  # seconds to wait for another process's write
_NO_DAMAGE = {"SQLITE_BUSY", "SQLITE_FULL", "SQLITE_TOOBIG"}
# `used` is when the last run to use a row began. Of one run's rows the last go first,
# since the next pass over that data needs them last.
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS kept (key PRIMARY KEY, used, value);
    CREATE INDEX IF NOT EXISTS by_use ON kept (used DESC);
"""
_FIND = "SELECT CAST(value AS BLOB) FROM kept WHERE key = ?"
_TOUCH = "UPDATE kept SET used = ?2 WHERE key = ?1 AND used != ?2"
_EVICT = """
    DELETE FROM kept WHERE used != ?
    AND rowid = (SELECT rowid FROM kept ORDER BY used, rowid DESC LIMIT 1)
"""
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


class Store:
    """One encoder's share of a SQLite file in the user's cache.

    What is damaged, or was evicted, is not there, and so is worked out anew.
    """

    def __init__(self, name: str) -> None:
        self._prefix = xxhash.xxh3_128_digest(name.encode())

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Those that it holds."""
        found, path = {}, caches.folder("encoded") / "outputs.db"
        if os.access(path, os.R_OK):
            with _forgiving(path), _opened(path) as base:
                for key in keys:
                    for (content,) in base.execute(_FIND, [self._prefix + key]):
                        value = caches.checked(self._prefix + key, content or b"")
                        if value is None:
                            raise sqlite3.DatabaseError("a checksum is wrong")
                        found[key] = value
                if os.access(path.parent, os.W_OK):
                    used = [(self._prefix + key, caches.STARTED) for key in found]
                    base.executemany(_TOUCH, used)
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Adds as many as there is room for, once what other runs used is evicted."""
        path = caches.folder("encoded") / "outputs.db"
        if not os.access(path.parent, os.W_OK):
            return
        with _forgiving(path), _opened(path) as base:
            for unchecked in path.parent.glob("*.sqlite"):  # of version 0.1
                unchecked.unlink(missing_ok=True)
            for key, value in values.items():
                content = caches.with_checksum(self._prefix + key, value)
                if not _make_room(base, len(content)):
                    break
                row = self._prefix + key, caches.STARTED, content
                base.execute("REPLACE INTO kept VALUES (?, ?, ?)", row)


def _make_room(base: sqlite3.Connection, size: int) -> bool:
    while base.execute(_SIZE).fetchone()[0] + size > _BOUND:
        if not base.execute(_EVICT, [caches.STARTED]).rowcount:
            return False
    return True


@contextlib.contextmanager
def _opened(path: pathlib.Path) -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect(path, _PATIENCE)) as base, base:
        base.executescript(_SCHEMA)
        yield base


@contextlib.contextmanager
def _forgiving(path: pathlib.Path) -> Iterator[None]:
    """A damaged file fails in many ways. It is removed, so as to be made again."""
    try:
        yield
    except (OSError, OverflowError, MemoryError, UnicodeError, sqlite3.Error) as error:
        result = "the encoder's outputs are not kept"
        if getattr(error, "sqlite_errorname", None) not in _NO_DAMAGE:
            with contextlib.suppress(OSError):
                path.unlink()
                result = "it is removed, and the encoder's outputs are computed again"
        logging.getLogger("hcjax").warning("%s: %s, so %s", path, error, result)
