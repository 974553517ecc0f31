"""`hcjax predict`. It imports little, so as to start soon."""

import json
import logging
import re
from typing import Any

import jax

from hcjax._src.cli.inputs import labelled, need, saved_model
from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.io.files import check_spared
from hcjax._src.problem.problem import Data
from hcjax._src.run import answers, constraints
from hcjax._src.run.constraints import Constraints
from hcjax._src.run.predictor import Predictor
from hcjax._src.run.streaming import Source


def predict(files: Files, changes: dict[str, Any]) -> None:
    """Writes the input back with its predictions, or else a line of JSON an example."""
    need(files, "input")
    if files.input == "-" and jax.process_count() > 1:
        raise InputError("--input must be a file that every host can read")
    model = _calibrated(saved_model(files, changes), files)
    check_spared(files.output, filter(None, [files.model, files.dev]))
    rules, unmatched = _constraints(model, files), 0

    def answer(data: Data) -> answers.Answers:
        nonlocal unmatched
        kept = constraints.kept(model.problem.view(data)) if files.keep_labels else None
        own = rules._replace(allowed=kept)
        found = answers.answer(model, data, own, files.n_best or 0, files.confidence)
        unmatched += sum(not outputs for outputs in found.lists or [])
        return found

    source = Source(model.problem, str(files.input), files, files.keep_labels)
    place = (None if files.output == "-" else files.output, jax.process_index() == 0)
    if files.n_best or files.confidence:
        source.describe(lambda data: _lines(model, answer(data), files), *place)
    elif files.keep_labels or rules != Constraints():
        source.fill(lambda data: answer(data).predictions, *place)
    else:
        source.fill(model.predict, *place)
    if unmatched and files.pattern:
        logging.getLogger("hcjax").warning(
            "in %d examples none of the %d best outputs matches --pattern, and the best"
            " stands",
            *(unmatched, max(answers.TRIED, files.n_best or 0)),
        )


def _calibrated(model: Predictor, files: Files) -> Predictor:
    if files.dev and not files.confidence:
        raise InputError("here --dev serves only to calibrate --confidence")
    if files.confidence:
        answers.check_searches(model.problem.settings)
    if files.dev:
        return answers.calibrated(model, labelled(model.problem, files.dev, files))
    if files.confidence and model.calibration is None:
        raise InputError(
            f"{files.model}: it is not calibrated; train it with --confidence, or give"
            " labelled data that it never saw as --dev"
        )
    return model


def _constraints(model: Predictor, files: Files) -> Constraints:
    forbidden = constraints.transitions(files.forbid or "", model.problem.label_names)
    if files.pattern is None:
        return Constraints(None, forbidden)
    try:
        pattern = re.compile(files.pattern)
    except re.error as error:
        raise InputError(f"--pattern is not a regular expression: {error}") from None
    return Constraints(None, forbidden, lambda y: pattern.fullmatch(" ".join(y)))


def _lines(model: Predictor, found: answers.Answers, files: Files) -> str:
    view, predictions, lists, margins = found
    assert lists is not None
    lines = []
    for i, labels in enumerate(view.spell(predictions)):
        line: dict[str, Any] = {"positions": view.names[i], "labels": labels}
        if files.n_best:
            line["n_best"] = [{"labels": y, "cost": round(c, 4)} for y, c in lists[i]]
        if margins and model.calibration:
            whole, each = model.calibration(margins[i])
            line["confidence"] = round(whole, 6)
            line["confidences"] = [round(chance, 6) for chance in each]
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    return "".join(lines)
