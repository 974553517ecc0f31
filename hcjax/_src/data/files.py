"""The one way in which files are opened, decoded and written."""

import codecs
import contextlib
import gzip
import io
import os
import pathlib
import sys
import zipfile
import zlib
from collections.abc import Iterable

import numpy as np

from hcjax._src.core.errors import InputError

Path = str | os.PathLike[str]

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # ahead of UTF-16's mark, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if it is gzip."""
    try:
        content = pathlib.Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    try:
        return gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged: {error}") from None


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    """The lines of a text file, without their ends. A byte-order mark has its way."""
    content = read_bytes(path)
    encoding = next((e for m, e in _MARKS.items() if content.startswith(m)), encoding)
    advice = "name the file's encoding with --encoding"
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding={encoding} is not a known encoding") from None
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{path}:{line}: not {encoding} text; {advice}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}:{line}: a NUL character; if this is text, {advice}")
    # `splitlines` would also cut at characters that tokens may hold, such as U+2028.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def is_archive(path: Path) -> bool:
    """Whether a file is meant as an `.npz`."""
    return str(path).endswith(".npz") or (
        pathlib.Path(path).is_file() and zipfile.is_zipfile(path)
    )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an `.npz`. No pickle is loaded."""
    content = read_bytes(path)
    try:
        with np.load(io.BytesIO(content)) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays}
    except Exception:  # zipfile and NumPy raise many kinds on arbitrary bytes
        raise InputError(f"{path}: not an .npz of numbers, or a damaged one") from None


def write_bytes(path: Path, content: bytes) -> None:
    """Writes a whole file, or else leaves what was there."""
    target = pathlib.Path(path)
    try:
        if target.exists() and not target.is_file():  # a device or a pipe
            target.write_bytes(content)
        else:
            _replace(target.resolve(), content)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def write_text(path: Path | None, text: str) -> None:
    """Writes UTF-8 to a file, gzipped if its name says so, or to standard output."""
    content = text.encode()
    if not path:
        sys.stdout.buffer.write(content)
    else:
        packed = str(path).endswith(".gz")
        write_bytes(path, gzip.compress(content, mtime=0) if packed else content)


def check_spared(output: Path | None, inputs: Iterable[Path]) -> None:
    """Raises if writing `output` would replace one of the inputs."""
    if output and (target := pathlib.Path(output)).is_file():
        for source in filter(target.samefile, inputs):
            raise InputError(f"--output would replace {source}")


def folder(path: Path) -> pathlib.Path:
    """Makes a folder, and sees that it can be written in."""
    try:
        pathlib.Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot make the folder: {error.strerror}") from None
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot write in the folder")
    return pathlib.Path(path)


def _replace(target: pathlib.Path, content: bytes) -> None:
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
