"""`hcjax train`."""

import logging
import pathlib
import statistics
import time
from typing import Any

import jax

from hcjax._src.cli import display, sources
from hcjax._src.cli.inputs import need
from hcjax._src.cli.options import Files
from hcjax._src.cli.workdir import Workdir, taken
from hcjax._src.problem.settings import Settings
from hcjax._src.run import answers, predictor, training
from hcjax._src.run.assembly import assemble
from hcjax._src.run.predictor import Predictor
from hcjax._src.run.splits import Splits
from hcjax._src.training import hosts
from hcjax._src.training.checkpoints import Checkpoints

_log = logging.getLogger("hcjax")


def train(files: Files, changes: dict[str, Any]) -> None:
    """Trains, saves, and then evaluates on whatever labelled data there is."""
    old = predictor.load(files.warm_start) if files.warm_start else None
    settings = sources.settings_for(files, changes, old)
    if files.confidence:
        answers.check_searches(settings)
    need(files, "workdir")
    rounds = sources.rounds(files, settings, old.problem if old else None)
    with taken(files, settings) as workdir:
        trained = [
            _train(files, settings.changed(split=number), splits, workdir, old)
            for number, splits in rounds.items()
        ]
        models, results = zip(*trained, strict=True)
        metrics = {n: statistics.mean(r[n] for r in results) for n in results[0]}
        metrics["train_seconds"] *= len(results)
        workdir.finish(models, metrics)
    _log.info("saved %s", workdir.path / "model.hcjax")
    display.results(metrics, files.json)


def _train(
    files: Files,
    settings: Settings,
    splits: Splits,
    workdir: Workdir,
    old: Predictor | None,
) -> tuple[pathlib.Path, dict[str, float]]:
    """Trains and saves one model. Every file is read before training starts."""
    data, dev, test = splits
    data.check_labelled()
    if dev is None and not files.dev:
        data, dev = training.hold_out(data, settings, files.confidence)
    start = time.perf_counter()
    problem, initial = training.start(settings, data, old)
    assemble(problem)  # so that a fault in the settings leaves no run behind
    seconds = time.perf_counter() - start
    dev = sources.companion(problem, files.dev, files) if files.dev else dev
    test = sources.companion(problem, files.test, files) if files.test else test
    _log.info("%s: training on %s", data.path, data)
    if old is not None:
        new = " ".join(problem.label_names[len(old.problem.label_names) :]) or "none"
        _log.info("going on from %s; new labels: %s", files.warm_start, new)

    start = time.perf_counter()
    prepared = training.Prepared.of(problem, data, dev, initial)
    path = workdir.begin(prepared.digest) / "model.hcjax"
    checkpoints = Checkpoints(path.parent, files.checkpoint_seconds)
    finished = path.is_file()
    hosts.meet()
    if finished:
        model = predictor.load(path)
    else:
        split = {"split": settings.split} if settings.split else {}
        with display.training(lambda line: workdir.log(split | line)) as report:
            model = prepared.train(report, checkpoints)
        if files.confidence and dev is not None:
            model = answers.calibrated(model, dev)
        if jax.process_index() == 0:
            model.save(path)
    seconds += time.perf_counter() - start
    metrics = {} if test is None else model.evaluate(test)
    if dev is not None:
        metrics |= {f"dev_{name}": value for name, value in model.evaluate(dev).items()}
    return path, metrics | {"train_seconds": seconds}
