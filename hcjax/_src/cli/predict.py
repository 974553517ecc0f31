"""`hcjax predict`. It imports little, so as to start soon."""

import dataclasses
import logging
from typing import Any

import jax

from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.data.files import check_spared
from hcjax._src.pipeline import predictor, streaming
from hcjax._src.pipeline.fields import check_applies
from hcjax._src.pipeline.predictor import Predictor
from hcjax._src.pipeline.settings import Settings

_log = logging.getLogger("hcjax")


def predict(files: Files, changes: dict[str, Any]) -> None:
    """Writes the input back, with its predictions filled in."""
    need(files, "input")
    if files.input == "-" and jax.process_count() > 1:
        raise InputError("--input must be a file that every host can read")
    model = saved_model(files, changes)
    check_spared(files.output, [str(files.model)])
    writes = jax.process_index() == 0
    output = None if files.output == "-" else files.output
    streaming.predict(model, str(files.input), files, output, writes)


def saved_model(files: Files, changes: dict[str, Any]) -> Predictor:
    """`--model`, with any changes to its search."""
    need(files, "model")
    model = predictor.load(str(files.model))
    trained = model.problem.settings
    check_task(files, trained, changes.get("task", trained.task))
    check_applies(files, given(files), trained.task)
    roles = changes.get("roles", trained.roles)
    if not trained.searches and roles == "HC" and set(changes) - {"task", "roles"}:
        raise InputError(f"{files.model}: a {trained.algorithm} model does not search")
    if roles == "LC" != trained.roles:
        _log.warning(
            "this cost was trained under H; for LC-Search, train with --roles=LC"
        )
    return model.changed(**changes)


def check_task(files: Files, settings: Settings, task: str) -> None:
    """Raises unless a model is for this task."""
    if task != settings.task:
        raise InputError(
            f"{files.model}: the model is for --task={settings.task}, not {task}"
        )


def need(files: Files, name: str) -> None:
    """Raises unless a flag was given."""
    if not getattr(files, name):
        raise InputError(f"--{name} is needed; see hcjax --help")


def given(files: Files) -> list[str]:
    """The flags that are not at their defaults."""
    fields = dataclasses.fields(files)
    return [f.name for f in fields if getattr(files, f.name) != f.default]
