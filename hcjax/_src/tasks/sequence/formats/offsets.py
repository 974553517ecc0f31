"""Texts with spans by the offsets of characters, as annotation tools export them.

Each tool has its own names and nesting, so a span is known by its form: a start, an end
and a type, in a list or in an object.
"""

import itertools
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io import json_objects, spans
from hcjax._src.io.corpus import Corpus
from hcjax._src.io.json_objects import Object
from hcjax._src.io.matrices import UNSPACED
from hcjax._src.io.spans import Span
from hcjax._src.tasks.sequence.formats import headers
from hcjax._src.tasks.sequence.formats.columns import Layout

_TEXT = ("text", "content", "textcontent", "sentence", "document", "data")
_START = ("start", "startoffset", "startchar", "begin", "beginoffset", "offset")
_END = ("end", "endoffset", "endchar", "stop")
_TYPE = (
    *("label", "labels", "entitygroup", "entity", "entitytype"),
    *("type", "category", "tag", "displayname"),
)
_HOLDERS = (
    *("label", "labels", "spans", "entities", "ents"),
    *("annotation", "annotations", "result"),
)
# What is in these is no true span.
_OTHERS = (
    *("tokens", "sents", "meta", "relations"),
    *("drafts", "versions", "prediction", "predictions"),
)
_CUT = "spans cut a token, and take all of it"
_OVERLAPS = (
    "spans overlap a longer or an earlier one, or hold no token, and are left out"
)
_RIVALS = (
    "annotations are not the first of their text or its ground truth, and are left out"
)
_LETTER, _SAMPLE = re.compile(rf"[^\W{UNSPACED}]"), 200


def fits(lines: list[str], expected: bool) -> bool:
    """Whether a file of JSON is of this format. If `expected`, it needs no spans."""
    try:
        records = [r for _, r in itertools.islice(_records(lines), _SAMPLE)]
    except LineError:
        return False
    listed = [
        [*map(type, own)] for r in records if type(own := r.get("tokens")) is list
    ]
    texts = [record for record in records if _text(record) is not None]
    if not texts or any(str in kinds for kinds in listed):
        return False
    return expected or any(_spans(texts))


def names_of(lines: list[str]) -> list[str]:
    """Of the first record's fields."""
    return [name for _, own in itertools.islice(_records(lines), 1) for name in own]


def read(lines: list[str], layout: Layout) -> tuple[Corpus, Layout]:
    """A record is a sequence, in IOB2. `layout.key` may name the field of the spans."""
    faults: dict[str, list[int]] = {_CUT: [], _OVERLAPS: [], _RIVALS: []}

    def sequence(line: int, record: Object) -> tuple[int, list[str], list[Any]]:
        if (text := _text(record)) is None:
            raise ValueError(
                f'a record needs "text"; this has {", ".join([*record][:8])}'
            )
        places, labels = tokens(text), list[Any]()
        own, rivals = _annotation(record, layout.key)
        if own is not None:
            labels, found = _labels(places, [_checked(text, *s) for s in _spans(own)])
            for cause in [*found, *[_RIVALS] * rivals]:
                faults[cause].append(line)
        return line, [text[a:b] for a, b in places], labels or [None] * len(places)

    rows = json_objects.parse(lines, "record", '"text"', sequence, pairs=True)
    for cause, where in faults.items():
        if where:
            text = "%d %s; the first is in the record at line %d"
            logging.getLogger("hcjax").warning(text, len(where), cause, where[0] + 1)
    lengths = [len(words) for _, words, _ in rows]
    return Corpus(
        np.array([*filter(None, lengths)], int),
        [label for *_, labels in rows for label in labels],
        {"word": [word for _, words, _ in rows for word in words]},
        lines=np.repeat([line for line, *_ in rows], lengths).astype(int),
    ), layout


def filled(
    lines: list[str], rows: Sequence[int], labels: Sequence[str], layout: Layout
) -> list[str]:
    """Adds a last field, of `[start, end, type]` for each span."""
    rest, found = iter(labels), []
    marks = all(y == "O" or spans.parse(y)[0] != "O" for y in set(labels))
    for _, record in _records(lines):
        places = tokens(_text(record) or "")
        own = [*itertools.islice(rest, len(places))]
        marked = [(a, b, kind[1:]) for a, b, kind in spans.find(own)]
        if not marks:  # such as parts of speech
            marked = [(t, t + 1, label) for t, label in enumerate(own)]
        found.append([[places[a][0], places[b - 1][1], kind] for a, b, kind in marked])
    return json_objects.filled(lines, found, lambda _, own: {headers.ADDED: own})


def with_tokens(lines: list[str]) -> list[Object]:
    """The records that are sequences."""
    return [record for _, record in _records(lines) if tokens(_text(record) or "")]


def tokens(text: str) -> list[tuple[int, int]]:
    """Runs of letters and digits, and each other character, with any of their marks."""
    found: list[tuple[int, int]] = []
    in_word = False
    for i, character in enumerate(text):
        letter, touches = _LETTER.match(character), found and found[-1][1] == i
        mark = unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf")
        if touches and (mark or (letter and in_word)):
            found[-1] = found[-1][0], i + 1
        elif not character.isspace():
            found.append((i, i + 1))
            in_word = bool(letter)
    return found


def _labels(
    places: list[tuple[int, int]], marked: list[Span]
) -> tuple[list[str], list[str]]:
    """Those of the tokens, and the fault of each span that has one."""
    starts, ends = np.reshape(places, (-1, 2)).T
    labels, faults = ["O"] * len(places), []
    for start, end, kind in sorted(set(marked), key=lambda s: (s[0] - s[1], s)):
        first, last = ends.searchsorted(start, "right"), starts.searchsorted(end)
        if {*labels[first:last]} != {"O"}:
            faults.append(_OVERLAPS)
            continue
        faults += [_CUT] * bool(starts[first] < start or ends[last - 1] > end)
        labels[first:last] = [f"B-{kind}"] + [f"I-{kind}"] * (last - first - 1)
    return labels, faults


def _checked(text: str, start: int, end: int, kind: str, said: Any) -> Span:
    if not 0 <= start < end <= len(text):
        raise ValueError(f"a span from {start} to {end}, in {len(text)} characters")
    if (kind := kind.strip()).startswith(("B-", "I-")):
        raise ValueError(f"{kind!r} labels a token; give whole spans, with their types")
    if isinstance(said, str) and said.split() != text[start:end].split():
        raise ValueError(
            f"the span {said!r:.40} is {text[start:end]!r:.40} by its offsets, which"
            " must count characters, and not bytes or UTF-16 units, and end after it"
        )
    return start, end, kind


def _spans(value: Any) -> Iterator[tuple[int, int, str, Any]]:
    """All that lie in a value: the start, the end, the type and any text of each."""
    if isinstance(value, list):
        kinds = [*map(type, value[:3])]
        if kinds == [int, int, str] and value[2]:
            yield value[0], value[1], value[2], None
        elif kinds == [str, int, int] and value[0]:
            yield value[1], value[2], value[0], None
        else:
            yield from itertools.chain(*map(_spans, value))
    elif isinstance(value, dict):
        own = _plain(value)
        start, end, kind = (_first(own, names) for names in (_START, _END, _TYPE))
        if type(start) is int and type(own.get("length")) is int and end is None:
            end = start + own["length"]
        if type(start) is int and type(end) is int and kind not in (None, "", []):
            for each in kind if isinstance(kind, list) else [kind]:
                yield start, end, str(each), own.get("text")
        else:
            inner = (v for n, v in own.items() if n not in (*_OTHERS, headers.ADDED))
            yield from itertools.chain(*map(_spans, inner))


def _annotation(record: Object, key: str | None) -> tuple[Object | None, int]:
    """What holds its spans, if it was annotated; and how many others annotated it."""
    own, rivals = dict(record), 0
    if own.get("answer") in ("reject", "ignore"):  # Prodigy's
        return None, 0
    done: Any = own.get("annotations") if "data" in own else None  # Label Studio's
    if type(done) is list and all(type(a) is dict and "result" in a for a in done):
        done = [each for each in done if not each.get("was_cancelled")]
        done.sort(key=lambda each: not each.get("ground_truth"))
        own["annotations"] = done[0]["result"] if done else None
        rivals = len(done[1:])
    if key:
        own = {"spans": own.get(key)}
    elif "ents" in own:  # spaCy's other spans may overlap those
        own.pop("spans", None)
    lists = [v for n, v in _plain(own).items() if n in _HOLDERS and type(v) is list]
    for item in itertools.chain(*lists):
        starts = type(item) is dict and _first(_plain(item), _START) is not None
        if (starts or type(item) is list) and item and not any(_spans(item)):
            cause = "a span is a start and an end, as whole numbers, and a type"
            raise ValueError(f"{cause}; not {json_objects.line_of(item):.60}")
    annotated = lists or "answer" in record or any(_spans(own))
    return own if annotated else None, rivals


def _text(record: Object) -> str | None:
    found = _first(_plain(record), _TEXT)
    if isinstance(found, dict):  # Label Studio's users name the field
        texts = [value for value in found.values() if isinstance(value, str)]
        return texts[0] if len(texts) == 1 else _text(found)
    return found if isinstance(found, str) else None


def _first(fields: Object, names: Sequence[str]) -> Any:
    return next((fields[name] for name in names if name in fields), None)


def _plain(fields: Object) -> Object:
    return {name.lower().replace("_", ""): value for name, value in fields.items()}


def _records(lines: list[str]) -> Iterator[tuple[int, Object]]:
    return json_objects.read(lines, '"text"', pairs=True)
