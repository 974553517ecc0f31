"""Sentences from Python: words, or words with their UPOS; and an arc for each."""

from typing import Any

from hcjax._src.core.errors import InputError, LineError
from hcjax._src.io import lists
from hcjax._src.io.corpus import composed
from hcjax._src.io.records import Records
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.parse import treebanks
from hcjax._src.tasks.parse.treebanks import Parsed


def read(examples: Examples, labelled: bool) -> Records[Parsed]:
    """Those that are not empty. An arc is `(head, relation)`, or has None."""
    X, y = examples.inputs, examples.outputs
    lengths = lists.lengths_of("X", X)
    if labelled:
        lists.aligned("y", [] if y is None else y, lengths)
    sentences = [
        _sentence(i, X[i], [None] * size if y is None else y[i])
        for i, size in enumerate(lengths.tolist())
        if size
    ]
    if labelled and all(max(s.heads) < 0 for s in sentences):
        raise InputError("y holds no heads")
    return Records("X", [], sentences, treebanks.NOUN, None)


def _sentence(index: int, tokens: Any, arcs: Any) -> Parsed:
    words, tags = _sides(index, tokens, "a word, or a pair of a word and its UPOS")
    if not all(
        isinstance(word, str) for word in tokens if not isinstance(word, tuple | list)
    ):
        raise LineError(index, "a word must be a string")
    heads, labels = _sides(
        index, arcs, "a head from 0, or a pair of a head and a relation"
    )
    return treebanks.checked([index] * len(words), words, tags, heads, labels)


def _sides(index: int, entries: Any, wanted: str) -> tuple[list[str], list[str]]:
    """The firsts and the seconds of some pairs, as the cells of CoNLL-U."""
    pairs = [
        each if isinstance(each, tuple | list) else (each, None) for each in entries
    ]
    for pair in pairs:
        if len(pair) != 2:
            raise LineError(index, f"{pair!r} is not {wanted}")
    firsts, seconds = (
        ["_" if cell is None else composed(str(cell)) or "_" for cell in side]
        for side in zip(*pairs, strict=True)
    )
    return firsts, seconds
