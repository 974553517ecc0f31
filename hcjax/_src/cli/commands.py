"""`hcjax train`, `evaluate` and `diagnose`."""

import dataclasses
import logging
import pathlib
import statistics
import time
from typing import Any

import jax

from hcjax._src.cli import display, options
from hcjax._src.cli.options import Files
from hcjax._src.cli.predict import check_task, given, need, saved_model
from hcjax._src.cli.workdir import Workdir
from hcjax._src.core.errors import InputError
from hcjax._src.data.graphs import edges_beside
from hcjax._src.learning import hosts
from hcjax._src.pipeline import advice, catalogue, predictor
from hcjax._src.pipeline.checkpoints import Checkpoints
from hcjax._src.pipeline.conflicts import unused
from hcjax._src.pipeline.fields import check_applies
from hcjax._src.pipeline.predictor import Predictor, Prepared
from hcjax._src.pipeline.problem import Data, Problem
from hcjax._src.pipeline.reading import Reading
from hcjax._src.pipeline.settings import Settings
from hcjax._src.pipeline.splits import Splits

_log = logging.getLogger("hcjax")


def train(files: Files, changes: dict[str, Any]) -> None:
    """Trains, saves, and then evaluates on whatever labelled data there is."""
    settings = _settings(files, changes)
    need(files, "workdir")
    rounds = _rounds(files, settings)
    workdir = Workdir(files, settings)
    models, results = zip(
        *(
            _train(files, settings.changed(split=number), splits, workdir)
            for number, splits in rounds.items()
        ),
        strict=True,
    )
    metrics = {name: statistics.mean(r[name] for r in results) for name in results[0]}
    metrics["train_seconds"] *= len(results)
    workdir.finish(models, metrics)
    _log.info("saved %s", workdir.path / "model.hcjax")
    display.results(metrics, files.json)


def evaluate(files: Files, changes: dict[str, Any]) -> None:
    """Prints a model's figures on a labelled file."""
    model = saved_model(files, changes)
    if _is_named(files):
        settings = model.problem.settings
        check_task(files, settings, catalogue.find(files.dataset).task)
        test = next(iter(_rounds(files, settings).values())).test
    else:
        need(files, "test")
        test = _read(model.problem, files.test, files)
    display.results(model.evaluate(test), files.json)


def diagnose(files: Files, changes: dict[str, Any]) -> None:
    """Says which part of a model to improve. Without `--model`, it first trains one."""
    model, data = (_saved if files.model else _fresh)(files, changes)
    display.findings(advice.examine(model, data), files.json)


def _saved(files: Files, changes: dict[str, Any]) -> tuple[Predictor, Data]:
    """A model to diagnose, and its development data, or else its test data."""
    for name in [*changes, *["train"] * bool(files.train)]:
        if name not in ("task", *options.SEARCHING):
            raise InputError(f"--{name} cannot go with --model")
    model = saved_model(files, changes)
    _check_searches(settings := model.problem.settings)
    if _is_named(files):
        check_task(files, settings, catalogue.find(files.dataset).task)
        _, dev, test = next(iter(_rounds(files, settings).values()))
        return model, test if dev is None else dev
    need(files, "test" if files.test else "dev")
    return model, _read(model.problem, files.dev or files.test, files)


def _fresh(files: Files, changes: dict[str, Any]) -> tuple[Predictor, Data]:
    """A model trained now, and data that it has not seen."""
    _check_searches(settings := _settings(files, changes))
    data, dev, _ = next(iter(_rounds(files, settings).values()))
    data.check_labelled()
    path = files.dev or files.test
    if dev is None and not path:
        if len(data) < 2:
            raise InputError(f"{data.path}: too little to hold any out; give --dev")
        data, dev = predictor.part(data, -(-len(data) // 5), settings.seed)
    problem = predictor.problem_of(settings.task).fit(data, settings)
    dev = _companion(problem, path, files) if path else dev
    with display.training() as report:
        return Prepared.of(problem, data).train(report), dev


def _check_searches(settings: Settings) -> None:
    if not settings.searches:
        raise InputError(f"a {settings.algorithm} model has no H and C to diagnose")


def _settings(files: Files, changes: dict[str, Any]) -> Settings:
    """Those of a model to train."""
    if _is_named(files):
        settings = Settings.of(catalogue.find(files.dataset).task).changed(**changes)
    else:
        settings = Settings.of(**changes)
    if not files.dataset and not files.train:
        raise InputError("--train or --dataset is needed; see hcjax --help")
    if not files.dataset and settings.split:
        raise InputError("--split needs --dataset")
    check_applies(files, given(files), settings.task)
    usual = Settings.of(settings.task)
    if idle := [
        n for n in unused(settings) if getattr(settings, n) != getattr(usual, n)
    ]:
        _log.warning(
            "with these settings, --%s has no effect", " or --".join(sorted(idle))
        )
    return settings


def _train(
    files: Files, settings: Settings, splits: Splits, workdir: Workdir
) -> tuple[pathlib.Path, dict[str, float]]:
    """Trains and saves one model. Every file is read before training starts."""
    data, dev, test = splits
    data.check_labelled()
    if dev is None and not files.dev:
        data, dev = predictor.hold_out(data, settings)
    start = time.perf_counter()
    problem = predictor.problem_of(settings.task).fit(data, settings)
    seconds = time.perf_counter() - start
    dev = _companion(problem, files.dev, files) if files.dev else dev
    test = _companion(problem, files.test, files) if files.test else test
    _log.info("%s: training on %s", data.path, data)

    start = time.perf_counter()
    prepared = Prepared.of(problem, data, dev)
    prepared.recipe()  # so that a fault in the settings leaves no run behind
    path = workdir.begin(prepared.digest) / "model.hcjax"
    checkpoints = Checkpoints(path.parent, files.checkpoint_seconds)
    finished = path.is_file()
    hosts.meet()
    split = {"split": settings.split} if settings.split else {}
    with display.training(lambda line: workdir.log(split | line)) as report:
        model = (
            predictor.load(path) if finished else prepared.train(report, checkpoints)
        )
    seconds += time.perf_counter() - start
    if not finished and jax.process_index() == 0:
        model.save(path)
    metrics = {} if test is None else model.evaluate(test)
    if dev is not None:
        metrics |= {f"dev_{name}": value for name, value in model.evaluate(dev).items()}
    return path, metrics | {"train_seconds": seconds}


def _rounds(files: Files, settings: Settings) -> dict[int | None, Splits]:
    """The data to train on: one split, or each of a cross-validation by its number."""
    if not files.dataset:
        data = predictor.problem_of(settings.task).read(str(files.train), files)
        return {None: Splits(data, None, None)}
    splits = catalogue.load(files.dataset, files.data_dir)
    if (settings.split or 1) > len(splits):
        raise InputError(f"--split must be 1 to {len(splits)} for {files.dataset}")
    if len(splits) == 1:
        return {None: splits[0]}
    return {i: s for i, s in enumerate(splits, 1) if settings.split in (None, i)}


def _read(problem: Problem, path: Any, files: Files) -> Data:
    data = problem.read(path, files, problem)
    data.check_labelled()
    problem.check(data)
    return data


def _companion(problem: Problem, path: str, files: Files) -> Data:
    """Development or test data. It shares `--edges` only if it has none beside it."""
    if files.edges and edges_beside(path):
        files = dataclasses.replace(files, edges=None)
    return _read(problem, path, files)


def _is_named(files: Files) -> bool:
    """Whether the data is a named set. It then has its own files and format."""
    own = ["train", "dev", "test", *vars(Reading())] if files.dataset else ["data_dir"]
    for name in filter(own.__contains__, given(files)):
        raise InputError(
            f"--{name} {'cannot go with' if files.dataset else 'needs'} --dataset"
        )
    return bool(files.dataset)
