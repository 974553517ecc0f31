"""The folders of this machine that have held an encoder, by its digest.

These notes stay in the user's cache, so that a model file need hold no path.
"""

import contextlib
import os
import pathlib

import xxhash

from hcjax._src.core.errors import InputError
from hcjax._src.io import caches, files


def note(digest: str, folder: pathlib.Path) -> None:
    """A file for each folder, so that no run overwrites another's note."""
    content = os.fsencode(folder)
    path = caches.folder("encoders") / f"{digest}-{xxhash.xxh3_64_hexdigest(content)}"
    with contextlib.suppress(InputError):  # then --pretrained is asked for later
        if folder not in noted(digest):
            files.write_bytes(path, content)


def noted(digest: str) -> list[pathlib.Path]:
    """Any of them may have changed or gone since."""
    found = []
    for path in sorted(caches.folder("encoders").glob("*")):
        if path.name.startswith(f"{digest}-"):
            with contextlib.suppress(OSError):
                found.append(pathlib.Path(os.fsdecode(path.read_bytes())))
    return found


def shortened(name: str) -> str:
    """Of a path that starts outside the working directory, the last component."""
    path = pathlib.PurePath(name)
    return path.name if path.is_absolute() or name.startswith(("~", "..")) else name
