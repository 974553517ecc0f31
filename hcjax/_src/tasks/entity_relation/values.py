"""Sentences from Python: the dicts that a file has as JSON objects."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io.records import Records
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.entity_relation import relations
from hcjax._src.tasks.entity_relation.relations import Annotated, Prediction


def read(examples: Examples, labelled: bool) -> Records[Annotated]:
    """An output has `entities` and `relations`. With none, an input has its own."""
    records = examples.inputs
    if examples.outputs is not None:
        examples.check_labelled()
        records = [*map(_joined, range(len(records)), records, examples.outputs)]
    lines = [json.dumps(record, default=_plain) for record in records]
    for i, line in enumerate(lines):
        if not line.startswith("{"):
            raise LineError(i, 'a sentence is a dict, with "tokens" and "entities"')
    return Records("X", lines, relations.parse(lines, labelled), relations.NOUN, None)


def output(sentence: Annotated, prediction: Prediction) -> dict[str, Any]:
    """In the form of `y`."""
    pairs = zip(sentence.spans, prediction[0], strict=True)
    return {
        "entities": [{"start": a, "end": b, "type": name} for (a, b), name in pairs],
        "relations": [{"head": h, "tail": t, "type": r} for h, t, r in prediction[1]],
    }


def _joined(index: int, x: Any, y: Any) -> dict[str, Any]:
    try:
        types = [e.get("type") if isinstance(e, Mapping) else e for e in y["entities"]]
        entities = [{**e, "type": t} for e, t in zip(x["entities"], types, strict=True)]
        return {**x, "entities": entities, "relations": y.get("relations")}
    except (TypeError, LookupError, ValueError):
        cause = 'it and its output must be dicts, with as many "entities" as each other'
        raise LineError(index, cause) from None


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)
