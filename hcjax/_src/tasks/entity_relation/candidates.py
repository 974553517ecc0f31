"""Sentences whose entities are a finder's candidates, of which some are none."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from hcjax._src.io.records import Records
from hcjax._src.problem.finder import Span
from hcjax._src.problem.metrics import f1_tally
from hcjax._src.tasks.entity_relation.relations import Annotated, Prediction

NO_ENTITY = ""  # the type of a candidate that is none

_Labelled = TypeVar("_Labelled", Annotated, Prediction)


def proposed(sentence: _Labelled, spans: list[Span]) -> _Labelled:
    """With these spans for its entities, and the labels that it has for them."""
    types = dict(zip(marked := sentence.spans or [], sentence.types, strict=True))
    places = [spans.index(own) if own in spans else None for own in marked]
    relations = sentence.relations and [
        (head, tail, name)
        for h, t, name in sentence.relations
        if (head := places[h]) is not None and (tail := places[t]) not in (None, head)
    ]
    own = [types.get(span, NO_ENTITY) for span in spans]
    return sentence._replace(spans=spans, types=own, relations=relations)


def accepted(spans: list[Span], prediction: Prediction) -> Prediction:
    """Of a prediction for candidates, the entities and their relations."""
    kept = [i for i, name in enumerate(prediction.types) if name != NO_ENTITY]
    return Prediction(
        [prediction.types[i] for i in kept],
        [(kept.index(h), kept.index(t), name) for h, t, name in prediction.relations],
        [spans[i] for i in kept],
    )


def overlaps(spans: Sequence[Span]) -> np.ndarray:
    """`[E, E]`, True for two that share a word."""
    starts, ends = np.array(spans, int).reshape(-1, 2).T
    before = starts[:, None] < ends
    return before & before.T & ~np.eye(len(spans), dtype=bool)


def strictly(s: Annotated, y: Prediction) -> tuple[list[set[Any]], list[set[Any]]]:
    """The true entities and those found, and likewise the relations.

    An entity is its span and its type, and a relation has two such. A true span whose
    type is unknown is left out, with its relations.
    """
    unknown = {span for span, name in zip(s.spans, s.types, strict=True) if not name}
    entities: list[set[Any]] = []
    links: list[set[Any]] = []
    for side in (s, y):
        own = [*zip(side.spans or [], side.types, strict=True)]
        entities.append({each for each in own if each[0] not in unknown})
        relations = s.relations is not None and side.relations
        typed = {(own[h], own[t], name) for h, t, name in relations or []}
        links.append({each for each in typed if {*each[:2]} <= entities[-1]})
    return entities, links


def metrics(data: Records[Annotated], predictions: Any) -> dict[str, float]:
    """Strict, and micro-averaged over all the types."""
    sets = zip(*map(strictly, data, predictions), strict=True)
    related, figures = any(s.relations is not None for s in data), {}
    for name, own in zip(["entity_f1", *["relation_f1"] * related], sets, strict=False):
        part, whole = np.sum([f1_tally(*sides)[0] for sides in own], axis=0)
        figures[name] = 100 * part / whole if whole else 100.0
    return figures
