"""Sentences from Python: the dicts that a file has as JSON objects."""

from collections.abc import Mapping
from typing import Any

from hcjax._src.core.errors import LineError
from hcjax._src.io import json_objects
from hcjax._src.io.records import Records
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.entity_relation import relations
from hcjax._src.tasks.entity_relation.relations import Annotated


def read(examples: Examples, labelled: bool, finds: bool) -> Records[Annotated]:
    """An output has `entities` and `relations`. With none, an input has its own."""
    records = examples.inputs
    if examples.outputs is not None:
        examples.check_labelled()
        join = _replaced if finds else _joined
        records = [*map(join, range(len(records)), records, examples.outputs)]
    lines = [json_objects.line_of(record) for record in records]
    for i, line in enumerate(lines):
        if not line.startswith("{"):
            raise LineError(i, 'a sentence is a dict, with "tokens" and "entities"')
    sentences = relations.parse(lines, labelled, finds)
    return Records("X", lines, sentences, relations.NOUN, None)


def _replaced(index: int, x: Any, y: Any) -> dict[str, Any]:
    if not (isinstance(x, Mapping) and isinstance(y, Mapping) and "entities" in y):
        raise LineError(index, 'it must be a dict, and its output one with "entities"')
    return {**x, "entities": y["entities"], "relations": y.get("relations")}


def _joined(index: int, x: Any, y: Any) -> dict[str, Any]:
    try:
        types = [e.get("type") if isinstance(e, Mapping) else e for e in y["entities"]]
        entities = [{**e, "type": t} for e, t in zip(x["entities"], types, strict=True)]
        return {**x, "entities": entities, "relations": y.get("relations")}
    except (TypeError, LookupError, ValueError):
        cause = 'it and its output must be dicts, with as many "entities" as each other'
        raise LineError(index, cause) from None
