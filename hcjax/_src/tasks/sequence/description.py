"""What was understood of a file of sequences, for its owner to read."""

from collections.abc import Sequence

from hcjax._src.io import corpus as corpora
from hcjax._src.io import spans
from hcjax._src.problem import doubts
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.formats import conllu

_TABLES = ("columns", "sheet", "conllu", "records", "protein")
_SHOWN = 12  # tokens


def describe(data: Document, scheme: str | None) -> str:
    """The format, which column is what, the first sequence and the labels."""
    corpus = data.corpus
    known = [label for label in corpus.labels if label]
    labels = doubts.tally(known)
    if scheme:
        labels += f"; they mark spans, in {scheme.upper()}"
    elif data.layout.integers:
        labels += "; being numbers, they mark no spans"
    if unknown := len(corpus.labels) - len(known):
        labels += f"; tokens with none: {unknown:,}"
    if data.format == "conllu" and not spans.resemble(known):
        found = conllu.key_of_spans(data.lines) is not None
        labels += "; for the spans in MISC, pass --label_column=10" * found
    first = _first(data)
    return doubts.summary(data, columns=_columns(data), first=first, labels=labels)


def column(data: Document, j: int | None) -> str:
    """Its number from 1, and any name."""
    layout, j = data.layout, j or 0
    names = conllu.NAMES if data.format == "conllu" else layout.names
    name = "".join(names[j : j + 1])
    if name and j == conllu.MISC and layout.key:
        name = f"{layout.key}= in {name}"
    return f"{j + 1} ({name})" if name else str(j + 1)


def _columns(data: Document) -> str:
    layout = data.layout
    if data.format == "vw":
        return f"the label, and the namespaces {doubts.some(data.corpus.fields, 8)}"
    if data.format not in _TABLES or not data.lines:
        return f"the label, and {corpora.describe(*data.corpus.columns)}"
    parts: dict[str, Sequence[int | None]] = {
        "the token": [layout.token],
        "features": layout.features or (),
        "numbers": layout.dense,
        "the weight": [layout.weight],
        "the sentence": [layout.sentence],
        "the label": [layout.label],
    }
    used = {j for columns in parts.values() for j in columns}
    parts["no features"] = [j for j in range(len(layout.names)) if j not in used]
    shown = {
        part: [column(data, j) for j in columns if j is not None]
        for part, columns in parts.items()
    }
    return "; ".join(
        f"{part} in {', '.join([*c[:2], '...', c[-1]] if len(c) > 5 else c)}"
        for part, c in shown.items()
        if c
    )


def _first(data: Document) -> str:
    corpus, size = data.corpus, int(data.corpus.lengths[0])
    cells = next(iter(corpus.fields.values()), [()] * size)[: min(size, _SHOWN)]
    words = [c if isinstance(c, str) else c[0][0] + "+" if c else "*" for c in cells]
    pairs = zip(words, corpus.labels, strict=False)
    shown = [
        f"{repr(word[:30]) if ' ' in word else word[:30]}/{(label or '?')[:30]}"
        for word, label in pairs
    ]
    return " ".join(shown + ["..."] * (size > _SHOWN))
