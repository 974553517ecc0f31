"""A linear tagger's weights by name, with the signs of sklearn-crfsuite's."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Params
from hcjax._src.problem.data import Data
from hcjax._src.problem.problem import Problem


class Weights(NamedTuple):
    """Those of the policy, or of a chain. A higher one speaks for its label.

    Attributes:
        features, labels: F and K names. A feature whose word is not known is `#ROW`.
        states: `[F, K]`.
        transitions: `[K, K]`, from a label to the next.
    """

    features: list[str]
    labels: list[Any]
    states: np.ndarray
    transitions: np.ndarray

    @classmethod
    def of(
        cls, problem: Problem, params: Params, data: Data | None = None
    ) -> "Weights":
        """Any `data` names the features of its words. It raises if there are none."""
        if not hasattr(problem, "named_weights"):
            task = problem.settings.task
            raise InputError(f"features are named for sequences, not for --task={task}")
        return problem.named_weights(params, data)

    def by_pair(self, rows: list[Any], table: np.ndarray) -> dict[Any, float]:
        """One of the tables, without its zeros."""
        keys = itertools.product(rows, self.labels)
        return {k: w for k, w in zip(keys, table.ravel().tolist(), strict=True) if w}
