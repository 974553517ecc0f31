"""An encoder's outputs, kept on disk by their input, for any later run."""

import contextlib
import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence

import platformdirs

_PATIENCE = 60  # seconds to wait for another process's write


class Store:
    """A SQLite file in the user's cache. If it fails, all is worked out anew."""

    def __init__(self, name: str) -> None:
        self.path = platformdirs.user_cache_path("hcjax") / "encoded" / f"{name}.sqlite"

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Those that it holds."""
        found: dict[bytes, bytes] = {}
        with self._forgiving():
            if self.path.exists():
                with self._opened() as base:
                    for key in keys:
                        found |= base.execute("SELECT * FROM kept WHERE key = ?", [key])
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Adds all of these, or none."""
        with self._forgiving():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._opened() as base:
                base.executemany("REPLACE INTO kept VALUES (?, ?)", values.items())

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self.path, _PATIENCE)) as base, base:
            base.execute("CREATE TABLE IF NOT EXISTS kept (key PRIMARY KEY, value)")
            yield base

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, OverflowError, sqlite3.Error) as error:
            text = "%s: %s, so the encoder's outputs are not kept; it may be deleted"
            logging.getLogger("hcjax").warning(text, self.path, error)
