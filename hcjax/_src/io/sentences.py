"""Where the sentences of plain text begin: after final marks, and at some lines."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

from hcjax._src.io.tokenizer import Token

_BREAK = re.compile(r"\r\n?|\n")
_FULL = 0.8  # of a paragraph's longest line, which a wrapped line and a word exceed

_Lines = list[list[Token]]


def split(text: str, lines: _Lines) -> list[list[Token]]:
    """The tokens of each sentence."""
    passages: list[list[Token]] = []
    for paragraph in _paragraphs(text, lines):
        for line, goes_on in zip(paragraph, _going_on(text, paragraph), strict=True):
            if not goes_on:
                passages.append([])
            passages[-1] += line
    sentences = []
    for tokens in passages:
        bounds = [0, *_starts(text, tokens), len(tokens)]
        sentences += [tokens[a:b] for a, b in itertools.pairwise(bounds)]
    return sentences


def _paragraphs(text: str, lines: _Lines) -> list[_Lines]:
    paragraphs = [lines[:1]] if lines else []
    for before, line in itertools.pairwise(lines):
        if len(_BREAK.findall(text, before[-1].end, line[0].start)) > 1:
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs


def _going_on(text: str, lines: _Lines) -> Iterator[bool]:
    """For each line of a paragraph, whether it may go on with a sentence."""
    pairs = [*itertools.pairwise(lines)]
    longest = max(map(_length, lines))
    full = [_length(a) + 1 + _length(b[:1]) > _FULL * longest for a, b in pairs]
    wrapped = 2 * sum(full) > len(pairs)
    by_line = 2 * sum(_ends(line) for line in lines[:-1]) >= len(pairs)
    has_final = [any(token.final for token in line) for line in lines]
    last_final = max((i for i, has in enumerate(has_final) if has), default=0)
    yield False
    for i, (before, line) in enumerate(pairs):
        last, first = (text[t.start : t.end] for t in (before[-1], line[0]))
        if first[0].islower():
            yield True
        elif (line[0].common and first.istitle() and first != "I") or i >= last_final:
            yield False
        else:
            unfinished = last.islower() and first.isalpha() and has_final[i + 1]
            yield (wrapped and full[i]) or (unfinished and not by_line)


def _length(tokens: list[Token]) -> int:
    return tokens[-1].end - tokens[0].start


def _ends(line: list[Token]) -> bool:
    marks = itertools.takewhile(lambda t: t.punctuation or t.final, reversed(line))
    return any(token.final for token in marks)


def _starts(text: str, tokens: list[Token]) -> Iterator[int]:
    """The first word after a final mark, or else the punctuation that opens for it."""
    ended, opening, quoted = False, None, False
    touching = _touching(tokens)
    for i, token in enumerate(tokens):
        mark = text[token.start : token.end]
        if token.final:
            ended, opening = True, None
        elif ended and not token.punctuation:
            yield opening or i
            ended, opening = False, None
        elif ended and not opening:
            spaced = tokens[i - 1].end < token.start
            opening = i if _opens(mark, spaced, touching[i], quoted) else None
        quoted ^= mark == '"'


def _touching(tokens: list[Token]) -> list[bool]:
    """For each, whether no white space lies between it and the next word."""
    touching = [False] * len(tokens)
    for i in reversed(range(len(tokens) - 1)):
        after = tokens[i + 1]
        reaches = touching[i + 1] or not after.punctuation
        touching[i] = tokens[i].end == after.start and reaches
    return touching


def _opens(mark: str, spaced: bool, touching: bool, quoted: bool) -> bool:
    """Whether punctuation between two sentences belongs to the second.

    Args:
        mark: the punctuation.
        spaced: whether white space comes before it.
        touching: whether none comes between it and the next word.
        quoted: whether a straight quotation mark is open.
    """
    kind = unicodedata.category(mark[0])
    if (spaced and touching) or mark[0] in "¿¡":
        return True
    if kind in ("Ps", "Pi") or (mark == '"' and not quoted):
        return spaced or touching  # German closes with what English opens with
    return spaced and (kind == "Pd" or mark in "•*")
