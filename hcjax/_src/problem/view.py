"""Any task's examples as rows of positions, each of which gets a label in words.

Lists of outputs, confidence, constraints, error analysis and the report all work on
this, and so know no task.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

Labels = list[list[str]]  # for each example and position


class View(NamedTuple):
    """Attributes:
    names: of each example's positions, such as its tokens.
    spell: gives the labels of predictions.
    truth: gives the labels to score by, with None where there is none.
    choices: the label of each action, where an action labels the position of its slot.
    kind: maps a position's name and its label to the class that is scored; "" is none.
    lines: the index of each example's first line, if that is known.
    stated: gives the file's labels, if they are more than those that are scored.
    picture: draws an example with some labels, as `[H, W, 3]` bytes.
    """

    names: Labels
    spell: Callable[[Any], Labels]
    truth: Callable[[], Sequence[Sequence[str | None]]]
    choices: Sequence[str] | None = None
    kind: Callable[[str, str], str] | None = lambda name, label: label
    lines: Sequence[int] | None = None
    stated: Callable[[], Sequence[Sequence[str | None]]] | None = None
    picture: Callable[[int, Sequence[str | None]], np.ndarray] | None = None

    def split(self, values: Iterable[Any]) -> list[list[Any]]:
        """Cuts a value for each position into the examples."""
        each = iter(values)
        return [list(itertools.islice(each, len(names))) for names in self.names]


def flatten(owners: list[np.ndarray], values: list[np.ndarray]) -> np.ndarray:
    """A value for each position, from `[N, T]` for each bucket; see `Arrays.owners`."""
    return _joined(values)[_order(owners)]


def unflatten(owners: list[np.ndarray], values: np.ndarray, fill: Any) -> list[Any]:
    """The inverse of `flatten`, for values with any further axes."""
    ends = np.cumsum([0, *(each.size for each in owners)])
    flat = np.full((ends[-1], *values.shape[1:]), fill)
    flat[_order(owners)] = values
    parts = zip(owners, itertools.pairwise(ends), strict=True)
    return [flat[a:b].reshape(*o.shape, *values.shape[1:]) for o, (a, b) in parts]


def of_rows(owners: list[np.ndarray]) -> np.ndarray:
    """The example of each row of all the buckets, or -1 if it has no position."""
    return _joined([each.max(axis=1) for each in owners])


def _order(owners: list[np.ndarray]) -> np.ndarray:
    every = _joined(owners)
    return np.argsort(every, kind="stable")[(every < 0).sum() :]


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([a.ravel() for a in arrays] or [np.zeros(0, int)])
