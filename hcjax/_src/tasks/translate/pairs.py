"""Texts and their translations: in two files, in a table, or in JSON records."""

import contextlib
import pathlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from hcjax._src.core.errors import InputError, LineError, located
from hcjax._src.io import delimited, files, foreign, json_objects
from hcjax._src.io.corpus import composed
from hcjax._src.io.delimited import plain
from hcjax._src.io.records import Records

NOUN = "texts"

_Sides = Sequence[tuple[str, str]]  # the names that a source and its target may have
_Fill = Callable[[list[Any], Any, Any], None]
_USUAL: _Sides = (
    ("source", "target"),
    ("src", "tgt"),
    ("src", "trg"),
    ("input", "output"),
)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*("|$)|\s*\[\s*$')


class Pair(NamedTuple):
    """A text, and its translation if that was read."""

    line: int
    source: str
    target: str = ""


def pair(line: int, source: object, target: object, labelled: bool) -> Pair:
    """With its white space and its accents spelled in one way."""
    sides = {"source": source} | ({"target": target} if labelled else {})
    for side, text in sides.items():
        if not isinstance(text, str):
            raise LineError(line, f"the {side} must be a string, not {text!r:.40}")
        if labelled and not text.strip():
            raise LineError(line, f"the {side} is empty")
    return Pair(line, *(" ".join(composed(str(t)).split()) for t in sides.values()))


def paths(path: str) -> list[str]:
    """The file that a flag names, or the two that a comma parts."""
    two = path.count(",") == 1 and not pathlib.Path(path).exists()
    return path.split(",") if two else [path]


def read(path: str, labelled: bool, encoding: str, sides: str | None) -> Records[Pair]:
    """Any of the formats. To predict for, a file may also hold just a text a line."""
    first, *second = paths(path)
    if second and labelled:
        return side_by_side(first, second[0], encoding)
    lines, names = files.read_lines(first, encoding), _USUAL
    if sides is not None:
        source, target = (name.strip() for name in sides.split(",") if name)
        names = [(source, target)]
    columns = [(plain(source), plain(target)) for source, target in names]
    with foreign.explained(first, lines, ["JSON"]), located(first):
        if _JSON.match(next(filter(str.strip, lines), "")):
            found, fill = _of_json(lines, labelled, names)
        elif header := _header(lines, columns, labelled):
            found, fill = _of_table(lines, labelled, header, columns)
        else:
            found, fill = _of_lines(lines, labelled)
    return Records(first, lines, found, NOUN, fill)


def side_by_side(source: str, target: str, encoding: str = "utf-8") -> Records[Pair]:
    """Two files, whose lines translate each other."""
    sides = [files.read_lines(path, encoding) for path in (source, target)]
    for lines in sides:
        while lines and not lines[-1].strip():
            lines.pop()
    if (count := len(sides[0])) != len(sides[1]):
        raise InputError(
            f"{source} has {count} lines, and {target} has {len(sides[1])}; each line"
            " must have its translation at the same place"
        )
    found = []
    for i, (one, other) in enumerate(zip(*sides, strict=True)):
        if one.strip() or other.strip():
            with located(target if one.strip() else source):
                found.append(pair(i, one, other, True))
    return Records(source, sides[0], found, NOUN, None)


def _of_lines(lines: list[str], labelled: bool) -> tuple[list[Pair], _Fill]:
    """Rows of a source, a tab and a target; or else whole lines."""
    rows = [(i, line.split("\t")) for i, line in enumerate(lines) if line.strip()]
    if not labelled and any(len(cells) == 1 for _, cells in rows):
        return [pair(i, lines[i], None, False) for i, _ in rows], _replace
    for i, cells in rows:
        if len(cells) == 1 or any(map(str.strip, cells[2:])):
            raise LineError(
                i,
                f"{len(cells)} tab-separated columns, not a source and a target. Name"
                " two files as in a.en,a.de, or a header's columns with --sides",
            )
    return [pair(i, cells[0], cells[1], labelled) for i, cells in rows], _append


def _replace(lines: list[str], found: Sequence[Pair], texts: Sequence[str]) -> None:
    for each, text in zip(found, texts, strict=True):
        lines[each.line] = text


def _append(lines: list[str], found: Sequence[Pair], texts: Sequence[str]) -> None:
    sources = (lines[each.line].partition("\t")[0] for each in found)
    _replace(lines, found, [*map("\t".join, zip(sources, texts, strict=True))])


def _header(lines: list[str], names: _Sides, labelled: bool) -> delimited.Header | None:
    """That of a table, if it names the columns that are needed."""

    def known(header: list[str]) -> bool:
        return (
            len(header) > 1 and _keys(map(plain, header), names, labelled) is not None
        )

    sheet = None
    with contextlib.suppress(LineError):  # a text's quotes need not match
        sheet = delimited.header(lines)
    found = (
        sheet if sheet and known(sheet.names) else delimited.known_header(lines, known)
    )
    # Between tabs a quote is only a quote, and elsewhere a cell may hold lines.
    return found and found._replace(tokens=found.delimiter == "\t")


def _keys(
    found: Iterable[str], names: _Sides, labelled: bool
) -> tuple[str, str] | None:
    """The names of the source and of the target, of which only one may be there yet."""
    own = {*found}
    fits = ((a, b) for a, b in names if a in own and (b in own or not labelled))
    return max(fits, key=lambda sides: sides[1] in own, default=None)


def _of_table(
    lines: list[str], labelled: bool, header: delimited.Header, names: _Sides
) -> tuple[list[Pair], _Fill]:
    columns = [*map(plain, header.names)]
    keys = _keys(columns, names, labelled)
    assert keys is not None
    source, target = map([*columns, keys[1]].index, keys)
    rows = {row[0]: header.cells(row) for row in header.rows(lines)}

    def put(filled: list[Any], line: int, cells: list[str], text: str) -> None:
        more = sum(cell.count("\n") for cell in cells)
        cells = [*cells[:target], text, *cells[target + 1 :]]
        row = "\t".join(cells) if header.tokens else header.text([cells])[:-1]
        filled[line : line + 1 + more] = [row, *[None] * more]

    def fill(filled: list[Any], found: Sequence[Pair], texts: Sequence[str]) -> None:
        if target == len(columns):
            put(filled, header.line, header.names, keys[1])
        for each, text in zip(found, texts, strict=True):
            put(filled, each.line, rows[each.line], text)

    return [
        pair(i, c[source], [*c, ""][target], labelled) for i, c in rows.items()
    ], fill


def _of_json(
    lines: list[str], labelled: bool, names: _Sides
) -> tuple[list[Pair], _Fill]:
    def place(record: Any, line: int = 0) -> tuple[dict[str, Any], str, str]:
        """The object that holds the two texts, and their keys."""
        inner = record.get("translation") if isinstance(record, dict) else None
        for own in (each for each in (inner, record) if isinstance(each, dict)):
            if keys := _keys(own, names, labelled):
                return own, *keys
        wanted = " and ".join(map(repr, names[0][: 1 + labelled]))
        cause = f"expected a JSON object with {wanted}; name other keys with --sides"
        raise LineError(line, cause)

    def put(record: Any, text: str) -> None:
        own, _, target = place(record)
        own[target] = text

    def fill(filled: list[Any], _: object, texts: Sequence[str]) -> None:
        filled[:] = json_objects.rewritten(filled, put, texts).split("\n")

    found = []
    for line, record in json_objects.read(lines):
        own, source, target = place(record, line)
        found.append(pair(line, own[source], own.get(target), labelled))
    return found, fill
