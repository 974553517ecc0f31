"""Sequences that Python code passes: of words, of features, or of numbers."""

import dataclasses
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io.corpus import Corpus, describe
from hcjax._src.io.lists import aligned, lengths_of
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.formats.columns import Layout


def read(sequences: Sequence[Any]) -> Document:
    """Those that are not empty. A token's line is the index of its sequence.

    Each is a list of words, of python-crfsuite's items, or of rows of numbers.
    """
    lengths = lengths_of("X", sequences)
    tokens = [token for sequence in sequences for token in sequence]
    lines = np.repeat(np.arange(len(lengths)), lengths)
    fields: dict[str, Any] = {}
    dense = None
    if all(isinstance(token, str) for token in tokens):
        fields["word"] = [str(token) for token in tokens]
    elif all(map(_is_item, tokens)):
        fields[""] = [*map(_bag, lines.tolist(), tokens)]
    else:
        dense = _rows(tokens, lines)
    corpus = Corpus(
        lengths[lengths > 0], [None] * len(tokens), fields, dense, None, lines
    )
    return Document(
        "X", [], "crfsuite" if "" in fields else "columns", Layout(), corpus
    )


def read_labelled(
    sequences: Sequence[Any], labels: Sequence[Any], weights: Any = None
) -> tuple[Document, bool]:
    """The same with labels, which become strings; and whether they were integers."""
    document, lengths = read(sequences), lengths_of("X", sequences)
    flat = _flat("y", labels, lengths)
    if not (known := [label for label in flat if label is not None]):
        raise InputError("y holds no labels")
    integers = all(
        isinstance(y, numbers.Integral) and type(y) is not bool for y in known
    )
    if not integers and not all(isinstance(y, str) and y for y in known):
        raise InputError(
            "the labels must all be integers, or all strings with some text"
        )
    corpus = dataclasses.replace(
        document.corpus,
        labels=[*map(_worded, flat)],
        weights=None if weights is None else _weights(weights, lengths),
    )
    return dataclasses.replace(document, corpus=corpus), integers


def choices(allowed: Sequence[Any], lengths: np.ndarray) -> list[list[Any]]:
    """The labels that each token may have, as strings, for the sequences of `read`."""
    aligned("allowed", allowed, lengths)
    return [[*map(_worded, labels)] for labels in allowed if len(labels)]


def pairs(given: Iterable[Any]) -> list[Any]:
    """Pairs of labels as strings, with None for either end."""
    found = [
        tuple(map(_worded, p)) if isinstance(p, tuple | list) else p for p in given
    ]
    for pair in found:
        if not isinstance(pair, tuple) or len(pair) != 2 or list in map(type, pair):
            raise InputError(f"forbid must hold pairs of labels, not {pair!r}")
    return found


def _worded(label: Any) -> Any:
    """A label, or several, as strings."""
    if isinstance(label, Iterable) and not isinstance(label, str):
        return [*map(str, label)]
    return None if label is None else str(label)


def check_like(corpus: Corpus, columns: tuple[tuple[str, ...], int]) -> None:
    """Raises unless tokens are of the kind that a model reads."""
    if len(corpus.lengths) and corpus.columns != columns:
        found, wanted = describe(*corpus.columns), describe(*columns)
        raise InputError(f"X holds {found}, but the model reads {wanted}")


def _flat(name: str, values: Sequence[Any], lengths: np.ndarray) -> list[Any]:
    aligned(name, values, lengths)
    return [value for sequence in values for value in sequence]


def _weights(weights: Any, lengths: np.ndarray) -> np.ndarray:
    if len(weights := list(weights)) == len(lengths):
        pairs = zip(weights, lengths, strict=True)
        weights = [w if np.ndim(w) else [w] * length for w, length in pairs]
    else:
        weights = [[]] * len(weights)
    flat = np.array(_flat("sample_weight", weights, lengths), np.float32)
    if not (np.isfinite(flat) & (flat >= 0)).all():
        raise InputError("sample_weight must be finite, and 0 or more")
    return flat


def _is_item(token: Any) -> bool:
    listed = isinstance(token, list | tuple | set | frozenset)
    return isinstance(token, Mapping) or (
        listed and all(isinstance(each, str) for each in token)
    )


def _bag(index: int, item: Any) -> tuple[tuple[str, float], ...]:
    try:
        return tuple(_features(item, ""))
    except ValueError as error:
        raise InputError(f"X[{index}]: {error}") from None


def _features(value: Any, name: str) -> Iterator[tuple[str, float]]:
    """As python-crfsuite reads an item: `{"w": "the"}` is the feature `w:the`."""
    prefix = name and name + ":"
    if isinstance(value, str):
        yield prefix + value, 1.0
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _features(inner, f"{prefix}{key}")
    elif isinstance(value, numbers.Real | np.bool_) and abs(float(value)) < 3.4e38:
        yield name, float(value)
    elif isinstance(value, Iterable) and all(isinstance(v, str) for v in value):
        names = sorted(value) if isinstance(value, set | frozenset) else value
        yield from ((prefix + each, 1.0) for each in names)
    else:
        raise ValueError(
            f"the feature {name!r} is not text or a finite number: {value}"
        )


def _rows(tokens: list[Any], lines: np.ndarray) -> np.ndarray:
    try:
        dense = np.array(tokens, np.float32)
    except (TypeError, ValueError):
        dense = np.zeros(0, np.float32)
    if dense.ndim != 2 or not dense.size:
        raise InputError(
            "the tokens of X must all be words, or all dicts or lists of features, or"
            " all rows of numbers of one length"
        )
    for i in lines[~np.isfinite(dense).all(axis=1)][:1]:
        raise InputError(f"X[{i}] holds a number that is not finite")
    return dense
