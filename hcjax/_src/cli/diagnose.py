"""`hcjax diagnose`."""

from typing import Any

from hcjax._src.analysis import advice
from hcjax._src.cli import display, sources
from hcjax._src.cli.inputs import labelled, need, saved_model
from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.problem.problem import Data
from hcjax._src.problem.settings import SEARCHING
from hcjax._src.run import training
from hcjax._src.run.predictor import Predictor

_LACKING = "H and C to diagnose"


def diagnose(files: Files, changes: dict[str, Any]) -> None:
    """Says which part of a model to improve. Without `--model`, it first trains one."""
    model, data = (_saved if files.model else _fresh)(files, changes)
    display.findings(advice.examine(model, data), files.json)


def _saved(files: Files, changes: dict[str, Any]) -> tuple[Predictor, Data]:
    """A model to diagnose, and its development data, or else its test data."""
    for name in [*changes, *["train"] * bool(files.train)]:
        if name not in ("task", *SEARCHING):
            raise InputError(f"--{name} cannot go with --model")
    model = saved_model(files, changes)
    model.problem.settings.check_searches(_LACKING)
    if sources.is_named(files):
        _, dev, test = sources.own_split(files, model.problem.settings)
        return model, test if dev is None else dev
    need(files, "test" if files.test else "dev")
    return model, labelled(model.problem, files.dev or files.test, files)


def _fresh(files: Files, changes: dict[str, Any]) -> tuple[Predictor, Data]:
    """A model trained now, and data that it has not seen."""
    settings = sources.settings_for(files, changes)
    settings.check_searches(_LACKING)
    data, dev, _ = sources.own_split(files, settings)
    data.check_labelled()
    path = files.dev or files.test
    if dev is None and not path:
        data, dev = training.part(data, -(-len(data) // 5), settings.seed)
    problem, _ = training.start(settings, data)
    dev = sources.companion(problem, path, files) if path else dev
    with display.training() as report:
        return training.Prepared.of(problem, data).train(report), dev
