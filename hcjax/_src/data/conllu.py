"""The words of CoNLL-U files, and those files as sequences."""

import dataclasses
import re

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.data.columns import Layout
from hcjax._src.data.corpus import Corpus

_WORD, _OTHER = re.compile(r"\d+"), re.compile(r"\d+[-.]\d+")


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


def words(lines: list[str]) -> list[list[tuple[int, list[str]]]]:
    """For each word of each sentence, the index of its line and its ten cells."""
    sentences: list[list[tuple[int, list[str]]]] = [[]]
    for i, line in enumerate(lines):
        if not line.strip():
            sentences.append([])
        elif not line.startswith("#"):
            row = [cell.strip(" ") for cell in line.rstrip(" \t").split("\t")]
            if len(row) != 10:
                raise LineError(i, f"{len(row)} tab-separated columns, not 10")
            if _WORD.fullmatch(row[0]):
                if int(row[0]) != (expected := len(sentences[-1]) + 1):
                    raise LineError(i, f"word {row[0]}, where {expected} should be")
                sentences[-1].append((i, row))
            elif not _OTHER.fullmatch(row[0]):
                raise LineError(i, f"{row[0]!r} is not the ID of a word")
    return [sentence for sentence in sentences if sentence]


def fill(line: str, label: str, layout: Layout) -> str:
    """Puts the label in its own column."""
    assert layout.label is not None
    row = line.split("\t")
    row[layout.label] = label
    return "\t".join(row)
