"""The error for a mistake that the user can mend."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """A bad file or setting. The message names it, and says what is wrong."""


class LineError(InputError):
    """A fault in a line, counted from 0. Whoever knows the file adds its name."""

    def __init__(self, index: int, cause: str, path: object = "") -> None:
        super().__init__(f"{path}:{index + 1}: {cause}")
        self.index, self.cause = index, cause


@contextlib.contextmanager
def located(path: object, skipped: int = 0, remark: str = "") -> Iterator[None]:
    """Names the file of a fault in a line, which counts on from `skipped` lines."""
    try:
        yield
    except LineError as error:
        raise LineError(error.index + skipped, error.cause + remark, path) from None
