"""Fetching a data set's files into a folder."""

import hashlib
import logging
import pathlib
import tarfile

from hcjax._src.core.errors import InputError
from hcjax._src.io import files


def fetch(url: str, sha256: str | None, folder: pathlib.Path) -> None:
    """Downloads a file. An archive is unpacked, less its top folder.

    Args:
        url: its address.
        sha256: of its uncompressed content, if that is known.
        folder: where it goes.
    """
    import pooch  # slow to import, and seldom needed

    logging.getLogger("hcjax").info("downloading %s", url)
    path = folder / url.rpartition("/")[2]
    try:
        pooch.HTTPDownloader(timeout=30)(url, str(path), None)
        if sha256 and sha256 != hashlib.sha256(files.read_bytes(path)).hexdigest():
            raise InputError("its SHA-256 is not the one expected")
        if path.name.endswith((".tgz", ".tar.gz")):
            _unpack(path)
    except (OSError, EOFError, tarfile.TarError, InputError) as error:
        raise InputError(f"{url}: {error}") from None  # `requests` raises OSErrors


def _unpack(path: pathlib.Path) -> None:
    with tarfile.open(path) as archive:
        for member in archive:
            parts = pathlib.PurePosixPath(member.name).parts[1:]
            if member.isfile() and parts and ".." not in parts:
                target = path.parent.joinpath(*parts)
                content = archive.extractfile(member)
                assert content is not None
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())
    path.unlink()
