"""Plain text in, and what a model finds in it out, by the offsets of characters."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from hcjax._src.core.errors import InputError, LineError
from hcjax._src.io import surrogates
from hcjax._src.io.examples import Examples
from hcjax._src.io.prose import Prose
from hcjax._src.run import answers
from hcjax._src.run.predictor import Predictor


def annotate(
    model: Predictor, texts: Sequence[str], language: str, confidence: bool = False
) -> list[dict[str, Any]]:
    """An annotation of each text; see the manual's serving.md."""
    problem, reading = model.problem, model.problem.reading()
    if confidence and problem.spans_of([]) is None:
        raise InputError("in plain text, only a tagger's spans have a confidence")
    surrogates.refuse("texts", texts)
    proses = [Prose.of(text, language) for text in texts]
    inputs = [
        reading.inputs(prose.words) if prose.sentences else [] for prose in proses
    ]
    parts: Any = iter(())
    if every := [*itertools.chain(*inputs)]:
        try:
            data = problem.convert(Examples(every), False)
            found = answers.reviewed(answers.answer(model, data, margins=confidence))
            parts = map(reading.found, problem.values(data, found.predictions))
        except LineError as error:
            start = str(every[error.index])[:60]
            raise InputError(f"the text that has {start}...: {error.cause}") from None
        if confidence and (entities := found.entities(model.calibration)):
            sure = ({"entities": [e._asdict() for e in own]} for own in entities)
            parts = map(operator.or_, parts, sure)
    return [
        prose.annotation(reading.keys, itertools.islice(parts, len(own)))
        for prose, own in zip(proses, inputs, strict=True)
    ]
