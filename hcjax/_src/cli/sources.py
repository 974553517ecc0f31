"""The data to train on: a named set, or the user's own files."""

import dataclasses
from typing import Any

from hcjax._src.cli.inputs import check_task, given, labelled
from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.problem.conflicts import warn_of_idle
from hcjax._src.problem.fields import check_applies
from hcjax._src.problem.problem import Data, Problem
from hcjax._src.problem.reading import Reading
from hcjax._src.problem.settings import Settings
from hcjax._src.run import catalogue, predictor, warm_start
from hcjax._src.run.predictor import Predictor
from hcjax._src.run.splits import Splits
from hcjax._src.tasks.graph.graphs import edges_beside


def settings_for(
    files: Files, changes: dict[str, Any], model: Predictor | None = None
) -> Settings:
    """Those of a model to train, afresh or from another."""
    task = (
        catalogue.find(files.dataset).task if is_named(files) else changes.get("task")
    )
    usual = Settings.of(task or "sequence") if model is None else model.problem.settings
    if model is None:
        settings = usual.changed(**changes)
    else:
        check_task(files, usual, task or usual.task)
        settings = warm_start.settings_of(model, changes)
        if files.labels:
            raise InputError("a warm start keeps its model's --labels")
    if not files.dataset and not files.train:
        raise InputError("--train or --dataset is needed; see hcjax --help")
    if not files.dataset and settings.split:
        raise InputError("--split needs --dataset")
    check_applies(files, given(files), settings.task)
    warn_of_idle(settings, usual)
    return settings


def rounds(
    files: Files, settings: Settings, like: Problem | None = None
) -> dict[int | None, Splits]:
    """One split, or each of a cross-validation by its number."""
    if not files.dataset:
        data = predictor.problem_of(settings.task).read(str(files.train), files, like)
        return {None: Splits(data, None, None)}
    splits = catalogue.load(files.dataset, files.data_dir)
    if (settings.split or 1) > len(splits):
        raise InputError(f"--split must be 1 to {len(splits)} for {files.dataset}")
    if len(splits) == 1:
        return {None: splits[0]}
    return {i: s for i, s in enumerate(splits, 1) if settings.split in (None, i)}


def own_split(files: Files, settings: Settings) -> Splits:
    """The first round, or of a named set the one that a model was trained on."""
    if files.dataset:
        check_task(files, settings, catalogue.find(files.dataset).task)
    return next(iter(rounds(files, settings).values()))


def companion(problem: Problem, path: str, files: Files) -> Data:
    """Development or test data. It shares `--edges` only if it has none beside it.

    The problem knows the training file's columns, and finds them in this one.
    """
    columns: Any = {n: None for n in vars(Reading()) if "_column" in n}
    files = dataclasses.replace(files, **columns)
    if files.edges and edges_beside(path):
        files = dataclasses.replace(files, edges=None)
    return labelled(problem, path, files)


def is_named(files: Files) -> bool:
    """Whether the data is a named set. It then has its own files and format."""
    own = ["train", "dev", "test", *vars(Reading())] if files.dataset else ["data_dir"]
    for name in filter(own.__contains__, given(files)):
        raise InputError(
            f"--{name} {'cannot go with' if files.dataset else 'needs'} --dataset"
        )
    return bool(files.dataset)
