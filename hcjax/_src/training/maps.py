"""Room to compile in.

Each compiled program maps some pages for each of its kernels, and JAX keeps thousands
of programs. Linux allows a process 65,530 maps by default, and past that LLVM aborts.
"""

import contextlib
import gc
import pathlib

import jax

LIMIT = pathlib.Path("/proc/sys/vm/max_map_count")
_MOST = 0.6  # of the limit. A large program takes a few thousand


def make_room() -> None:
    """Has JAX forget its programs if the maps run low. Those in use compile again."""
    with contextlib.suppress(OSError):  # another system has no such limit
        limit = int(LIMIT.read_text())
        if pathlib.Path("/proc/self/maps").read_bytes().count(b"\n") > _MOST * limit:
            jax.clear_caches()
            gc.collect()
