"""Tables with named columns, and CSV files as spreadsheets save them."""

import collections
import contextlib
import csv
import dataclasses
import functools
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError, LineError, located
from hcjax._src.io import files
from hcjax._src.io.corpus import composed, finite

MISSING = ("", "?")
BITS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_DELIMITERS = ",;\t|"
_SAMPLE = 200  # rows, by which the delimiter and the header are found


class Column(NamedTuple):
    """Attributes:
    name: from the header.
    cells: their text.
    rows: the row of each cell, if the others hold 0.
    kind: "number" or "category", if the file says which.
    """

    name: str
    cells: Sequence[str]
    rows: np.ndarray | None = None
    kind: str | None = None


@dataclasses.dataclass(frozen=True)
class Table:
    """Attributes:
    path: of the file.
    columns: in order.
    lines: the index of each row's first line.
    filled: gives the file's text with some columns replaced, or added at the end.
    decimal_commas: whether a comma may be the mark before a fraction.
    """

    path: str
    columns: list[Column]
    lines: list[int]
    filled: Callable[[dict[str, Sequence[str]]], str]
    decimal_commas: bool = False

    def find(self, *names: str) -> Column | None:
        """The first of these columns that there is, in any case."""
        places = (self._place(name) for name in names)
        return next((self.columns[j] for j in places if j is not None), None)

    @functools.cached_property
    def _place(self) -> Callable[[str], int | None]:
        return finder([column.name for column in self.columns])

    def error(self, row: int, cause: str) -> InputError:
        """An error that names a row's line."""
        return LineError(self.lines[row], cause, self.path)

    def parse(self, column: Column) -> np.ndarray:
        """A number for each cell: NaN if missing, and infinite if it is no number."""
        cells = set(column.cells)
        commas = self.decimal_commas and any("," in cell for cell in cells)
        marks = str.maketrans(",.", ".,") if commas else {}  # a point is then refused
        parsed = {
            c: np.nan if c in MISSING else finite(c.translate(marks)) for c in cells
        }
        parsed = {cell: np.inf if n is None else n for cell, n in parsed.items()}
        return np.fromiter(map(parsed.get, column.cells), np.float32, len(column.cells))

    def refuse(self, column: Column, bad: np.ndarray, cause: str) -> None:
        """Raises at the first of a column's cells that is `bad`."""
        for i in np.flatnonzero(bad)[:1]:
            row = i if column.rows is None else column.rows[i]
            raise self.error(
                row, f"{column.cells[i]!r} in column {column.name!r} {cause}"
            )


def finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Finds a name as it is spelled or, if only one fits, in any case and spacing."""

    def key(name: str) -> str:
        return re.sub(r"[\s_-]+", "_", composed(name).casefold())

    counts = collections.Counter(map(key, names))
    loose = {key(name): j for j, name in enumerate(names) if counts[key(name)] == 1}
    exact = {name: j for j, name in enumerate(names)}
    return lambda name: exact.get(name, loose.get(key(name)))


def read_csv(path: str, lines: list[str]) -> Table:
    """Reads a header and rows, parted by commas, semicolons, tabs or bars.

    A title above the header, comments there, and empty rows are passed over.
    """
    delimiter = delimiter_of(lines)
    with located(path):
        found = list(_records(lines, delimiter))
    starts, records = zip(*found, strict=True) if found else ((), ())
    real = [i for i, record in enumerate(records) if any(map(str.strip, record))]
    if not real:
        return Table(path, [], [], lambda _: "")
    top = _header(records, real)
    names, rows = _trimmed(records[top]), [i for i in real if i > top]
    if cause := _fault_of_header(names):
        raise LineError(starts[top], cause, path)
    for i in rows:
        if not len(_trimmed(records[i])) <= len(names) <= len(records[i]):
            cause = f"{len(records[i])} columns, where the header has {len(names)}"
            raise LineError(starts[i], cause, path)
    columns = [
        Column(name, [records[i][j].strip() for i in rows])
        for j, name in enumerate(names)
    ]

    def filled(changes: dict[str, Sequence[str]]) -> str:
        out = [list(record) for record in records]
        place, end = finder(names), len(names)
        for name, cells in changes.items():
            if (j := place(name)) is None:
                j, end = end, end + 1
                out[top][j : j + 1] = [name]
            for i, cell in zip(rows, cells, strict=True):
                out[i][j : j + 1] = [cell]
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(out)
        return text.getvalue()

    return Table(path, columns, [starts[i] for i in rows], filled, delimiter == ";")


def read(path: str, encoding: str) -> Table:
    """Reads a CSV file."""
    return read_csv(path, files.read_lines(path, encoding))


def rows_in(lines: list[str]) -> tuple[int, int]:
    """Where some whole rows start and end, leaving enough to find the header by."""
    found: list[tuple[int, list[str]]] = []
    with contextlib.suppress(LineError):  # the lines may end inside a quote
        for record in _records(lines, delimiter_of(lines)):
            found += [record] * any(map(str.strip, record[1]))
    if len(found) < 2 * _SAMPLE:
        return 0, 0
    starts, records = zip(*found, strict=True)
    return starts[1 + _header(records, list(range(_SAMPLE)))], starts[-_SAMPLE]


def delimiter_of(lines: list[str]) -> str:
    """The mark that parts the first rows most evenly."""
    return max(_DELIMITERS, key=lambda mark: _fitness(lines[:_SAMPLE], mark))


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the index of its first line."""
    text = (line + "\n" for line in lines)
    reader, start = csv.reader(text, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for record in reader:
            if reader.line_num == len(lines) and record and record[-1].endswith("\n"):
                raise csv.Error("a quote is never closed")
            if reader.line_num > start + 1:  # or two stray quotes would swallow rows
                whole = "\n".join(lines[start : reader.line_num])
                next(csv.reader([whole], reader.dialect, strict=True))
            yield start, record
            start = reader.line_num
    except csv.Error as error:
        raise LineError(start, str(error)) from None


def _fitness(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    records = csv.reader((line[:100_000] for line in lines), delimiter=delimiter)
    try:
        widths = collections.Counter(len(r) for r in records if len(r) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _trimmed(record: list[str]) -> list[str]:
    cells = [cell.strip() for cell in record]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header(records: Sequence[list[str]], real: list[int]) -> int:
    """The first record that is about as wide as the rows, and no title or comment."""
    widths = [len(_trimmed(records[i])) for i in real[:_SAMPLE]]
    least = max(float(np.median(widths)), min(max(widths), 2))
    return next(i for i, width in zip(real, widths, strict=False) if width >= least)


def _fault_of_header(names: list[str]) -> str | None:
    numbers = [n for name in names if (n := finite(name.replace(",", "."))) is not None]
    counting = len(numbers) > 2 and (np.diff(numbers) == 1).all()
    if 2 * len(numbers) > len(names) and not counting:
        return "a header with a name for each column is needed, and these are numbers"
    repeated = [
        name for name, n in collections.Counter(names).items() if name and n > 1
    ]
    return f"two columns are named {repeated[0]!r}" if repeated else None
