"""A sequence in each record: an object of JSON, or a sheet's row that holds lists."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io import cells, delimited, json_objects, spans, surrogates
from hcjax._src.io.corpus import Corpus, finite
from hcjax._src.io.delimited import plain
from hcjax._src.io.json_objects import Object
from hcjax._src.io.records import last_start
from hcjax._src.tasks.sequence.formats import columns, headers
from hcjax._src.tasks.sequence.formats.columns import Layout

_JSON = re.compile(r'^\s*((\[\s*)?\{\s*"[^"\n]*"\s*:|(\[\s*){2,}"[^"\n]*",)', re.M)
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
_ONE_TOKEN = "token|word|form"
_TOKEN = ("(token|word|form)s", _ONE_TOKEN, "(text|sentence|sent|sequence)s?")
_LABEL = (headers.LABEL[0], "ner.*")
_OTHER_LABEL = (headers.LABEL[1], "u?pos.*")
_KINDS = {str, int, type(None)}
_SAMPLE = 20

_Record = tuple[int, Object]  # its first line, and its fields


def fits(lines: list[str], expected: bool) -> bool:
    """Whether a file is of this format. If that is `expected`, it needs no labels."""
    if _is_json(lines):
        return True
    try:
        names, records = _records(lines, _SAMPLE)
    except LineError:
        return False
    token = _token(names, records)
    if token is None or any(map(cells.is_list, names)):
        return False
    if _holds_lists(names[token], records):
        return True
    if re.fullmatch(_ONE_TOKEN, plain(names[token])):  # a token may hold spaces
        return False
    long = sum(cells.count(fields[names[token]]) > 1 for _, fields in records)
    if expected:
        return long > 0
    return 2 * long > len(records) and bool(_parallel(names, records, token))


def names_of(lines: list[str]) -> list[str]:
    """Of the fields."""
    return _records(lines, _SAMPLE)[0]


def read(lines: list[str], layout: Layout) -> tuple[Corpus, Layout]:
    """Reads the tokens and their labels. No other field gives features."""
    names, records = _records(lines)
    if not records:
        return columns.read_columns([], Layout())[0], layout
    layout = _layout(names, records[:_SAMPLE], layout)
    assert layout.token is not None and layout.label is not None
    tokens: list[Any] = []
    labels: list[Any] = []
    weights: list[float] = []
    lengths, name = [], names[layout.token]
    listed = _holds_lists(name, records[:_SAMPLE])
    for line, fields in records:
        value = fields.get(name)
        if value is None or (listed and value and not cells.is_list(value)):
            raise LineError(line, f"{name!r} must hold the tokens, as for the rest")
        own, given = _items(line, fields, name), []
        if layout.label < len(names):
            given = _items(line, fields, names[layout.label])
        if given and len(given) != len(own):
            cause = f"{len(own)} tokens, but {len(given)} labels"
            raise LineError(line, f"{cause}; see --token_column and --label_column")
        if layout.weight is not None:
            weights += _weights(line, fields, names[layout.weight], len(own))
        if None in own:
            raise LineError(line, "a token is null")
        tokens += own
        labels += given or [None] * len(own)
        lengths.append(len(own))
    corpus = Corpus(
        np.array([*filter(None, lengths)], int),
        [None if y in (None, "") else str(y).strip() or y for y in labels],
        {"word": [*map(str, tokens)]},
        weights=None if layout.weight is None else np.array(weights, np.float32),
        lines=np.repeat([line for line, _ in records], lengths),
    )
    kinds = {*map(type, labels)} - {type(None)}
    integers = kinds == {int} if kinds else layout.integers
    return corpus, dataclasses.replace(layout, integers=integers)


def filled(
    lines: list[str], rows: Sequence[int], labels: Sequence[str], layout: Layout
) -> list[str]:
    """Adds a last field."""
    names, records = _records(lines)
    if not records:
        return lines
    token = names[layout.token or 0]
    integers = layout.integers and all(map(_INTEGER.fullmatch, set(labels)))
    rest: Iterator[str | int] = map(int, labels) if integers else iter(labels)
    lists = [[*itertools.islice(rest, len(_items(*r, token)))] for r in records]
    if _is_json(lines):
        return json_objects.filled(lines, lists, lambda _, own: {headers.ADDED: own})
    sheet = delimited.find(lines, _is_bare(lines))
    assert sheet is not None
    added = [*map(cells.spelled_like, (fields[token] for _, fields in records), lists)]
    return sheet.filled([line for line, _ in records], {headers.ADDED: added})


def examples_in(lines: list[str], layout: Layout) -> tuple[int, int]:
    """The first line of the first record, and of the last."""
    if _is_json(lines):
        whole = json_objects.is_array(lines)
        return 0, 0 if whole else last_start(lines, json_objects.begins)
    starts = delimited.starts(lines, _is_bare(lines))
    return (starts[0], starts[-1]) if starts else (0, 0)


def _is_json(lines: list[str]) -> bool:
    """A line or two above it, such as a comment, then get a message as no JSON."""
    start = itertools.islice(filter(str.strip, lines), 3)
    return bool(_JSON.search("\n".join(line[:999] for line in start)))


def _is_bare(lines: list[str]) -> bool:
    """Between tabs, a quote that opens a sentence is only a quote."""
    top = lines[: delimited.SAMPLE]
    return any("\t" in line for line in top) and not any('"[' in line for line in top)


def _records(
    lines: list[str], most: int | None = None
) -> tuple[list[str], list[_Record]]:
    """The names of the fields, and the records."""
    if _is_json(lines):
        found = json_objects.read(lines, '"tokens" and "labels"')
        records = list(itertools.islice(found, most))
        return [*dict.fromkeys(n for _, fields in records for n in fields)], records
    if (sheet := delimited.find(lines, _is_bare(lines))) is None:
        return [], []
    names, rows = sheet.names, sheet.rows(most).items()
    return names, [(line, dict(zip(names, row, strict=True))) for line, row in rows]


def _layout(names: list[str], records: list[_Record], given: Layout) -> Layout:
    """The part of each field. Another file's layout finds them by their names."""
    token, label, weight = given.token, given.label, given.weight
    if given.names:
        own = [*map(plain, names)]
        places = {name: j for j, name in enumerate(own) if own.count(name) == 1}
        moved = dict(enumerate(map(places.get, given.names)))
        token, label, weight = (
            j if j is None else moved.get(j) for j in (token, label, weight)
        )
    line, has = records[0][0], f"; its fields are {', '.join(names[:12])}"
    if given.dense or max(token or 0, label or 0, weight or 0) >= len(names):
        raise LineError(line, f"a flag names a column that a record can't have{has}")
    if token is None and (token := _token(names, records)) is None:
        raise LineError(line, f"no field is named tokens{has}; give --token_column")
    if label is None:
        others = [j for j in _parallel(names, records, token) if j != weight]
        label = max(_labels(names, records, others, given), default=len(names))
    if label == token:
        raise LineError(line, "the label's column has another use")
    return dataclasses.replace(
        given, token=token, label=label, weight=weight, names=(*map(plain, names),)
    )


def _token(names: list[str], records: list[_Record]) -> int | None:
    """Of two with such names, as `Sentence #` and `Sentence` are, the longer."""

    def size(j: int) -> int:
        return sum(cells.count(fields.get(names[j])) for _, fields in records)

    lists = (j for j, name in enumerate(names) if _holds_lists(name, records))
    return max(headers.named(names, _TOKEN), key=size, default=next(lists, None))


def _labels(
    names: list[str], records: list[_Record], parallel: list[int], given: Layout
) -> list[int]:
    """Those of the `parallel` fields that are likeliest to hold the labels."""
    shown = [name if j in parallel else "" for j, name in enumerate(names)]
    if (plainly := headers.named(shown, _LABEL)) or given.names:
        return plainly  # no other annotation stands in for a model's own
    lists = {
        j: [item for _, r in records for item in _readable(r.get(names[j]))]
        for j in parallel
        if _holds_lists(names[j], records)
    }
    simple = [j for j, own in lists.items() if {*map(type, own)} <= _KINDS]
    spanned = [j for j in simple if spans.resemble(map(str, lists[j]))]
    return spanned or headers.named(shown, _OTHER_LABEL) or simple


def _readable(value: Any) -> list[Any]:
    return cells.items(value) if cells.count(value) > 0 else []


def _holds_lists(name: str, records: list[_Record]) -> bool:
    return 2 * sum(cells.is_list(r.get(name)) for _, r in records) > len(records)


def _parallel(names: list[str], records: list[_Record], token: int) -> list[int]:
    """The other fields that mostly hold an item for each token."""
    counts = np.array([[cells.count(r.get(n)) for n in names] for _, r in records])
    given = counts != 0  # some records may have no labels
    same = 2 * (given & (counts == counts[:, [token]])).sum(axis=0) > given.sum(axis=0)
    same[token] = False
    return [j for j, name in enumerate(names) if same[j] and name != headers.ADDED]


def _items(line: int, fields: Object, name: str) -> list[str | int | None]:
    try:
        items = cells.items(fields.get(name))
        kinds = {*map(type, items)} - _KINDS
        if kinds & {list, dict}:
            raise ValueError(
                "it holds lists or objects; give a list of tokens and one of as many"
                ' labels, or else a "text" and spans by the offsets of its characters'
            )
        if kinds:
            raise ValueError("its items must be strings or integers")
        if cause := surrogates.fault(items):
            raise ValueError(cause)
    except ValueError as error:
        raise LineError(line, f"in {name!r}, {error}") from None
    return items


def _weights(line: int, fields: Object, name: str, size: int) -> list[float]:
    """One for the sequence, or one for each token."""
    given = [finite(str(each)) for each in _readable(fields.get(name, 1))]
    weights = [weight for weight in given if weight is not None and weight >= 0]
    if len(weights) != len(given) or len(given) not in (1, size):
        raise LineError(line, f"{name!r} needs a weight of 0 or more, or one a token")
    return weights if len(weights) == size else weights * size
