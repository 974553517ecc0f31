"""Sequences in a spreadsheet: a header, and then a token in each row."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from hcjax._src.core.errors import LineError
from hcjax._src.data import columns, tables
from hcjax._src.data.columns import Layout
from hcjax._src.data.corpus import Corpus, lengths_of

_NUMBER = r"(_?(id|idx|index|no|nr|num|number))?"
_TOKEN = re.compile(r"(token|word|form|text)s?")
_LABEL = re.compile(
    r"((gold|ner|pos|chunk|bio|iob)_?)?(label|tag|class)s?|ner|[ux]?pos"
)
_SENTENCE = re.compile(r"(sentence|sent|sequence|seq|document|doc)" + _NUMBER)
_QUOTED = re.compile(r'"([^"]|"")*"')
_ABOVE = 20  # lines of titles that may come before the header


class _Sheet(NamedTuple):
    header: int  # its line
    delimiter: str
    names: list[str]  # in lower case, with `_` for anything but letters and digits

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        return [j for j, name in enumerate(self.names) if pattern.fullmatch(name)]


def is_headed(lines: list[str], expected: bool) -> bool:
    """Whether there is a header that we know. One of one column must be `expected`."""
    first = next(filter(None, map(str.strip, lines)), "").lower()
    return _find(lines) is not None or (expected and bool(_TOKEN.fullmatch(first)))


def is_parted(rows: list[str]) -> bool:
    """Whether nearly all of three or more rows have only commas or semicolons."""
    parted = sum(bool(re.fullmatch(r"[^\s,;]*([,;][^\s,;]*)+", row)) for row in rows)
    return 10 * parted > 9 * len(rows) > 18


def read(lines: list[str], layout: Layout) -> tuple[Corpus, Layout]:
    """A sentence ends where its id changes or, with no ids, at an empty row.

    The layout comes back as it was given, since another sheet has its own header.
    """
    if not any(map(str.strip, lines)):
        return columns.read_columns([], layout)[0], layout
    sheet = _sheet(lines, layout)
    kept, rows = _rows(lines, sheet)
    ids = _ids(sheet, rows)
    free = [j for j, name in enumerate(sheet.names) if name and j not in ids]
    token = (
        [*sheet.named(_TOKEN), *free, 0][0] if layout.token is None else layout.token
    )
    others = [j for j in free if j > token and j not in (*layout.dense, layout.weight)]
    named = [j for j in sheet.named(_LABEL) if j != token]
    label = [token + 1, *others, *named][-1]
    for i, row in zip(kept, rows, strict=True):
        if token < len(row) and not row[token]:
            raise LineError(i, f"column {token + 1} has no token")
    table = list(zip(*rows, strict=True))
    lengths = lengths_of(_breaks(kept, rows, ids), len(kept))
    own = dataclasses.replace(layout, token=token)
    return columns.assign(table, lengths, kept, own, label, ids)[0], layout


def filled(
    lines: list[str], rows: Sequence[int], labels: Sequence[str], layout: Layout
) -> list[str]:
    """Adds a column `prediction`."""
    if not any(map(str.strip, lines)):
        return lines
    sheet, lines = _sheet(lines, layout), list(lines)
    for i, label in [(sheet.header, "prediction"), *zip(rows, labels, strict=True)]:
        text = io.StringIO()
        csv.writer(text, delimiter=sheet.delimiter).writerow(["", label])
        extra = len(_cells(i, lines[i], sheet.delimiter)) - len(sheet.names)
        line = lines[i].rsplit(sheet.delimiter, extra)[0]
        lines[i] = line + text.getvalue().removesuffix("\r\n")
    return lines


def examples_in(lines: list[str], layout: Layout) -> tuple[int, int]:
    """The line after the header, and the first of the last sentence."""
    sheet = _sheet(lines, layout)
    kept, rows = _rows(lines, sheet)
    breaks = _breaks(kept, rows, _ids(sheet, rows))
    return sheet.header + 1, kept[breaks[-1]] if breaks and breaks[-1] else 0


def _find(lines: list[str]) -> _Sheet | None:
    """The first line with two names that we know, one of a token or a sentence."""
    for i, delimiter in itertools.product(range(len(lines[:_ABOVE])), "\t,;"):
        sheet = _headed(i, lines[i], delimiter)
        kinds = [bool(sheet.named(kind)) for kind in (_TOKEN, _SENTENCE, _LABEL)]
        if sum(kinds) > 1 or (kinds[0] and "id" in sheet.names):
            return sheet
    return None


def _sheet(lines: list[str], layout: Layout) -> _Sheet:
    if sheet := _find(lines):
        return sheet
    first = next(i for i, line in enumerate(lines) if line.strip())
    sheet = _headed(first, lines[first], tables.delimiter_of(lines))
    if layout.token is None and not sheet.named(_TOKEN):
        raise LineError(
            first,
            "a header is needed, such as sentence,token,label; for one with other"
            " names, give --token_column",
        )
    return sheet


def _headed(index: int, line: str, delimiter: str) -> _Sheet:
    cells = line.split(delimiter)
    names = [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in cells]
    while names and not names[-1]:
        names.pop()
    return _Sheet(index, delimiter, names)


def _cells(index: int, line: str, delimiter: str) -> list[str]:
    """Between tabs, a quote that doesn't enclose its cell is only a quote."""
    cells = [cell.strip(" ") for cell in line.split(delimiter)]
    if '"' not in line:
        return cells
    if delimiter == "\t":
        return [
            c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells
        ]
    rows = csv.reader(
        [line.rstrip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        return [cell.strip(" ") for cell in next(rows)]
    except csv.Error as error:
        raise LineError(index, f"a quote is not closed in its cell: {error}") from None


def _rows(lines: list[str], sheet: _Sheet) -> tuple[list[int], list[list[str]]]:
    """The lines that hold tokens, and their cells."""
    kept, rows, width = [], [], len(sheet.names)
    for i in range(sheet.header + 1, len(lines)):
        row = _cells(i, lines[i], sheet.delimiter)
        if not any(map(str.strip, row)) or "-DOCSTART-" in row:
            continue
        if len(row) < width or any(row[width:]):
            raise LineError(i, f"{len(row)} columns, where the header has {width}")
        kept.append(i)
        rows.append(row[:width])
    return kept, rows


def _ids(sheet: _Sheet, rows: list[list[str]]) -> list[int]:
    """The columns that name sentences. One called `id` may number the rows instead."""
    found = sheet.named(_SENTENCE)
    if not found and "id" in sheet.names:
        j = sheet.names.index("id")
        repeats = any(b[j] in (a[j], "") for a, b in itertools.pairwise(rows))
        return [j] * repeats
    return found


def _breaks(kept: list[int], rows: list[list[str]], ids: list[int]) -> list[int]:
    """The rows that start a sentence. An empty id is the one above."""
    if not ids:
        return [n for n in range(1, len(kept)) if kept[n] > kept[n - 1] + 1]
    breaks, last = [], [""] * len(ids)
    for n, row in enumerate(rows):
        now = [row[j] or old for j, old in zip(ids, last, strict=True)]
        breaks += [n] * (now != last)
        last = now
    return breaks
