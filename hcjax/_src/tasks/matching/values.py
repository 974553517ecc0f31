"""Matchings from Python: pairs of sentences or `[R, C, D]` features, and links."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io.corpus import composed
from hcjax._src.io.records import Records
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.matching import bitexts
from hcjax._src.tasks.matching.bitexts import Bitext, Link
from hcjax._src.tasks.matching.pair_arrays import Described, PairArrays


def read(examples: Examples, labelled: bool) -> tuple[Records[Any], int]:
    """The problems, and their number of features, which is 0 for text."""
    if labelled:
        examples.check_labelled()
    X, y = examples.inputs, examples.outputs
    pairs = list(zip(X, [()] * len(X) if y is None else y, strict=True))
    if not len(X) or _is_text(X[0]):
        texts = [_bitext(i, *pair) for i, pair in enumerate(pairs)]
        return Records("X", [], texts, bitexts.NOUN, None), 0
    items = [_described(i, *pair) for i, pair in enumerate(pairs)]
    for item in items:
        if item.features.shape[2] != (size := items[0].features.shape[2]):
            raise LineError(
                item.line, f"it must have {size} features, as the first has"
            )
    return PairArrays("X", [], items, "matching problems", None, {}), size


def _is_text(x: Any) -> bool:
    return (
        isinstance(x, Collection)
        and not isinstance(x, str)
        and len(x) == 2
        and all(
            np.iterable(side) and all(isinstance(word, str) for word in side)
            for side in x
        )
    )


def _bitext(index: int, x: Any, links: Any) -> Bitext:
    if not _is_text(x):
        raise LineError(index, "it must be two sentences, as the first is")
    source, target = (
        [
            *map(
                composed,
                filter(None, side.split(" ") if isinstance(side, str) else side),
            )
        ]
        for side in x
    )
    for size in map(len, (source, target)):
        if not 0 < size <= bitexts.MOST_ITEMS:
            raise LineError(
                index, f"a sentence of {size} words, not 1 to {bitexts.MOST_ITEMS}"
            )
    return Bitext(
        index, source, target, _links(index, links, (len(source), len(target)))
    )


def _described(index: int, x: Any, links: Any) -> Described:
    try:
        features = np.asarray(x, float)
    except (TypeError, ValueError):
        features = np.zeros(())
    if features.ndim != 3 or not features.size or not (abs(features) < 1e30).all():
        raise LineError(index, "it must be two sentences, or finite numbers [R, C, D]")
    return Described(index, features, _links(index, links, features.shape))


def _links(index: int, links: Any, sizes: tuple[int, ...]) -> set[Link]:
    try:
        found = {(operator.index(i), operator.index(j)) for i, j in links}
    except (TypeError, ValueError):
        raise LineError(index, "its output must be links (i, j), from 0") from None
    for i, j in found:
        if not (0 <= i < sizes[0] and 0 <= j < sizes[1]):
            cause = f"the link ({i}, {j}) is outside {sizes[0]} by {sizes[1]} items"
            raise LineError(index, cause)
    return found
