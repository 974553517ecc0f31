"""`hcjax train`."""

import dataclasses
import logging
import pathlib
import statistics
import time
from typing import Any

import jax

from hcjax._src.cli import display, sources
from hcjax._src.cli.inputs import need, scorable
from hcjax._src.cli.options import Files
from hcjax._src.cli.workdir import Workdir, taken
from hcjax._src.core.errors import InputError
from hcjax._src.problem.named import Splits
from hcjax._src.problem.problem import Problem, replace
from hcjax._src.run import answers, predictor, training
from hcjax._src.run.assembly import assemble
from hcjax._src.run.predictor import Predictor
from hcjax._src.training import hosts
from hcjax._src.training.checkpoints import Checkpoints

_log = logging.getLogger("hcjax")


def train(files: Files, changes: dict[str, Any]) -> None:
    """Trains, saves, and then evaluates on whatever labelled data there is."""
    old = None
    if files.warm_start:
        old = predictor.load(files.warm_start, changes.get("task"))
    settings = sources.settings_for(files, changes, old)
    if files.confidence:
        answers.check_lists(settings)
    need(files, "workdir")
    reader = training.reader(settings, model=old)
    rounds = sources.rounds(files, reader)
    for number in rounds:
        if cause := old and sources.leak(files, old, number):
            raise InputError(cause)
    with taken(files, settings) as workdir:
        trained = [
            _train(
                files,
                replace(reader, settings=settings.changed(split=number)),
                splits,
                workdir,
                old,
            )
            for number, splits in rounds.items()
        ]
        models, results = zip(*trained, strict=True)
        metrics = {n: statistics.mean(r[n] for r in results) for n in results[0]}
        metrics["train_seconds"] *= len(results)
        workdir.finish(models, metrics)
    _log.info("saved %s", workdir.path / "model.hcjax")
    display.results(metrics, reader.titles, files.json)


def _train(
    files: Files,
    reader: Problem,
    splits: Splits,
    workdir: Workdir,
    old: Predictor | None,
) -> tuple[pathlib.Path, dict[str, float]]:
    """Trains and saves one model. Every file is read before training starts."""
    (data, dev, test), settings = splits, reader.settings
    data.check_labelled()
    if dev is None and not files.dev:
        data, dev = training.hold_out(data, settings, files.confidence)
    start = time.perf_counter()
    problem = training.fitted(reader, data)
    seconds = time.perf_counter() - start
    _log.info("%s: %s", data.path, problem.describe(data))
    problem.check(data, "train")
    assemble(problem)  # so that a fault in the settings leaves no run behind
    dev = problem.read(files.dev, True) if files.dev else dev
    test = problem.read(files.test, True) if files.test else test
    dev, test = (
        None if each is None else scorable(problem, each) for each in (dev, test)
    )
    if old is not None:
        new = " ".join(problem.label_names[len(old.problem.label_names) :]) or "none"
        _log.info("going on from %s; new labels: %s", files.warm_start, new)

    start = time.perf_counter()
    prepared = training.Prepared.of(problem, data, dev, old)
    path = workdir.begin(prepared.digest) / "model.hcjax"
    checkpoints = Checkpoints(path.parent, files.checkpoint_seconds)
    finished = path.is_file()
    hosts.meet()
    if finished:
        model = predictor.load(path, settings.task)
    else:
        split = {"split": settings.split} if settings.split else {}
        with display.training(lambda line: workdir.log(split | line)) as report:
            model = prepared.train(report, checkpoints)
        if files.confidence and dev is not None:
            model = answers.calibrated(model, dev)
        seen = [*old.training.get("seen", [])] if old else []
        seen += [[files.dataset, settings.split]] * bool(files.dataset)
        source = {"seen": seen, "digest": prepared.digest}
        model = dataclasses.replace(model, training=model.training | source)
        if jax.process_index() == 0:
            model.save(path)
    seconds += time.perf_counter() - start

    metrics = {} if test is None else model.evaluate(test)
    if dev is not None:
        metrics |= {f"dev_{name}": value for name, value in model.evaluate(dev).items()}
    return path, metrics | {"train_seconds": seconds}
