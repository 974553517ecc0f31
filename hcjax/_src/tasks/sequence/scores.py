"""Span F1 of a tagger. A token with no true label is in no span on either side."""

from collections.abc import Sequence

import numpy as np

from hcjax._src.io import spans
from hcjax._src.io.corpus import Corpus


def span_f1(corpus: Corpus, labels: Sequence[str]) -> float:
    """Of the labels of all its tokens."""
    gold, guess = _scored(corpus.labels, labels)
    return spans.f1(corpus.split(guess), corpus.split(gold))


def span_tally(truth: Sequence[str | None], labels: Sequence[str]) -> np.ndarray:
    """`[T, 2]`, the two sides of F1's ratio. A span counts at its first token."""
    true, found = map(set, map(spans.find, _scored(truth, labels)))
    tally = np.zeros((len(truth), 2), int)
    for span in [*true, *found]:
        tally[span[0]] += span in true and span in found, 1
    return tally


def _scored(
    truth: Sequence[str | None], labels: Sequence[str]
) -> tuple[list[str], list[str]]:
    guess = [y if true else "O" for true, y in zip(truth, labels, strict=True)]
    return [true or "O" for true in truth], guess
