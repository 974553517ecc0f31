"""Examples: as they were read, and as arrays."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self, runtime_checkable

import jax
import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Input, Output

Use = Literal["train", "evaluate", "predict"]

_MANY_SHAPES = 16


@runtime_checkable
class Data(Protocol):
    """What a problem reads: `Examples`, or its own kind. `str` says how much it is."""

    @property
    def path(self) -> str:
        """Where it is from, for messages."""

    def __len__(self) -> int:
        """The number of parts that `select` chooses among."""

    def select(self, chosen: np.ndarray) -> Self:
        """The parts where `chosen` is True."""

    def check_labelled(self) -> None:
        """Raises unless there is something to learn from, or to score."""


@dataclasses.dataclass(frozen=True)
class Examples:
    """Examples as Python values.

    Attributes:
        inputs: one for each example.
        outputs: their true outputs, or None if those are not known.
        path: where they are from, for messages.
    """

    inputs: Sequence[Any]
    outputs: Sequence[Any] | None = None
    path: str = "the data"

    def __len__(self) -> int:
        return _size(self.inputs)

    def __str__(self) -> str:
        return f"{len(self)} examples"

    def select(self, chosen: np.ndarray) -> Self:
        """The examples where `chosen` is True."""
        inputs, outputs = (
            None if side is None else [*itertools.compress(side, chosen)]
            for side in (self.inputs, self.outputs)
        )
        return type(self)(inputs or [], outputs, self.path)

    def check_labelled(self) -> None:
        """Raises unless there are examples, with their outputs."""
        if not len(self) or self.outputs is None:
            raise InputError(f"{self.path}: there are no examples with outputs")
        if (size := _size(self.outputs)) != len(self):
            raise InputError(f"{self.path}: {len(self)} inputs, but {size} outputs")


class Arrays(NamedTuple):
    """Data in buckets: pytrees whose leading axis runs over N rows of one shape.

    Attributes:
        inputs: a bucket of `x` for each shape.
        owners: for each bucket `[N, T]`, the example of each position of its `View`, or
            -1 where a row answers for none.
        collect: maps a bucket of outputs for each shape to the predictions.
        golds: their gold outputs, or None for prediction, which never reads them.
        units: the tokens, patches, nodes or examples that have labels.
    """

    inputs: list[Input]
    owners: list[np.ndarray]
    collect: Callable[[list[Output]], Any]
    golds: list[Any] | None = None
    units: int = 0

    @property
    def examples(self) -> list[Any]:
        """Buckets of `(x, gold)`."""
        assert self.golds is not None
        return list(zip(self.inputs, self.golds, strict=True))


def stacked(path: str, examples: list[Any]) -> list[tuple[np.ndarray, Any]]:
    """For each shape among some pytrees, their indices and their bucket.

    Lists become arrays. Dicts and tuples keep their structure.
    """
    groups = collections.defaultdict(list)
    for i, example in enumerate(examples):
        leaves, tree = jax.tree.flatten(example, lambda v: isinstance(v, list))
        leaves = [_numbers(f"{path}: example {i + 1}", leaf) for leaf in leaves]
        groups[tree, *map(np.shape, leaves)].append(
            (i, jax.tree.unflatten(tree, leaves))
        )
    if len(groups) > _MANY_SHAPES:
        text = "%s: each of %d shapes is compiled anew; pad them to a few in `encode`"
        logging.getLogger("hcjax").warning(text, path, len(groups))
    pairs = (zip(*group, strict=True) for group in groups.values())
    return [(np.array(own), jax.tree.map(_stack, *rows)) for own, rows in pairs]


def _size(values: Any) -> int:
    """A sparse matrix has no `len`."""
    return values.shape[0] if hasattr(values, "shape") else len(values)


def _stack(*rows: np.ndarray) -> np.ndarray:
    array = np.stack(rows)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)


def _numbers(where: str, leaf: Any) -> np.ndarray:
    try:
        array = np.asarray(leaf)
    except ValueError:  # its rows differ in length
        array = np.array(None)
    if array.dtype.kind in "OUS":
        raise InputError(
            f"{where} holds {leaf!r:.40}; the problem's `encode` and `gold` must give"
            " arrays of numbers"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{where} holds a number that is not finite")
    return array
