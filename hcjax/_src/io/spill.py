"""Arrays that may be too large for memory."""

import math
import os
import tempfile

import numpy as np
import numpy.typing as npt

from hcjax._src.core.errors import InputError

_IN_MEMORY = 2**26  # bytes


def zeros(shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    """A large one is a `np.memmap` of a temporary file, which goes when it does."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) <= _IN_MEMORY:
        return np.zeros(shape, dtype)
    try:
        with tempfile.TemporaryFile() as file:
            if hasattr(os, "posix_fallocate"):  # or a full disk would kill the process
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, dtype, "r+", shape=shape)
    except OSError as error:
        raise InputError(
            f"{tempfile.gettempdir()}: cannot write {size / 2**20:,.0f} MB of features:"
            f" {error.strerror}; set TMPDIR to another folder"
        ) from None


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, which is on disk if they are."""
    if not isinstance(values, np.memmap):
        return values.take(rows, axis=0)
    out = zeros((*rows.shape, *values.shape[1:]), values.dtype)
    return values.take(rows, axis=0, out=out, mode="wrap")  # "raise" would buffer
