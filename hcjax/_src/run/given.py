"""What Python code passes to an estimator, as a problem's data; and the way back."""

import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from hcjax._src.core.errors import InputError, LineError
from hcjax._src.io import lists, surrogates
from hcjax._src.problem.data import Data, Examples
from hcjax._src.problem.problem import Problem, read
from hcjax._src.run import answers
from hcjax._src.run.constraints import Constraints
from hcjax._src.run.predictor import Predictor


class Given(NamedTuple):
    """Attributes:
    problem: that read it.
    data: of `X` and `y`.
    labelled: whether it has outputs.
    kept: for each input, whether it is in the data; or None if all are.
    """

    problem: Problem
    data: Data
    labelled: bool
    kept: list[bool] | None = None

    @classmethod
    def of(cls, problem: Problem, X: Any, y: Any, labelled: bool) -> Self:
        """Reads a file, or converts values."""
        if isinstance(X, str | os.PathLike):
            if y is not None:
                raise InputError("X names a file, which must hold the outputs itself")
            return cls(problem, read(problem, os.fspath(X), labelled), labelled)
        X, y = lists.rows("X", X), None if y is None else lists.rows("y", y)
        for name, side in [("X", X), ("y", y)]:
            if hasattr(side, "columns") and not problem.tabular:
                raise InputError(f"{name} is a data frame; give a column, or its rows")
            surrogates.refuse(name, side)
        try:
            data = problem.convert(Examples(X, y, "X"), labelled)
        except LineError as error:  # values have no lines, but indices
            name = str(error).rpartition(f":{error.index + 1}: {error.cause}")[0] or "X"
            raise InputError(f"{name}[{error.index}]: {error.cause}") from None
        if not problem.skips_empty or all(kept := [len(x) > 0 for x in X]):
            return cls(problem, data, labelled)
        return cls(problem, data, labelled, kept)

    def checked(self) -> Data:
        """The data, once a fitted problem has found sense in it."""
        if self.labelled:
            self.data.check_labelled()
        self.problem.check(self.data, "evaluate" if self.labelled else "predict")
        return self.data

    def weighted(self, weights: Any) -> Data:
        """The data to train on, with any `sample_weight`."""
        self.data.check_labelled()
        if weights is None:
            return self.data
        return self.problem.weighted(self.data, self.own("sample_weight", weights))

    def values(self, predictions: Any) -> Any:
        """An output for each example of the data."""
        return self.problem.values(self.data, predictions)

    def spread(self, values: Any, empty: Callable[[], Any]) -> Any:
        """Puts the empty inputs back among the others."""
        if self.kept is None:
            return values
        each = iter(values)
        return [next(each) if kept else empty() for kept in self.kept]

    def answer(
        self,
        model: Predictor,
        allowed: Any,
        forbid: Any,
        accept: Callable[[Any], object] | None,
        **wanted: Any,
    ) -> answers.Answers:
        """As `answers.answer`, with labels and outputs as Python values."""
        if allowed is not None:
            sizes = np.array([*map(len, self.problem.view(self.data).names)])
            allowed = self.own("allowed", allowed)
            lists.aligned("allowed", allowed, sizes)
            allowed = [[*map(_worded, labels)] for labels in allowed]
        rules = Constraints(allowed, _pairs(forbid), accept)
        return answers.answer(
            model, self.checked(), rules, values=self.values, **wanted
        )

    def own(self, name: str, values: Any) -> list[Any]:
        """Of a value for each input, those of the data's examples."""
        values = list(lists.rows(name, values))
        if self.kept is None:
            return values
        if len(values) != len(self.kept):
            raise InputError(
                f"{name} has {len(values)} entries, and X has {len(self.kept)}"
            )
        return [*itertools.compress(values, self.kept)]


def _pairs(given: Any) -> list[Any]:
    """Pairs of labels as strings, with None for either end."""
    found = [
        tuple(map(_worded, p)) if isinstance(p, tuple | list) else p for p in given
    ]
    for pair in found:
        if not isinstance(pair, tuple) or len(pair) != 2 or list in map(type, pair):
            raise InputError(f"forbid must hold pairs of labels, not {pair!r}")
    return found


def _worded(label: Any) -> Any:
    """A label, or several, as strings."""
    if np.iterable(label) and not isinstance(label, str):
        return [*map(str, label)]
    return None if label is None else str(label)
