"""Sequences in a spreadsheet: a header, and then a token in each row."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from hcjax._src.core.errors import LineError
from hcjax._src.io.corpus import Corpus, lengths_of
from hcjax._src.io.delimited import Header, plain
from hcjax._src.tasks.sequence.formats import columns, headers
from hcjax._src.tasks.sequence.formats.columns import Layout

_Rows = dict[int, list[str]]  # the cells of each line that holds a token
_NO_TOKEN = (
    "no column is named token; give --token_column, or if a row is a sentence, give"
    " it as many labels as words, parted by spaces"
)


def read(lines: list[str], layout: Layout) -> tuple[Corpus, Layout]:
    """Reads a sheet. Another sheet's layout finds its columns by their names."""
    if not any(map(str.strip, lines)):
        return columns.read_columns([], Layout())[0], layout
    header = _header(lines, layout)
    rows, own = _rows(lines, header), _layout(header, layout)
    assert own.token is not None
    for i, row in rows.items():
        if own.token < len(row) and not row[own.token]:
            raise LineError(
                i,
                f"column {own.token + 1} has no token, or one that is only white space",
            )
    table = list(zip(*rows.values(), strict=True))
    for j in {*own.dense, own.weight} & {*range(len(table))}:
        if header.delimiter == ";" and j is not None:  # where a comma is a decimal mark
            table[j] = tuple(cell.replace(",", ".") for cell in table[j])
    lengths = lengths_of(_breaks(header, rows, own), len(rows))
    return columns.assign(table, lengths, list(rows), own), own


def filled(
    lines: list[str], rows: Sequence[int], labels: Sequence[str], layout: Layout
) -> list[str]:
    """Adds a last column."""
    if not any(map(str.strip, lines)):
        return lines
    header = _header(lines, layout)
    cells = {header.line: headers.ADDED, **dict(zip(rows, labels, strict=True))}
    return header.appended(lines, cells)


def examples_in(lines: list[str], layout: Layout) -> tuple[int, int]:
    """The line after the header, and the first of the last sentence."""
    header = _header(lines, layout)
    rows = _rows(lines, header)
    last = max(_breaks(header, rows, _layout(header, layout)), default=0)
    return header.line + 1, last and list(rows)[last]


def _header(lines: list[str], layout: Layout) -> Header:
    if (header := headers.locate(lines)) and (
        layout.token is not None or headers.named(header.names, headers.TOKEN)
    ):
        return header
    if header and headers.are_known(header.names):
        raise LineError(header.line, _NO_TOKEN)
    cause = "a header is needed, such as sentence,token,label; for one with other names"
    raise LineError(header.line if header else 0, f"{cause}, give --token_column")


def _rows(lines: list[str], header: Header) -> _Rows:
    rows = (row for row in header.rows(lines) if "-DOCSTART-" not in row[1])
    return {row[0]: header.cells(row) for row in rows}


def _layout(header: Header, given: Layout) -> Layout:
    """The part of each column. A label that is not there is past the last."""
    names, end = [*map(plain, header.names)], len(header.names)
    if given.names:
        given = _moved(header, given)
    token = (
        [given.token]
        if given.token is not None
        else headers.named(header.names, headers.TOKEN)
    )
    if not token:
        raise LineError(header.line, _NO_TOKEN)
    ids = headers.named(header.names, headers.SENTENCE) + headers.named(
        header.names, headers.NUMBERING
    )
    taken = {*ids, *given.dense, given.weight, given.sentence}
    after = range(token[0] + 1, end)
    free = [j for j in after if names[j] not in ("", headers.ADDED) and j not in taken]
    label, features = given.label, given.features
    if label is None:
        spare = [j for j in free if j not in (features or ())][given.needed :]
        label = [end, *spare, *headers.named(header.names, headers.LABEL)][-1]
    if features is None:
        features = tuple(j for j in free if j < label)
    return dataclasses.replace(
        given, token=token[0], label=label, features=features, names=tuple(names)
    )


def _moved(header: Header, old: Layout) -> Layout:
    """Another sheet's layout, at this one's columns of the same names."""
    names = [*map(plain, header.names)]

    def place(j: int | None) -> int | None:
        name = None if j is None or j >= len(old.names) else old.names[j]
        return names.index(name) if name in names else None

    def needed(columns: Sequence[int]) -> tuple[int, ...]:
        for j in columns:
            if place(j) is None:
                raise LineError(header.line, f"the model needs a column {old.names[j]}")
        return tuple(names.index(old.names[j]) for j in columns)

    return Layout(
        *(place(old.token), place(old.label), needed(old.dense)),
        weight=place(old.weight),
        sentence=place(old.sentence),
        features=needed(old.features or ()),
        unlabelled=old.unlabelled,
    )


def _breaks(header: Header, rows: _Rows, layout: Layout) -> list[int]:
    """The rows that start a sentence."""
    if not rows:
        return []
    table, lines = list(zip(*rows.values(), strict=True)), list(rows)
    token, own = layout.token or 0, layout.sentence
    ids = headers.named(header.names, headers.SENTENCE) if own is None else [own]
    if (last := max([token, *ids])) >= len(table):
        raise LineError(header.line, f"there is no column {last + 1}")
    if ids:  # sentences may be numbered anew in each document
        return [
            n
            for j in ids + headers.named(header.names, ("doc.*",))
            for n in _changes(table[j])
        ]
    numbering = {j for j in range(token) if all(map(str.isdecimal, table[j]))}
    numbering |= {*headers.named(header.names, headers.NUMBERING)} - {
        token,
        layout.label,
    }
    gaps = [n for n in range(1, len(lines)) if lines[n] > lines[n - 1] + 1]
    return gaps + [n for j in numbering for n in _by_number(table[j])]


def _changes(ids: Sequence[str]) -> list[int]:
    """The rows at which an id changes. An empty one is the one above."""
    filled: Iterator[str] = itertools.accumulate(ids, lambda old, own: own or old)
    return [n for n, (a, b) in enumerate(itertools.pairwise(filled), 1) if a != b]


def _by_number(cells: Sequence[str]) -> list[int]:
    """A column may count the tokens or the rows, or else name what holds several."""
    if all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        numbers = [*map(int, cells)]
        steps = enumerate(itertools.pairwise(numbers), 1)
        restarts = [n for n, (a, b) in steps if b != a + 1]
        if numbers != sorted(numbers) and all(numbers[n] <= 1 for n in restarts):
            return restarts
    changes = _changes(cells)
    return changes if len(changes) < len(cells) - 1 else []
