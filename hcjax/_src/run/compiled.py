"""Traced and compiled programs on disk, in a cache that is checked and bounded.

JAX's own has no checksum under zstd, and never replaces a damaged entry.
"""

import contextlib
import functools
import pathlib
from collections.abc import Iterator
from typing import Any

import jax
from jax._src import compilation_cache

from hcjax._src.io.caches import FileCache

_BOUND = 10**9  # bytes


def cache() -> FileCache | None:
    """It lies in the folder that JAX has for the purpose, if that is a local one."""
    config = jax.config.values
    folder = config["jax_compilation_cache_dir"]
    if not folder or "://" in folder or not config["jax_enable_compilation_cache"]:
        return None
    bound = config["jax_compilation_cache_max_size"]
    return _cache(folder, _BOUND if bound < 0 else bound)


@functools.cache
def _cache(folder: str, bound: int) -> FileCache:
    return FileCache(pathlib.Path(folder, "hcjax"), bound)


def install() -> None:
    """Has JAX use that cache in place of its own. It has no public way to."""
    own: Any = cache()
    if own:
        compilation_cache._cache = own


@contextlib.contextmanager
def installed() -> Iterator[None]:
    """The same for a while, since a library leaves JAX as it found it."""
    before = compilation_cache._cache
    install()
    changed = compilation_cache._cache is not before
    try:
        yield
    finally:
        if changed:
            compilation_cache._cache = before
