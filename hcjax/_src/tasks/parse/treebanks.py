"""Dependency trees in CoNLL-U."""

from collections.abc import Sequence
from typing import NamedTuple

from hcjax._src.core.errors import LineError
from hcjax._src.io import conllu
from hcjax._src.io.corpus import composed

NOUN, KNOWN_AS = "sentences", ("CoNLL-U",)
MOST_WORDS = 1000  # the time of a sentence grows with the square of its length
_FORM, _UPOS, _HEAD, _DEPREL = 1, 3, 6, 7


class Parsed(NamedTuple):
    """A sentence, with an entry for each word in each field.

    Attributes:
        lines: their indices.
        words: the forms.
        tags: UPOS, or `_`.
        heads: counted from 1, with 0 for the root and -1 where there is none.
        labels: DEPREL, or `_`.
    """

    lines: list[int]
    words: list[str]
    tags: list[str]
    heads: list[int]
    labels: list[str]

    @property
    def line(self) -> int:
        return self.lines[0]

    @property
    def projective(self) -> bool:
        """Whether no two arcs cross, the root's included."""
        arcs = [sorted(arc) for arc in enumerate(self.heads, 1) if arc[1] >= 0]
        ends: list[int] = []  # of the arcs that are still open, the innermost last
        for start, end in sorted(arcs, key=lambda arc: (arc[0], -arc[1])):
            while ends and ends[-1] <= start:
                ends.pop()
            if ends and end > ends[-1]:
                return False
            ends.append(end)
        return True


def parse(lines: list[str], labelled: bool) -> list[Parsed]:
    """Ranges and empty nodes are passed over, as no part of the tree."""
    sentences = []
    for sentence in conllu.words(lines):
        places, rows = map(list, zip(*sentence, strict=True))
        words, tags, heads, labels = (
            [composed(row[j]) or "_" for row in rows]
            for j in (_FORM, _UPOS, _HEAD, _DEPREL)
        )
        if not labelled:
            heads = labels = ["_"] * len(rows)
        sentences.append(checked(places, words, tags, heads, labels))
    if labelled and sentences and all(max(s.heads) < 0 for s in sentences):
        raise LineError(sentences[0].line, "no word has a head")
    return sentences


def checked(
    lines: list[int],
    words: list[str],
    tags: list[str],
    heads: list[str],
    labels: list[str],
) -> Parsed:
    """A sentence from its cells, if it is short enough and its heads make a tree."""
    if len(words) > MOST_WORDS:
        cause = f"{len(words)} words, and the most is {MOST_WORDS}"
        raise LineError(lines[0], f"a sentence of {cause}; split it")
    return Parsed(lines, words, tags, _heads(lines, heads), labels)


def fill(
    lines: list[str],
    sentences: Sequence[Parsed],
    trees: Sequence[list[tuple[int, str, str]]],
) -> None:
    """HEAD and DEPREL take the prediction, and so does a UPOS that is missing."""
    for sentence, arcs in zip(sentences, trees, strict=True):
        words = zip(sentence.lines, sentence.tags, arcs, strict=True)
        for i, given, (head, label, tag) in words:
            row = lines[i].split("\t")
            row[_HEAD], row[_DEPREL] = str(head), label
            if given == "_" != tag:
                row[_UPOS] = tag
            lines[i] = "\t".join(row)


def _heads(lines: list[int], cells: list[str]) -> list[int]:
    """The heads, if they are a tree or a part of one."""
    numbers = {str(head): head for head in range(len(cells) + 1)} | {"_": -1}
    for i, cell in zip(lines, cells, strict=True):
        if cell not in numbers:
            raise LineError(i, f"the head {cell} is not from 0 to {len(cells)}")
    heads = [numbers[cell] for cell in cells]
    if heads.count(0) > 1:
        second = heads.index(0, heads.index(0) + 1)
        raise LineError(
            lines[second], "a second word has the head 0; a tree has one root"
        )

    reached_from = [0] * (1 + len(heads))
    for start in range(1, 1 + len(heads)):
        word = start
        while word > 0 and not reached_from[word]:
            reached_from[word], word = start, heads[word - 1]
        if word > 0 and reached_from[word] == start:
            raise LineError(
                lines[word - 1], f"the heads make a cycle through word {word}"
            )
    return heads
