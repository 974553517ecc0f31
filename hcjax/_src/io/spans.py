"""Labels that mark spans, in IOB, IOE, BIOES and kin, read as conlleval reads them."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

# A span is its first position, the position after its last, and its type.
Span = tuple[int, int, str]

_LABEL = re.compile(r"([BIESLUMW])(?:[-_](.+))?")
_ALIKE = re.compile(r"(?i)[BIESLUM][\W_].+|.+[\W_][BI]")
_ALIASES = {"L": "E", "U": "S", "M": "I", "W": "S"}
# The letters of a span's first, inner and last token, and of a span of one token.
_LETTERS = {
    "iob2": "BIIB",
    "iob1": "IIII",  # but B first, after a span of its type
    "ioe2": "IIEE",
    "ioe1": "IIII",  # but E last, before a span of its type
    "bioes": "BIES",
    "bilou": "BILU",
    "bmes": "BMES",
    "bmewo": "BMEW",
    "bioe": "BIEB",
}
_BETWEEN = {"iob1": "B", "ioe1": "E"}


def parse(label: str) -> tuple[str, str]:
    """The label's role (one of `BIESO`), and its type with the separator before it."""
    if not _LABEL.fullmatch(label):
        return "O", ""
    return _ALIASES.get(label[0], label[0]), label[1:]


def find(labels: Sequence[str]) -> list[Span]:
    """The spans of a sequence. An `I` that continues nothing opens a span."""
    spans: list[Span] = []
    is_open = False
    for t, label in enumerate(labels):
        role, kind = parse(label)
        if role in "IE" and is_open and spans[-1][2] == kind:
            spans[-1] = (spans[-1][0], t + 1, kind)
        elif role != "O":
            spans.append((t, t + 1, kind))
        is_open = role in "BI"
    return spans


def detect(sequences: Iterable[Sequence[str | None]]) -> str | None:
    """The scheme of some labelled sequences, or None if their labels are not spans."""
    marked = [labels for labels in sequences if set(labels) - {"O", None}]
    every = {label for labels in marked for label in labels if label}
    if not all(map(_LABEL.fullmatch, names := every - {"O"})):
        return None
    letters = {name[0] for name in names}
    typed = any(len(name) > 1 for name in names)
    if letters & {*"MW"}:  # other labels than spans' often start so
        plausible = letters >= {*"BE"}
    else:
        plausible = typed or letters >= {*"BI"} or every == {*"IOE"}
    schemes = [s for s in _LETTERS if letters <= {*_LETTERS[s], _BETWEEN.get(s)}]
    if not (plausible and schemes):
        return None
    pairs = [
        {pair for pair in itertools.pairwise(("O", *labels, "O")) if all(pair)}
        for labels in marked
    ]
    fits = {s: sum(all(_follows(*p, s) for p in own) for own in pairs) for s in schemes}
    scheme = max(schemes, key=fits.__getitem__)
    # Bare letters may be ordinary labels, unless they do follow the scheme.
    return scheme if typed or 10 * fits[scheme] >= 9 * len(marked) else None


def resemble(labels: Iterable[str | None]) -> bool:
    """Whether most labels but `O` look like `B-PER`, in any spelling, and some open."""
    named = [label for label in labels if label not in (None, "O", "o", "0")]
    alike = {label for label in set(named) if label and _ALIKE.fullmatch(label)}
    opens = any(re.search(r"(?i)^[BI][\W_]|[\W_]B$", label) for label in alike)
    return opens and 2 * sum(label in alike for label in named) > len(named)


def repair(labels: Sequence[str], scheme: str) -> list[str]:
    """The same spans, spelled as the scheme demands."""
    first, inner, last, single = tuple(_LETTERS[scheme])
    spelled, previous = ["O"] * len(labels), None
    for start, stop, kind in find(labels):
        letters = first + inner * (stop - start - 2) + last
        letters = single if stop - start == 1 else letters
        spelled[start:stop] = [letter + kind for letter in letters]
        if scheme in _BETWEEN and previous == (start, kind):
            spelled[start - (scheme == "ioe1")] = _BETWEEN[scheme] + kind
        previous = (stop, kind)
    return spelled


def transitions(labels: Sequence[str], scheme: str) -> np.ndarray:
    """`[1 + K, 1 + K]`: which label may follow which. Index 0 is either end."""
    labels = ("O", *labels)
    return np.array([[_follows(a, b, scheme) for b in labels] for a in labels])


@functools.lru_cache(2**16)
def _follows(before: str, after: str, scheme: str) -> bool:
    (old, old_kind), (new, kind) = parse(before), parse(after)
    first, _, last, single = (parse(letter)[0] for letter in _LETTERS[scheme])
    if scheme == "iob1":
        return new != "B" or (old in "BI" and old_kind == kind)
    if scheme == "ioe1":
        return old != "E" or (new in "IE" and old_kind == kind)
    if old in "BI" and new in "IE" and old_kind == kind:
        return True
    closes = old not in "BI" or old in (last, single)
    return closes and (new not in "IE" or new in (first, single))


def f1(predicted: Iterable[Sequence[str]], gold: Iterable[Sequence[str]]) -> float:
    """Span F1 over a corpus, as a percentage."""
    right = total = 0
    for guess, truth in zip(predicted, gold, strict=True):
        found, wanted = set(find(guess)), set(find(truth))
        right += len(found & wanted)
        total += len(found) + len(wanted)
    return 200 * right / total if total else 0.0
