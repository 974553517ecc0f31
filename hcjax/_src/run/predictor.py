"""A trained model of a built-in task: from data to predictions and figures."""

import dataclasses
import functools
import importlib
import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Params
from hcjax._src.io import files, model_file
from hcjax._src.learning import saving
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem.problem import Arrays, Data, Problem, Transition
from hcjax._src.problem.settings import Settings
from hcjax._src.run.assembly import assemble
from hcjax._src.run.calibration import Calibration, Curve
from hcjax._src.training import batches, hosts


def problem_of(task: str) -> type[Problem]:
    """The problem of one of the built-in tasks. Only its own libraries are loaded."""
    return importlib.import_module(f"hcjax._src.tasks.{task}.problem").PROBLEM


@dataclasses.dataclass(frozen=True, eq=False)
class Predictor:
    """A problem, the parameters that were learned for it, and any calibration."""

    problem: Problem
    params: Params
    calibration: Calibration | None = None
    _constrained: dict[Any, "Predictor"] = dataclasses.field(
        default_factory=dict, init=False, repr=False
    )

    @functools.cached_property
    def recipe(self) -> Recipe:
        return assemble(self.problem)

    def changed(self, **changes: Any) -> "Predictor":
        """The same model under other settings, such as a longer search."""
        settings = self.problem.settings.searching(**changes)
        problem = dataclasses.replace(self.problem, settings=settings)
        return dataclasses.replace(self, problem=problem)

    def constrained(self, forbidden: Sequence[Transition]) -> "Predictor":
        """Ready for constraints. It is kept, so that calls share compiled code."""
        if (key := tuple(forbidden)) not in self._constrained:
            problem = self.problem.constrained(key)
            self._constrained[key] = dataclasses.replace(self, problem=problem)
        return self._constrained[key]

    def predict(self, data: Data) -> Any:
        """The predictions. Any labels of the data are not read."""
        return self.decode(self.problem.arrays(data, "predict"))

    def decode(self, arrays: Arrays) -> Any:
        """The second half of `predict`."""
        run = closure(type(self.recipe).predict, self.recipe, self.params)
        return arrays.collect(everywhere(run, arrays.inputs))

    def evaluate(self, data: Data) -> dict[str, float]:
        """Figures on labelled data, as percentages. Losses are for 100 units."""
        return self.assess(data)[0]

    def assess(self, data: Data) -> tuple[dict[str, float], Any]:
        """The same, and the predictions."""
        roles = self.problem.settings.roles
        if "L" in roles:
            logging.getLogger("hcjax").info("%s-Search sees the gold labels", roles)
        arrays = self.problem.arrays(data, "evaluate")
        run = closure(type(self.recipe).diagnose, self.recipe, self.params, roles=roles)
        outputs, initials, *losses = zip(*everywhere(run, arrays.examples), strict=True)
        predictions = [arrays.collect(list(each)) for each in (outputs, initials)]
        found, first = (self.problem.figures(data, each) for each in predictions)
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
        }, predictions[0]

    def to_dict(self) -> dict[str, Any]:
        """The content of the model file."""
        curves = self.calibration and self.calibration._asdict()
        return {
            "settings": self.problem.settings.applicable(),
            "params": jax.device_get(self.params),
            "problem": self.problem.to_dict(),
            "calibration": curves and {n: c._asdict() for n, c in curves.items()},
        }

    @classmethod
    def from_dict(cls, path: files.Path, saved: dict[str, Any]) -> "Predictor":
        """The inverse of `to_dict`."""
        if "settings" not in saved:
            raise InputError(f"{path}: its task is not built in; use `hcjax.load`")
        settings, curves = Settings.of(**saved["settings"]), saved["calibration"]
        problem = problem_of(settings.task).from_dict(settings, saved["problem"])
        params = saving.fitting(
            path, saved["params"], assemble(problem), problem.sample()
        )
        curves = curves and Calibration(**{n: Curve(**c) for n, c in curves.items()})
        return cls(problem, params, curves)

    def save(self, path: files.Path) -> None:
        """Writes the model file."""
        model_file.write(path, self.to_dict())


def everywhere(fn: Callable[[Any], Any], buckets: list[Any]) -> list[Any]:
    """As `batches.apply`, where all hosts have the examples and need the results."""
    return batches.gathered(batches.apply(fn, hosts.divide(buckets)))


def load(path: files.Path) -> Predictor:
    """Reads a model file that `Predictor.save` wrote."""
    return Predictor.from_dict(path, model_file.read(path))
