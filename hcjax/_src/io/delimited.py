"""Files of cells under a header, as spreadsheets save them: the one table reader."""

import collections
import contextlib
import csv
import io
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hcjax._src.core.errors import LineError

Record = tuple[int, list[str]]  # the index of its first line, and its cells
Recogniser = Callable[[list[str]], bool]  # whether these are the names of columns

SAMPLE = 200  # rows, by which the delimiter and the header are found
_TITLES = 20
_QUOTED = re.compile(r'"([^"]|"")*"')


class Header(NamedTuple):
    """Attributes:
    line: its index.
    names: of the columns.
    delimiter: what parts the cells.
    tokens: whether cells are the tokens of a text. Then a row is one line, and between
        tabs a quote that doesn't enclose its cell is only a quote.
    """

    line: int
    names: list[str]
    delimiter: str
    tokens: bool

    def records(self, lines: list[str]) -> Iterator[Record]:
        """The header's own, and all below it."""
        return _records(lines, self.delimiter, self.tokens, self.line)

    def rows(self, lines: list[str]) -> Iterator[Record]:
        """The records below it that hold something."""
        return itertools.islice(_filled(self.records(lines)), 1, None)

    def cells(self, row: Record) -> list[str]:
        """One for each column, or an error."""
        (index, cells), width = row, len(self.names)
        if len(cells) < width or any(map(str.strip, cells[width:])):
            cause = f"{len(cells)} columns, where the header has {width}"
            raise LineError(index, cause)
        return cells[:width]

    def text(self, rows: Iterable[Iterable[str]]) -> str:
        """Spells rows in this file's way."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def appended(self, lines: list[str], cells: dict[int, str]) -> list[str]:
        """Adds a cell to the records that start at these lines, retyping nothing."""
        records, lines = [*self.records(lines), (len(lines), [])], list(lines)
        for (start, row), (stop, _) in itertools.pairwise(records):
            if start in cells:
                kept = lines[stop - 1].rsplit(
                    self.delimiter, len(row) - len(self.names)
                )
                lines[stop - 1] = kept[0] + self.text([["", cells[start]]])[:-1]
        return lines


def header(lines: list[str], tokens: bool = False) -> Header | None:
    """The first record that is about as wide as the rows, and no title or comment."""
    delimiter = max(",;\t|", key=lambda mark: _fitness(lines[:SAMPLE], mark))
    if not (rows := _candidates(lines, delimiter, tokens)):
        return None
    widths = [len(row.names) for row in rows]
    least = max(statistics.median(widths), min(max(widths), 2))
    return next(row for row in rows if len(row.names) >= least)


def starts(lines: list[str], tokens: bool = False) -> list[int]:
    """The first line of each row, in lines that may end inside a quote."""
    found: list[int] = []
    with contextlib.suppress(LineError):
        if own := header(lines, tokens):
            found.extend(start for start, _ in own.rows(lines))
    return found


def known_header(lines: list[str], recognised: Recogniser) -> Header | None:
    """In a file of tokens that may have none: known names, with no row above them."""

    def is_header(row: Header, *below: Header) -> bool:
        if not recognised(row.names) or any(len(b.names) < 2 for b in below[:1]):
            return False
        own, *others = ([*map(plain, each.names)] for each in (row, *below))
        last = len(own) - 1  # a label recurs in its column, and a name doesn't
        return not any(o[last : last + 1] == own[last:] for o in others if o != own)

    uncommented = [line * (line[:1] != "#") for line in lines[:SAMPLE]]
    for delimiter in "\t,;":
        rows = _candidates(uncommented, delimiter, True)
        for n, row in enumerate(rows[:_TITLES]):
            below = rows[n + 1 :]
            if is_header(row, *below):
                if not (below and is_header(*below)):  # or it is a title
                    return row
            elif below and 1 < len(row.names) == len(below[-1].names):
                break
    return None


def plain(name: str) -> str:
    """In lower case, with `_` for anything but letters and digits."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _candidates(lines: list[str], delimiter: str, tokens: bool) -> list[Header]:
    """Each of the first records, taken for the header."""
    found = []
    records = _filled(_records(lines, delimiter, tokens, lenient=True))
    for index, cells in itertools.islice(records, SAMPLE):
        names = [cell.strip() for cell in cells]
        while not names[-1]:
            names.pop()
        found.append(Header(index, names, delimiter, tokens))
    return found


def _filled(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if any(map(str.strip, record[1])))


def _records(
    lines: list[str], delimiter: str, tokens: bool, top: int = 0, lenient: bool = False
) -> Iterator[Record]:
    """From line `top` on. `lenient` passes over a row of tokens with a broken quote."""

    def reader(text: Iterable[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            text, delimiter=delimiter, skipinitialspace=True, strict=strict
        )

    rest = enumerate(itertools.islice(lines, top, None), top)
    for index, line in rest:
        try:
            if '"' not in line or (tokens and delimiter == "\t"):
                cells = [cell.strip(" ") for cell in line.split(delimiter)]
                cells = [*map(_unquoted, cells)] if '"' in line else cells
            elif tokens:
                cells = [c.strip(" ") for c in next(reader([line.rstrip(" ")], True))]
            else:
                more = itertools.chain([line], (each for _, each in rest))
                cells = next(reader((each + "\n" for each in more), False))
                stop = index + 1 + sum(cell.count("\n") for cell in cells)
                if stop > len(lines):
                    raise csv.Error("a quote is never closed")
                if stop > index + 1:  # or two stray quotes would swallow rows
                    next(reader(["\n".join(lines[index:stop])], True))
        except csv.Error as error:
            if tokens and lenient:
                continue
            cause = "a quote is not closed in its cell: " * tokens + str(error)
            raise LineError(index, cause) from None
        yield index, cells


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _fitness(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    records = csv.reader((line[:100_000] for line in lines), delimiter=delimiter)
    try:
        widths = collections.Counter(len(r) for r in records if len(r) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
