"""So few shapes that all of them can be compiled before the first input comes.

Prediction usually fits its shapes to its data. Within `shapes()` a length is padded to
the next rung of a short ladder, and a batch has one example or else one other number.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import numpy as np

_ON = contextvars.ContextVar("steady", default=False)
_LADDERS = {  # by the power of the length that the work goes with
    1: np.append([16, 32], 4 ** np.arange(3, 16)),
    2: 2 ** np.arange(2, 31),
}
_BAGS = 2 * 4 ** np.arange(3, 15)
_CPU, _ACCELERATOR = 2**10, 2**14  # positions in a batch
_FEWEST = 8  # examples that are worth a batch


@contextlib.contextmanager
def shapes(steady: bool = True) -> Iterator[None]:
    """It holds for this thread alone."""
    token = _ON.set(steady)
    try:
        yield
    finally:
        _ON.reset(token)


def is_on() -> bool:
    return _ON.get()


def rung(lengths: Any, power: int = 1) -> Any:
    """The least that holds each length."""
    return _LADDERS[power][_LADDERS[power].searchsorted(lengths)]


def rungs(longest: int, power: int = 1) -> list[int]:
    """A length on each rung, up to `longest`."""
    ladder = _LADDERS[power]
    return [*ladder[ladder < longest].tolist(), longest]


def bag(features: int) -> int:
    """The width of a bag of so many."""
    return int(_BAGS[_BAGS.searchsorted(features)])


def batch(bucket: Any) -> int:
    """The number of examples that a batch of this shape has, if it has several."""
    import jax  # the readers pad, and help must come without it

    arrays = jax.tree.leaves(bucket)
    width = max(32, *(array.shape[1] for array in arrays if array.ndim > 1))
    size = (_CPU if jax.default_backend() == "cpu" else _ACCELERATOR) // width
    return size if size >= _FEWEST else 1


def cuts(bucket: Any, count: int) -> list[tuple[slice, int]]:
    """The batches of `count` examples, with the size of each. A few go one by one."""
    size = batch(bucket) if count > 1 else 1
    batched = count - count % size * (count % size < size / 4)
    whole = [(slice(i, i + size), size) for i in range(0, batched, size)]
    return whole + [(slice(i, i + 1), 1) for i in range(batched, count)]
