"""Labels that mark spans: IOB1, IOB2, BIOES and BILOU, read as conlleval reads them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

# A span is its first position, the position after its last, and its type.
Span = tuple[int, int, str]

_LABEL = re.compile(r"([BIESLU])(?:[-_](.+))?")
_ALIASES = {"L": "E", "U": "S"}
# The letters of a span's first, inner and last token, and of a span of one token.
_LETTERS = {"iob1": "IIII", "iob2": "BIIB", "bioes": "BIES", "bilou": "BILU"}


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
    known = [[label or "O" for label in labels] for labels in sequences]
    names = {label for labels in known for label in labels} - {"O"}
    if not all(map(_LABEL.fullmatch, names)):
        return None
    letters = {name[0] for name in names}
    typed = any(len(name) > 1 for name in names)
    if not (letters >= {"B", "I"} or typed) or (
        letters & {*"ES"} and letters & {*"LU"}
    ):
        return None
    if letters - {"B", "I"}:
        schemes = ["bioes" if letters & {*"ES"} else "bilou"]
    else:
        schemes = ["iob2", "iob1"]
    marked = [labels for labels in known if set(labels) != {"O"}]
    fits = {s: sum(repair(labels, s) == labels for labels in marked) for s in schemes}
    scheme = max(schemes, key=fits.__getitem__)
    # Bare letters may be ordinary labels, unless they do follow the scheme.
    return scheme if typed or 10 * fits[scheme] >= 9 * len(marked) else None


def repair(labels: Sequence[str], scheme: str) -> list[str]:
    """The same spans, spelled as the scheme demands."""
    first, inner, last, single = tuple(_LETTERS[scheme])
    spelled, previous = ["O"] * len(labels), None
    for start, stop, kind in find(labels):
        letters = first + inner * (stop - start - 2) + last
        letters = single if stop - start == 1 else letters
        if scheme == "iob1" and previous == (start, kind):
            letters = "B" + letters[1:]
        spelled[start:stop] = [letter + kind for letter in letters]
        previous = (stop, kind)
    return spelled


def transitions(labels: Sequence[str], scheme: str) -> np.ndarray:
    """`[1 + K, 1 + K]`: which label may follow which. Index 0 is either end."""
    roles = [parse(label) for label in ("O", *labels)]

    def allowed(before: tuple[str, str], after: tuple[str, str]) -> bool:
        inside = before[0] in "BI" and before[1] == after[1]
        if scheme == "iob1":
            return inside or after[0] != "B"
        if after[0] in "IE":
            return inside
        return scheme == "iob2" or before[0] not in "BI"

    return np.array([[allowed(before, after) for after in roles] for before in roles])


def f1(predicted: Iterable[Sequence[str]], gold: Iterable[Sequence[str]]) -> float:
    """Span F1 over a corpus, as a percentage."""
    right = total = 0
    for guess, truth in zip(predicted, gold, strict=True):
        found, wanted = set(find(guess)), set(find(truth))
        right += len(found & wanted)
        total += len(found) + len(wanted)
    return 200 * right / total if total else 0.0
