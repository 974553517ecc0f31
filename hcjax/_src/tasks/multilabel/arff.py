"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hcjax._src.core.errors import LineError, located
from hcjax._src.io.tables import BITS, Column, Table, finder

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_CELL = re.compile(rf"""((?:{_QUOTED}|[^,'"])*),""")
_KINDS = {"numeric": "number", "real": "number", "integer": "number"}
_KINDS |= {"string": "text", "date": "text"}


class _Attribute(NamedTuple):
    name: str
    kind: str
    values: tuple[str, ...] = ()

    @property
    def zero(self) -> str:
        """The value that a sparse row leaves out."""
        return self.values[0] if self.values else "0"

    def spell(self, bits: Sequence[str]) -> list[str]:
        """0s and 1s, as this attribute's own values."""
        own = {BITS.get(value.lower(), value): value for value in self.values}
        return [own.get(bit, bit) for bit in bits]


def is_arff(lines: list[str]) -> bool:
    """Whether the first line that is no comment is a declaration."""
    return next(filter(None, map(_bare, lines)), "").startswith("@")


def relation(lines: list[str]) -> str:
    """The line that names the data, where MEKA says which columns are labels."""
    return next(filter(None, map(_bare, lines)))


def rows_in(lines: list[str]) -> tuple[int, int]:
    """Where the rows start and end."""
    starts = (
        i + 1 for i, line in enumerate(lines) if _bare(line).lower()[:5] == "@data"
    )
    return next(starts, len(lines)), len(lines)


def read_arff(path: str, lines: list[str]) -> Table:
    """Reads a file. Attributes of type `string` or `date` are not among its columns."""
    with located(path):
        attributes, data = _header(lines)
        rows = [i for i in range(data + 1, len(lines)) if _bare(lines[i])]
        records = [_record(i, _bare(lines[i]), len(attributes)) for i in rows]
        columns = _columns(attributes, records, rows)

    def filled(changes: dict[str, Sequence[str]]) -> str:
        out, place = list(lines), finder([attribute.name for attribute in attributes])
        new = [name for name in changes if place(name) is None]
        every = [*attributes, *(_Attribute(name, "number") for name in new)]
        place = finder([attribute.name for attribute in every])
        places = {place(name) or 0: bits for name, bits in changes.items()}
        spelled = {j: every[j].spell(bits) for j, bits in places.items()}
        for row, (i, record) in enumerate(zip(rows, records, strict=True)):
            cells = sorted(
                {**record, **{j: c[row] for j, c in spelled.items()}}.items()
            )
            if _bare(lines[i]).startswith("{"):
                kept = (
                    f"{j} {c}"
                    for j, c in cells
                    if j not in spelled or c != every[j].zero
                )
                out[i] = "{" + ",".join(kept) + "}"
            else:
                out[i] = ",".join(cell for _, cell in cells)
        out[data:data] = [f"@attribute {name!r} {{0,1}}" for name in new]
        return "".join(line + "\n" for line in out)

    return Table(path, columns, rows, filled)


def _bare(line: str) -> str:
    line = line.strip()
    return "" if line.startswith("%") else line


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text


def _cells(index: int, text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return [cell.strip() for cell in text.split(",")]
    cells, start = [], 0
    while start <= len(text):
        if not (match := _CELL.match(text + ",", start)):
            raise LineError(index, "a quote is never closed")
        cells.append(match[1].strip())
        start = match.end()
    return cells


def _header(lines: list[str]) -> tuple[list[_Attribute], int]:
    """The attributes, and the index of the line `@data`."""
    attributes: dict[str, _Attribute] = {}
    for i, line in enumerate(map(_bare, lines)):
        if line.lower().startswith("@data"):
            return list(attributes.values()), i
        if not line or line.lower().startswith("@relation"):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise LineError(i, "expected @attribute NAME TYPE, or @data")
        name, kind = _unquoted(match[1]), match[2]
        if name in attributes:
            raise LineError(i, f"two attributes are named {name!r}")
        if kind.startswith("{") and "}" in kind:
            values = tuple(map(_unquoted, _cells(i, kind[1 : kind.rindex("}")])))
            attributes[name] = _Attribute(name, "category", values)
        elif (word := kind.split()[0].lower()) in _KINDS:
            attributes[name] = _Attribute(name, _KINDS[word])
        else:
            raise LineError(i, f"{kind!r} is not a type that can be read")
    raise LineError(len(lines) - 1, "the file ends before @data")


def _record(index: int, line: str, width: int) -> dict[int, str]:
    """The cells that a row spells out, by their column."""
    if not line.startswith("{"):
        cells = _cells(index, line)
        if len(cells) != width:
            raise LineError(index, f"{len(cells)} values, but {width} attributes")
        return dict(enumerate(cells))
    if not line.endswith("}"):
        raise LineError(index, "a sparse row must end with }")
    record = {}
    for pair in (cell.split(None, 1) for cell in _cells(index, line[1:-1]) if cell):
        if len(pair) < 2 or not pair[0].isdecimal() or int(pair[0]) >= width:
            raise LineError(
                index, f"{' '.join(pair)!r} is not an index below {width} and a value"
            )
        record[int(pair[0])] = pair[1]
    return record


def _columns(
    attributes: list[_Attribute], records: list[dict[int, str]], lines: list[int]
) -> list[Column]:
    given: list[dict[int, str]] = [{} for _ in attributes]
    for row, record in enumerate(records):
        for j, cell in record.items():
            given[j][row] = cell
    columns = []
    for (name, kind, values), cells in zip(attributes, given, strict=True):
        if kind == "text":
            continue
        cells = {row: _unquoted(cell) for row, cell in cells.items()}
        for row, cell in cells.items() if values else ():
            if cell != "?" and cell not in values:
                raise LineError(lines[row], f"{cell!r} is not a value of {name!r}")
        if values and values[0] != "0":  # a value that is left out is the first
            cells = {row: cells.get(row, values[0]) for row in range(len(records))}
        if set(values) <= {"0", "1"}:
            kind = "number"
        elif len(cells) < len(records):
            cells = {row: cells.get(row, "0") for row in range(len(records))}
        columns.append(
            Column(name, list(cells.values()), np.array([*cells], int), kind)
        )
    return columns
