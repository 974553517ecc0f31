"""From labelled data to a `Predictor`."""

from typing import Any, NamedTuple

import jax
import numpy as np
import xxhash

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Params
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem.problem import Data, Problem
from hcjax._src.problem.settings import Settings
from hcjax._src.run import warm_start
from hcjax._src.run.assembly import Report, Workload, assemble
from hcjax._src.run.predictor import Predictor, problem_of
from hcjax._src.training import batches, hosts
from hcjax._src.training.checkpoints import Checkpoints

_LEAST_DEV = 50  # fewer examples would stop training by chance


def hold_out(data: Data, settings: Settings, needed: bool = False) -> tuple[Any, Any]:
    """Parts the training data into what trains, and any that is for development.

    If that is `needed`, it is 50 examples or more, or else a fifth.
    """
    size = round(settings.holdout * len(data))
    if needed:
        return part(data, max(size, min(_LEAST_DEV, -(-len(data) // 5))), settings.seed)
    if size < _LEAST_DEV or not settings.patience:
        return data, None
    return part(data, size, settings.seed)


def part(data: Data, size: int, seed: int) -> tuple[Any, Any]:
    """The rest of the data, and `size` parts of it chosen at random."""
    if size >= len(data):
        raise InputError(f"{data.path}: too little to hold any out; give --dev")
    held = np.random.default_rng(seed).permutation(len(data)) < size
    parts = data.select(~held), data.select(held)
    for each in parts:
        each.check_labelled()
    return parts


def start(
    settings: Settings, data: Data, model: Predictor | None = None
) -> tuple[Problem, Params]:
    """A problem that fits the data, and for a warm start its parameters by role."""
    if model is not None:
        return warm_start.grown(model, data, settings)
    return problem_of(settings.task).fit(data, settings), None


class Prepared(NamedTuple):
    """A problem, with this host's share of its examples as arrays.

    Attributes:
        problem, initial: from `start`.
        data, dev: buckets of `(x, gold)`.
        units: the labelled units of `data`.
        digest: of all that training starts from, by which a checkpoint knows its run.
    """

    problem: Problem
    initial: Params
    data: list[Any]
    dev: list[Any] | None
    units: int
    digest: str

    @classmethod
    def of(
        cls,
        problem: Problem,
        data: Data,
        dev: Data | None = None,
        initial: Params = None,
    ) -> "Prepared":
        """Makes the features. `dev` serves to stop early."""
        arrays, stops = problem.arrays(data, "train"), problem.settings.patience
        held_out = problem.arrays(dev, "train").examples if dev and stops else None
        state = xxhash.xxh3_64(repr(jax.tree.leaves(problem.to_dict())).encode())
        for array in jax.tree.leaves((initial, arrays.examples, held_out)):
            state.update(np.ascontiguousarray(array).ravel().data)
        own, held_out = hosts.divide([arrays.examples, held_out])
        return cls(problem, initial, own, held_out, arrays.units, state.hexdigest())

    def recipe(
        self, report: Report | None = None, checkpoints: Checkpoints | None = None
    ) -> Recipe:
        """The recipe, with batches and epochs that suit this much data."""
        workload = Workload(batches.count(self.data), self.units)
        return assemble(self.problem, workload, report, checkpoints, self.initial)

    def train(
        self, report: Report | None = None, checkpoints: Checkpoints | None = None
    ) -> Predictor:
        """Learns the parameters."""
        rng = np.random.default_rng(self.problem.settings.seed)
        key, tuning_key = batches.keys(rng, 2)
        recipe = self.recipe(report, checkpoints)
        problem = self.problem.tuned(tuning_key, recipe, self.data)
        if problem is not self.problem:
            recipe = self._replace(problem=problem).recipe(report, checkpoints)
        return Predictor(problem, recipe.train(key, self.data, self.dev))


def train(
    settings: Settings,
    data: Data,
    dev: Data | None = None,
    report: Report | None = None,
    model: Predictor | None = None,
) -> Predictor:
    """Trains on labelled data, afresh or from a `model`. `dev` serves to stop early."""
    problem, initial = start(settings, data, model)
    return Prepared.of(problem, data, dev, initial).train(report)
