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


def expect_shape(array: object, shape: tuple[int, ...], who: str, what: str) -> None:
    """Checks what a user's function returned, so that the message names it."""
    if (found := getattr(array, "shape", ())) != shape:
        raise ValueError(
            f"{who} must return {what}, of shape {list(shape)}, not {list(found)}"
        )


@contextlib.contextmanager
def located(path: object, skipped: int = 0, remark: str = "") -> Iterator[None]:
    """Names the file of a fault in a line, which counts on from `skipped` lines."""
    try:
        yield
    except LineError as error:
        raise LineError(error.index + skipped, error.cause + remark, path) from None
