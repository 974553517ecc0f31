"""The models and the labelled files that flags name."""

import dataclasses
import logging
from typing import Any

from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.problem.fields import check_applies
from hcjax._src.problem.problem import Data, Problem
from hcjax._src.problem.settings import Settings
from hcjax._src.run import predictor
from hcjax._src.run.predictor import Predictor


def saved_model(files: Files, changes: dict[str, Any]) -> Predictor:
    """`--model`, with any changes to its search."""
    need(files, "model")
    model = predictor.load(str(files.model))
    trained = model.problem.settings
    check_task(files, trained, changes.get("task", trained.task))
    check_applies(files, given(files), trained.task)
    if changes.get("roles") == "LC" != trained.roles:
        logging.getLogger("hcjax").warning(
            "this cost was trained under H; for LC-Search, train with --roles=LC"
        )
    return model.changed(**changes)


def labelled(problem: Problem, path: Any, files: Files) -> Data:
    """A file to score a problem's model on."""
    data = problem.read(path, files, problem)
    data.check_labelled()
    problem.check(data)
    return data


def check_task(files: Files, settings: Settings, task: str) -> None:
    """Raises unless a model is for this task."""
    if task != settings.task:
        path = files.model or files.warm_start
        raise InputError(f"{path}: the model is for --task={settings.task}, not {task}")


def need(files: Files, name: str) -> None:
    """Raises unless a flag was given."""
    if not getattr(files, name):
        raise InputError(f"--{name} is needed; see hcjax --help")


def given(files: Files) -> list[str]:
    """The flags that are not at their defaults."""
    fields = dataclasses.fields(files)
    return [f.name for f in fields if getattr(files, f.name) != f.default]
