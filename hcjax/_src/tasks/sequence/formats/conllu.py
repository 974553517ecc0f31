"""CoNLL-U files as sequences."""

import dataclasses

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io.conllu import words
from hcjax._src.io.corpus import Corpus
from hcjax._src.tasks.sequence.formats.columns import Layout


def read(lines: list[str], layout: Layout) -> tuple[Corpus, Layout]:
    """Reads the words of a CoNLL-U file. The form is the only feature."""
    token = 1 if layout.token is None else layout.token
    label = 3 if layout.label is None else layout.label
    if max(token, label) > 9 or token == label or layout.dense:
        raise LineError(0, "CoNLL-U needs two different columns of its ten, none dense")
    sentences = words(lines)
    rows = [row for sentence in sentences for _, row in sentence]
    labels = [None if row[label] in ("_", "") else row[label] for row in rows]
    corpus = Corpus(
        np.array([len(sentence) for sentence in sentences], np.int64),
        labels,
        {"word": [row[token] for row in rows]},
        lines=np.array([i for sentence in sentences for i, _ in sentence], int),
    )
    return corpus, dataclasses.replace(layout, token=token, label=label)


def fill(line: str, label: str, layout: Layout) -> str:
    """Puts the label in its own column."""
    assert layout.label is not None
    row = line.split("\t")
    row[layout.label] = label
    return "\t".join(row)
