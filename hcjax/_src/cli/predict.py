"""`hcjax predict`. It imports little, so as to start soon."""

import collections
import contextlib
import dataclasses
import json
import logging
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any

import jax

from hcjax._src.cli.inputs import labelled, need, saved_model
from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.io.examples import Examples, Failure
from hcjax._src.io.files import check_spared, read_text, write_texts
from hcjax._src.run import annotation, answers, constraints
from hcjax._src.run.constraints import Constraints
from hcjax._src.run.predictor import Predictor

_FEW = 4  # examples, for which tracing would be nearly all the time


def predict(files: Files, changes: dict[str, Any]) -> None:
    """Writes the input back with its predictions, or else a line of JSON an example."""
    need(files, "input")
    if files.input == "-" and jax.process_count() > 1:
        raise InputError("--input must be a file that every host can read")
    model = _calibrated(saved_model(files, changes), files)
    problem, path = model.problem, str(files.input)
    check_spared(
        files.output, filter(None, [model.path, files.dev, *problem.sources(path)])
    )
    if files.language:
        return _annotate(model, files)
    rules, unmatched, failed = _constraints(model, files), 0, 0

    def answer(data: Examples) -> answers.Answers:
        nonlocal unmatched, failed
        problem.check(data, "predict")
        few = len(data) <= _FEW and rules == Constraints() and not lists
        own = dataclasses.replace(model, ahead=True) if few else model
        found = answers.answer(own, data, rules, files.n_best or 0, files.confidence)
        unmatched += sum(not outputs for outputs in found.lists or [])
        failed += sum(isinstance(y, Failure) for y in found.predictions)
        return answers.reviewed(found)

    def predictions(data: Examples) -> Any:
        return answer(data).predictions

    def lines(data: Examples) -> str:
        return _lines(model, data, answer(data), files)

    source, lists = (path, files.keep_labels), files.n_best or files.confidence
    output = None if files.output == "-" else files.output
    with _tidy_on_sigterm():
        if jax.process_index():  # it does its share, and the first host writes
            collections.deque(
                problem.stream(*source, lines if lists else predictions), 0
            )
        elif lists:
            write_texts(output, problem.stream(*source, lines))
        else:
            problem.fill(*source, predictions, output)
    if unmatched and files.pattern:
        logging.getLogger("hcjax").warning(
            "in %d examples none of the %d best outputs matches --pattern, and the best"
            " stands",
            *(unmatched, max(answers.TRIED, files.n_best or 0)),
        )
    if failed:
        raise InputError(f'{path}: {failed} inputs have an "error", and no answer')


def _annotate(model: Predictor, files: Files) -> None:
    """The input is one plain text, and the output one JSON object."""
    for name in ("n_best", "keep_labels", "forbid", "pattern"):
        if getattr(files, name):
            raise InputError(f"--{name} does not go with --language")
    model.problem.reading()  # raises before a long input is read
    text = read_text(str(files.input), model.problem.settings.encoding)
    (found,) = annotation.annotate(model, [text], str(files.language), files.confidence)
    if not jax.process_index():
        output = None if files.output == "-" else files.output
        write_texts(output, [json.dumps(found, ensure_ascii=False) + "\n"])


@contextlib.contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Makes the signal an exception, so that a temporary file is removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _calibrated(model: Predictor, files: Files) -> Predictor:
    if files.dev and not files.confidence:
        raise InputError("here --dev serves only to calibrate --confidence")
    if files.dev:
        return answers.calibrated(model, labelled(model.problem, files.dev))
    if files.confidence and not answers.has_confidence(model):
        raise InputError(
            f"{files.model}: it is not calibrated; train it with --confidence, or give"
            " labelled data that it never saw as --dev"
        )
    return model


def _constraints(model: Predictor, files: Files) -> Constraints:
    problem = model.problem
    if files.keep_labels and problem.labels_of_actions is None:
        raise InputError(
            f"--keep_labels does not apply to --task={problem.settings.task} as it is"
            " set up: its actions are not labels"
        )
    if files.forbid:
        problem.constrained([(None, None)])  # raises if it has no transitions
    allowed = constraints.kept if files.keep_labels else None
    forbidden = constraints.transitions(files.forbid or "", problem.label_names)
    if files.pattern is None:
        return Constraints(allowed, forbidden)
    try:
        pattern = re.compile(files.pattern)
    except re.error as error:
        raise InputError(f"--pattern is not a regular expression: {error}") from None
    return Constraints(allowed, forbidden, lambda y: pattern.fullmatch(" ".join(y)))


def _lines(
    model: Predictor, data: Examples, found: answers.Answers, files: Files
) -> str:
    view, predictions, lists, *_ = found
    sure = found.confidence(model.calibration) if files.confidence else []
    entities = found.entities(model.calibration) if files.confidence else None
    lines, records = [], model.problem.records(data, predictions)
    for i, labels in enumerate(view.spell(predictions)):
        line = records[i] if records else {"positions": view.names[i], "labels": labels}
        if files.n_best and lists:
            line["n_best"] = [{"labels": y, "cost": round(c, 4)} for y, c in lists[i]]
        if sure:
            whole, each = sure[i]
            line["confidence"] = round(whole, 6)
            line["confidences"] = [round(chance, 6) for chance in each]
        if entities is not None:
            own = (e._replace(confidence=round(e.confidence, 6)) for e in entities[i])
            line["entities"] = [entity._asdict() for entity in own]
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    return "".join(lines)
