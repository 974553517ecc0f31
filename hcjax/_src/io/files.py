"""The one way in which files are opened, decoded and written."""

import codecs
import contextlib
import functools
import gzip
import io
import itertools
import os
import pathlib
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from hcjax._src.core.errors import InputError, LineError

Path = str | os.PathLike[str]

_BLOCK = 2**22
# Bytes that can't be decoded become a character that no text holds, to find their line.
_MARKING, _BAD = "hcjax.mark", "\udfff"
codecs.register_error(_MARKING, lambda error: (_BAD, error.end))

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # ahead of UTF-16's mark, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if it is gzip."""
    return b"".join(_blocks(path, _BLOCK))


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    """The lines of a text file, without their ends. A byte-order mark has its way."""
    return list(itertools.chain.from_iterable(stream_lines(path, encoding, _BLOCK)))


def stream_lines(path: Path, encoding: str, size: int) -> Iterator[list[str]]:
    """The same lines, in lists that hold about `size` bytes."""
    blocks = _blocks(path, size)
    start = next(blocks, b"")
    encoding = next((e for m, e in _MARKS.items() if start.startswith(m)), encoding)
    try:
        b" ".decode(encoding, "ignore")  # only the encodings of text pass this
    except LookupError:
        raise InputError(f"--encoding={encoding} is not a known encoding") from None
    causes = {_BAD: f"not {encoding} text;", "\0": "a NUL character; if this is text,"}
    # `splitlines` would also cut at characters that tokens may hold, such as U+2028.
    decoder = codecs.getincrementaldecoder(encoding)(_MARKING)
    newlines, count, rest = io.IncrementalNewlineDecoder(decoder, True), 0, ""
    for block in itertools.chain([start], blocks, [b""]):
        try:
            text = rest + newlines.decode(block, final=not block)
        except UnicodeError:  # UTF-16 with no mark
            text = _BAD
        for mark, cause in causes.items():
            if mark in text:
                line = count + text.count("\n", 0, text.index(mark))
                raise LineError(
                    line, f"{cause} name its encoding with --encoding", path
                )
        *lines, rest = text.split("\n")
        count += len(lines)
        if lines := lines + [rest] * bool(rest and not block):
            yield lines


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """The content of a file, or for `-` of standard input, unpacked if it is gzip."""
    try:
        with contextlib.ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == "-" else None
            file = file or stack.enter_context(pathlib.Path(path).open("rb"))
            if file.peek(2)[:2] == b"\x1f\x8b":
                file = gzip.GzipFile(fileobj=file)
            yield from iter(functools.partial(file.read, size), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None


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
    with _blaming(path), _writing(path) as file:
        file.write(content)


def append_text(path: Path, text: str) -> None:
    """Adds UTF-8 to the end of a file."""
    with _blaming(path), pathlib.Path(path).open("ab") as file:
        file.write(text.encode())


def write_text(path: Path | None, text: str) -> None:
    """Writes UTF-8 to a file, gzipped if its name says so, or to standard output."""
    write_texts(path, [text])


def write_texts(path: Path | None, texts: Iterable[str]) -> None:
    """The same for a text that comes in pieces."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_blaming(path or "standard output"))
        file: Any = stack.enter_context(_writing(path)) if path else sys.stdout.buffer
        if str(path).endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        for text in texts:
            file.write(text.encode(errors="replace"))
            file.flush()


def check_spared(
    output: Path | None, inputs: Iterable[Path], flag: str = "--output"
) -> None:
    """Raises if writing `output` would replace one of the inputs."""
    if output and (target := pathlib.Path(output)).is_file():
        for source in filter(target.samefile, filter(os.path.exists, inputs)):
            raise InputError(f"{flag} would replace {source}")


def folder(path: Path) -> pathlib.Path:
    """Makes a folder, and sees that it can be written in."""
    try:
        pathlib.Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot make the folder: {error.strerror}") from None
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot write in the folder")
    return pathlib.Path(path)


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    """A temporary file, which takes the place of `path` once it is whole."""
    target = pathlib.Path(path)
    direct = target.exists() and not target.is_file()  # a device or a pipe
    target = target if direct else target.resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with (target if direct else temporary).open("wb") as file:
            yield file
            file.flush()
            if not direct:
                os.fsync(file.fileno())
                temporary.replace(target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
