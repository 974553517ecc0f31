"""A trained model of a built-in task: from data to predictions and figures."""

import dataclasses
import functools
import importlib
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import xxhash

from hcjax._src.core.closure import closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Params
from hcjax._src.data import files
from hcjax._src.learning import batches, hosts
from hcjax._src.learning.fit import Keeper
from hcjax._src.pipeline import model_file
from hcjax._src.pipeline.assembly import Report, Workload, assemble
from hcjax._src.pipeline.problem import Arrays, Data, Problem
from hcjax._src.pipeline.recipe import Recipe
from hcjax._src.pipeline.settings import Settings

_LEAST_DEV = 50  # fewer examples would stop training by chance


def problem_of(task: str) -> type[Problem]:
    """The problem of one of the built-in tasks. Only its own libraries are loaded."""
    return importlib.import_module(f"{__package__}.problems.{task}").PROBLEM


@dataclasses.dataclass(frozen=True)
class Predictor:
    """A problem, and the parameters that were learned for it."""

    problem: Problem
    params: Params

    @functools.cached_property
    def recipe(self) -> Recipe:
        return assemble(self.problem)

    def changed(self, **changes: Any) -> "Predictor":
        """The same model under other settings, such as a longer search."""
        settings = self.problem.settings.changed(**changes)
        return Predictor(
            dataclasses.replace(self.problem, settings=settings), self.params
        )

    def predict(self, data: Data) -> Any:
        """The predictions. Any labels of the data are not read."""
        return self.decode(self.problem.arrays(data, "predict"))

    def decode(self, arrays: Arrays) -> Any:
        """The second half of `predict`."""
        run = closure(type(self.recipe).predict, self.recipe, self.params)
        return arrays.collect(everywhere(run, arrays.inputs))

    def evaluate(self, data: Data) -> dict[str, float]:
        """Figures on labelled data, as percentages. Losses are for 100 units."""
        roles = self.problem.settings.roles
        if "L" in roles:
            logging.getLogger("hcjax").info("%s-Search sees the gold labels", roles)
        arrays = self.problem.arrays(data, "evaluate")
        run = closure(type(self.recipe).diagnose, self.recipe, self.params, roles=roles)
        outputs, initials, *losses = zip(*everywhere(run, arrays.examples), strict=True)
        found, first = (
            self.problem.figures(data, arrays.collect(list(each)))
            for each in (outputs, initials)
        )
        total, _, generation, selection = (
            100 * float(np.concatenate(loss).sum(dtype=float) / arrays.units)
            for loss in losses
        )
        return {
            **found,
            **{f"policy_{name}": value for name, value in first.items()},
            "generation_loss": generation,
            "selection_loss": selection,
            "loss": total,
        }

    def save(self, path: files.Path) -> None:
        """Writes the model file."""
        model = {"settings": self.problem.settings.applicable(), "params": self.params}
        model_file.write(path, {**model, "problem": self.problem.to_dict()})


def everywhere(fn: Callable[[Any], Any], buckets: list[Any]) -> list[Any]:
    """As `batches.apply`, where all hosts have the examples and need the results."""
    return batches.gathered(batches.apply(fn, hosts.divide(buckets)))


def load(path: files.Path) -> Predictor:
    """Reads a model file that `Predictor.save` wrote."""
    model = model_file.read(path)
    if "settings" not in model:
        raise InputError(f"{path}: this model has a task of its own; use `hcjax.load`")
    settings = Settings.of(**model["settings"])
    problem = problem_of(settings.task).from_dict(settings, model["problem"])
    recipe = assemble(problem)
    return Predictor(
        problem, model_file.fitting(path, model["params"], recipe, problem.sample())
    )


def hold_out(data: Data, settings: Settings) -> tuple[Any, Any]:
    """Parts the training data into what trains, and what if anything stops it early."""
    size = round(settings.holdout * len(data))
    if size < _LEAST_DEV or not settings.patience:
        return data, None
    return part(data, size, settings.seed)


def part(data: Data, size: int, seed: int) -> tuple[Any, Any]:
    """The rest of the data, and `size` parts of it chosen at random."""
    held = np.random.default_rng(seed).permutation(len(data)) < size
    return data.select(~held), data.select(held)


class Prepared(NamedTuple):
    """A problem, with this host's share of its examples as arrays.

    Attributes:
        problem: as fitted to the training data.
        data, dev: buckets of `(x, gold)`.
        units: the labelled units of `data`.
        digest: of all the examples, by which a checkpoint knows its data.
    """

    problem: Problem
    data: list[Any]
    dev: list[Any] | None
    units: int
    digest: str

    @classmethod
    def of(cls, problem: Problem, data: Data, dev: Data | None = None) -> "Prepared":
        """Makes the features. `dev` serves to stop early."""
        arrays, stops = problem.arrays(data, "train"), problem.settings.patience
        held_out = problem.arrays(dev, "train").examples if dev and stops else None
        state = xxhash.xxh3_64(repr(jax.tree.leaves(problem.to_dict())).encode())
        for array in jax.tree.leaves((arrays.examples, held_out)):
            state.update(np.ascontiguousarray(array).ravel().data)
        parts = hosts.divide([arrays.examples, held_out])
        return cls(problem, parts[0], parts[1], arrays.units, state.hexdigest())

    def recipe(self, *watchers: Any) -> Recipe:
        """The recipe, with batches and epochs that suit this much data."""
        workload = Workload(batches.count(self.data), self.units)
        return assemble(self.problem, workload, *watchers)

    def train(
        self, report: Report | None = None, checkpoints: Keeper | None = None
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
) -> Predictor:
    """Trains a model on labelled data. `dev` serves to stop early."""
    problem = problem_of(settings.task).fit(data, settings)
    return Prepared.of(problem, data, dev).train(report)
