"""Sentences with entities and relations, in JSON Lines."""

import json
from typing import Any, NamedTuple

from hcjax._src.core.errors import LineError
from hcjax._src.io.corpus import composed

NOUN = "sentences"
MOST_ENTITIES = 64  # each pair has features, and is a step


class Annotated(NamedTuple):
    """A sentence. Its entities are in the file's order.

    Attributes:
        line: the index of its first.
        words: its tokens.
        tags: their parts of speech, or none.
        spans: each entity's first token, and the one after its last.
        types: each entity's, or None.
        relations: the head's index, the tail's and the type of each; None if unknown.
        places: whatever its format needs to write it back.
    """

    line: int
    words: list[str]
    tags: list[str]
    spans: list[tuple[int, int]]
    types: list[str | None]
    relations: list[tuple[int, int, str]] | None
    places: Any = None


Prediction = tuple[list[str], list[tuple[int, int, str]]]  # types and relations


def parse(lines: list[str], labelled: bool) -> list[Annotated]:
    """A sentence on each line."""
    sentences = []
    for i, line in enumerate(lines):
        if line.strip():
            try:
                sentences.append(_sentence(i, json.loads(line), labelled))
            except json.JSONDecodeError as error:
                cause = f"not JSON: {error.msg}, at column {error.colno}"
                raise LineError(i, cause) from None
            except (ValueError, RecursionError) as error:
                raise LineError(i, str(error)) from None
    return checked(sentences, labelled)


def checked(sentences: list[Annotated], labelled: bool) -> list[Annotated]:
    """The sentences, if none is too large, and some have the labels that are needed."""
    for sentence in sentences:
        if (count := len(sentence.spans)) > MOST_ENTITIES:
            cause = f"{count} entities, and the most is {MOST_ENTITIES}; split the text"
            raise LineError(sentence.line, cause)
    if labelled and sentences and not any(any(s.types) for s in sentences):
        raise LineError(sentences[0].line, "no entity has a type")
    return sentences


def fill(lines: list[str], sentence: Annotated, prediction: Prediction) -> None:
    """Each entity's `type`, and `relations`, take the prediction. The rest is kept."""
    types, relations = prediction
    record = json.loads(lines[sentence.line])
    for entity, name in zip(record["entities"], types, strict=True):
        entity["type"] = name
    record["relations"] = [{"head": h, "tail": t, "type": r} for h, t, r in relations]
    lines[sentence.line] = json.dumps(record, ensure_ascii=False)


def _sentence(line: int, record: Any, labelled: bool) -> Annotated:
    words, entities = _list(record, "tokens", str), _list(record, "entities", dict)
    json.dumps(record, ensure_ascii=False).encode()  # a lone surrogate is no text
    tags = [] if record.get("tags") is None else _list(record, "tags", str)
    if len(tags) not in (0, len(words)):
        raise ValueError(f"{len(tags)} tags for {len(words)} tokens")
    spans = [(_get(e, "start", int), _get(e, "end", int)) for e in entities]
    for start, end in spans:
        if not 0 <= start < end <= len(words):
            raise ValueError(f"an entity from {start} to {end}, in {len(words)} tokens")

    types: list[str | None] = [
        _get(e, "type", str) if labelled and e.get("type") is not None else None
        for e in entities
    ]
    if not labelled or record.get("relations") is None:
        return Annotated(line, words, tags, spans, types, None)
    relations = [
        (_get(r, "head", int), _get(r, "tail", int), _get(r, "type", str))
        for r in _list(record, "relations", dict)
    ]
    for head, tail, name in relations:
        for end in {head, tail} - set(range(len(spans))):
            raise ValueError(
                f"{name} names entity {end}, but there are {len(spans)}, from 0"
            )
        if head == tail:
            raise ValueError(f"{name} relates entity {head} to itself")
    return Annotated(line, words, tags, spans, types, relations)


_KINDS = {int: "an integer", str: "a string", list: "a list", dict: "an object"}


def _get(record: Any, key: str, kind: type) -> Any:
    if (
        type(record) is not dict
        or type(record.get(key)) is not kind
        or record[key] == ""
    ):
        raise ValueError(f'an object needs "{key}", which is {_KINDS[kind]}')
    return composed(record[key]) if kind is str else record[key]


def _list(record: Any, key: str, kind: type) -> list[Any]:
    if any(type(entry) is not kind for entry in _get(record, key, list)):
        raise ValueError(f'each of "{key}" must be {_KINDS[kind]}')
    return [*map(composed, record[key])] if kind is str else record[key]
