"""What a prediction must obey, in the words of its labels."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError, LineError
from hcjax._src.io.corpus import composed
from hcjax._src.problem.data import Data
from hcjax._src.problem.problem import Transition
from hcjax._src.problem.view import View

# For each example and position: a label, some labels, or None for any.
Allowed = Sequence[Sequence[str | Collection[str] | None]]


class Constraints(NamedTuple):
    """Attributes:
    allowed: the labels of each position.
    forbidden: pairs of labels that may not follow each other. None is either end.
    accept: whether an example's labels may be the answer.
    """

    allowed: Allowed | None = None
    forbidden: Sequence[Transition] = ()
    accept: Callable[[Any], object] | None = None

    @property
    def narrow(self) -> bool:
        """Whether they narrow the task's actions."""
        return self.allowed is not None or bool(self.forbidden)

    def table(self, data: Data, view: View) -> np.ndarray:
        """`[positions, A]`, True for the allowed actions."""
        index = {composed(label): k for k, label in enumerate(choices(view))}
        table = np.ones((sum(map(len, view.names)), len(index)), bool)
        rows = iter(table)
        for i, example in enumerate(self.allowed or []):
            for t, (labels, row) in enumerate(zip(example, rows, strict=False)):
                if labels is None:
                    continue
                row[:] = False
                for label in [labels] if isinstance(labels, str) else labels:
                    if composed(label) not in index:
                        cause = (
                            f"the model has no label {label!r}, for position {t + 1}"
                        )
                        raise fault(data, view, i, cause)
                    row[index[composed(label)]] = True
        return table


def choices(view: View) -> Sequence[str]:
    """The labels that a constraint may name."""
    if view.choices is None:
        raise InputError(
            "labels can be constrained only for a sequence from left to right, a grid,"
            " a graph or a label set"
        )
    return view.choices


def kept(view: View) -> Allowed:
    """The file's own labels. `A|B` or `A,B` is either, and `?` or `_` is any."""
    known = set(map(composed, choices(view)))

    def parse(label: str | None) -> str | list[str] | None:
        if label is None or composed(label) in known:
            return label
        return None if label in ("?", "_") else re.split("[|,]", label)

    return [[*map(parse, labels)] for labels in (view.stated or view.truth)()]


def transitions(text: str, labels: Sequence[str]) -> Sequence[Transition]:
    """Reads `A>B C>`: B may not follow A, and C may not come last."""
    known = {"", *map(composed, labels)}
    found: list[Transition] = []
    for pair in composed(text).split():
        cuts = [(pair[: m.start()], pair[m.end() :]) for m in re.finditer(">", pair)]
        fits = [cut for cut in cuts if known.issuperset(cut) and any(cut)]
        if len(fits) != 1:
            some = " ".join(labels[:30]) + " ..." * (len(labels) > 30)
            raise InputError(
                f"--forbid takes labels as A>B, not {pair}; the model has {some}"
            )
        found.append((fits[0][0] or None, fits[0][1] or None))
    return tuple(found)


def fault(data: Data, view: View, example: int, cause: str) -> InputError:
    """An error that says where an example is."""
    if view.lines is not None and not getattr(data, "lines", True):  # from Python
        return InputError(f"in {data.path}[{view.lines[example]}], {cause}")
    if view.lines is None:
        return InputError(f"{data.path}: in example {example + 1}, {cause}")
    return LineError(view.lines[example], f"in this example, {cause}", data.path)
