"""The header of a sheet of sequences: where it is, and what its names mean."""

import csv
import itertools
import re
from typing import NamedTuple

from hcjax._src.core.errors import LineError
from hcjax._src.io import tables

_NUMBER = "(id|idx|index|no|nr|num|number)"
# The first pattern that a name fits wins.
TOKEN = ("(token|word|form)s?", "text")
LABEL = ("(label|tag|class|gold|target)s?", ".*_(label|tag)s?|ner|entity")
SENTENCE = (f"(sentence|sent|sequence|seq)(_?{_NUMBER})?",)
NUMBERING = (f"(.*_|s)?{_NUMBER}|doc|document|position",)
_QUOTED = re.compile(r'"([^"]|"")*"')
_ABOVE, _SAMPLE = 20, 200  # lines that may be titles, and that tell a header from data


class Header(NamedTuple):
    """Its names are in lower case, with `_` for anything but letters and digits."""

    line: int
    delimiter: str
    names: list[str]

    @classmethod
    def at(cls, lines: list[str], index: int, delimiter: str) -> "Header":
        """Takes a line for the header."""
        row = cells(index, lines[index], delimiter)
        width = max((j + 1 for j, cell in enumerate(row) if cell), default=0)
        return cls(index, delimiter, [*map(_plain, row[:width])])

    def column(self, name: str) -> int | None:
        """The first of this name, if any has it."""
        return (
            self.names.index(plain) if (plain := _plain(name)) in self.names else None
        )

    def named(self, patterns: tuple[str, ...]) -> list[int]:
        """The columns that fit the first pattern that any fits."""
        pairs = list(enumerate(self.names))
        fits = ([j for j, name in pairs if re.fullmatch(p, name)] for p in patterns)
        return next(filter(None, fits), [])


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def locate(lines: list[str]) -> Header:
    """A header that we know, or else the first line that is not blank."""
    first = next(i for i, line in enumerate(lines) if line.strip())
    return find(lines) or Header.at(lines, first, tables.delimiter_of(lines))


def find(lines: list[str]) -> Header | None:
    """A line that names two kinds of column, with no row above it and rows below."""
    for delimiter in "\t,;":
        rows = []
        for i, line in enumerate(lines[:_SAMPLE]):
            try:
                rows += [Header.at(lines, i, delimiter)] * (line[:1] != "#")
            except LineError:
                continue
        rows = [row for row in rows if row.names]
        for n, row in enumerate(rows[:_ABOVE]):
            below = rows[n + 1 :]
            if _is_header(row, below):
                if not (below and _is_header(below[0], below[1:])):  # or it is a title
                    return row
            elif (
                len(row.names) > 1 and below and len(row.names) == len(below[-1].names)
            ):
                break
    return None


def _is_header(row: Header, below: list[Header]) -> bool:
    kinds = [TOKEN, SENTENCE + NUMBERING, (*LABEL, "[ux]?pos|chunk")]
    if sum(bool(row.named(kind)) for kind in kinds) < 2:
        return False
    last = len(row.names) - 1  # a label recurs in its column, and a name doesn't
    others = (each.names[last : last + 1] for each in below if each.names != row.names)
    return row.names[last:] not in others and all(len(b.names) > 1 for b in below[:1])


def is_needed(rows: list[str]) -> bool:
    """Whether rows that have no header that we know can only be a sheet's."""
    parted = sum(bool(re.fullmatch(r"[^\s,;]*([,;][^\s,;]*)+", row)) for row in rows)
    firsts = [row.split("\t")[0] for row in rows if row.count("\t") > 1]
    numbered = len(firsts) > 3 and all(map(str.isdecimal, firsts[1:]))
    repeats = any(a == b for a, b in itertools.pairwise(firsts))
    named = numbered and repeats and not firsts[0].isdecimal()
    return named or 10 * parted > 9 * len(rows) > 18


def cells(index: int, line: str, delimiter: str) -> list[str]:
    """Between tabs, a quote that doesn't enclose its cell is only a quote."""
    row = [cell.strip(" ") for cell in line.split(delimiter)]
    if '"' not in line:
        return row
    if delimiter == "\t":
        return [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in row]
    rows = csv.reader(
        [line.rstrip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        return [cell.strip(" ") for cell in next(rows)]
    except csv.Error as error:
        raise LineError(index, f"a quote is not closed in its cell: {error}") from None
