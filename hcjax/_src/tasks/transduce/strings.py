"""Pairs of strings: a source, a tab and a target on each line."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hcjax._src.core.errors import LineError
from hcjax._src.io.records import rows

NOUN = "pairs of strings"
_HEADER = re.compile(
    r"(source|src|input|word|grapheme)s?\t(target|tgt|output|pronunciation|phoneme)s?",
    re.IGNORECASE,
)


class Pair(NamedTuple):
    """A row. Its target is empty if it was not read."""

    line: int
    source: str
    target: str


def parse(lines: list[str], labelled: bool) -> list[Pair]:
    """A row to predict for may end after its source."""
    pairs: list[Pair] = []
    for i, cells in rows(lines):
        if any(cells[2:]) or (labelled and len(cells) < 2):
            cause = f"{len(cells)} tab-separated columns, not a source and a target"
            raise LineError(i, cause)
        if not cells[0].strip():
            raise LineError(i, "the source is empty")
        if not pairs and _HEADER.fullmatch("\t".join(cells[:2])):
            raise LineError(i, "this is a header, and the file must have none")
        pairs.append(Pair(i, cells[0], cells[1] if labelled else ""))
    return pairs


def fill(lines: list[str], pair: Pair, target: str) -> None:
    """The prediction takes the second column."""
    lines[pair.line] = lines[pair.line].partition("\t")[0] + "\t" + target


def unit_of(strings: Sequence[str]) -> str:
    """Whether strings are made of words or of characters."""
    return "word" if 2 * sum(" " in s for s in strings) > len(strings) else "character"


def split(string: str, unit: str) -> list[str]:
    """The symbols of a string."""
    return [*filter(None, string.split(" "))] if unit == "word" else list(string)


def join(symbols: Sequence[str], unit: str) -> str:
    """The inverse of `split`."""
    return (" " if unit == "word" else "").join(symbols)
