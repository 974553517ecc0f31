"""The features of a document's mentions, and which earlier ones each may refer to."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hcjax._src.core.types import NONE
from hcjax._src.io import padding
from hcjax._src.io.features import shapes
from hcjax._src.io.hidden import look_up
from hcjax._src.tasks.coreference.documents import Document, Span
from hcjax._src.tasks.coreference.task import KINDS

ANTECEDENTS, _NEAR = 64, 44  # for each mention, and how many of them are the nearest
FIELDS = ("text", "first", "last", "before", "after", "shape", "place")
_EACH = 4  # far antecedents that one word may bring
_KEYS = 5  # words of a mention that are compared
_OPENING, _CLOSING = ("“", "``", "«", "„", "‘", "「"), ("”", "''", "»", "’", "」")  # noqa: RUF001


def commonest(documents: Sequence[Document]) -> list[str]:
    """The mentions of one word that most documents have, which are the pronouns."""
    counts: collections.Counter[str] = collections.Counter()
    for document in documents:
        words, spans = document.words, document.mentions
        counts.update(sorted({words[a].lower() for a, b in spans if b - a == 1}))
    return [word for word, _ in counts.most_common(KINDS - 2)]


class Text:
    """A document, with some spans of it in their order. Its clusters are not read."""

    def __init__(self, document: Document, spans: list[Span]) -> None:
        self.spans, self.words = spans, document.words
        self.starts, self.ends = np.array(spans, int).reshape(-1, 2).T
        self.lower = [word.lower() for word in self.words]
        self.texts = [" ".join(self.lower[start:end]) for start, end in spans]
        lengths = [*map(len, document.sentences)]
        self.sentences = np.repeat(np.arange(len(lengths)), lengths)[self.starts]
        self.turns = _turns(document.sentences)[self.starts]
        self.speakers = _numbers(document.speakers or self.words[:1] * len(self.words))

    def kinds(self, pronouns: list[str]) -> list[int]:
        """Each pronoun is a kind. So are all that end in a name, and all the rest."""
        index = {word: 2 + k for k, word in enumerate(pronouns)}
        pairs = zip(self.texts, self.ends, strict=True)
        return [
            look_up(index, text, int(self.words[end - 1].istitle()))
            for text, end in pairs
        ]

    def fields(self) -> list[tuple[str, ...]]:
        """The `FIELDS` of each mention."""
        forms = shapes([word.replace("\n", " ") for word in self.words])
        padded = [*self.lower, "|"]
        return [
            (
                text if end - start < 4 else "",
                *(padded[i] for i in (start, end - 1, start - 1, end)),
                " ".join(forms[start:end][:3]),
                f"{turn % 2} {min(end - start, 6)}",
            )
            for text, (start, end), turn in zip(
                self.texts, self.spans, self.turns, strict=True
            )
        ]

    def antecedents(self, likely: Sequence[bool]) -> np.ndarray:
        """`[M, A]`, the latest first: the nearest, and far ones that share a word.

        A far one must be `likely`. The same text counts first, and then rare words.
        """
        counts, rows = collections.Counter(self.lower), []
        index: dict[str, list[int]] = collections.defaultdict(list)
        keys = [
            [f" {text}", *sorted(self._keys(m), key=counts.__getitem__)]
            for m, text in enumerate(self.texts)
        ]
        for m, own in enumerate(keys):
            if (passed := m - _NEAR - 1) >= 0 and likely[passed]:
                for key in keys[passed]:
                    index[key].append(passed)
            earlier = range(m - 1, -1, -1)[:ANTECEDENTS]
            far = (a for key in own for a in index[key][: -_EACH - 1 : -1])
            chosen = dict.fromkeys([*earlier[:_NEAR], *far, *earlier[_NEAR:]])
            rows.append(sorted([*chosen][:ANTECEDENTS], reverse=True))
        return padding.stack(rows, [ANTECEDENTS])

    def pairs(self, antecedents: np.ndarray) -> np.ndarray:
        """`[M, A, F]`, each from 0 to 7."""

        def both(values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
            return (own := np.asarray(values))[:, None], own[antecedents]

        def gap(values: ArrayLike) -> np.ndarray:
            return np.subtract(*both(values))

        words, places = _numbers(self.lower), np.arange(len(self.spans))
        (start, other_start), (end, other_end) = both(self.starts), both(self.ends)
        same = [_numbers(self.texts), words[self.starts], words[self.ends - 1]]
        names = [
            [words[i] for i in range(a, b)[:_KEYS] if self.words[i].istitle()]
            for a, b in self.spans
        ]
        own, other = both(padding.stack(names, [_KEYS]))
        shared = ((own[..., None] == other[..., None, :]).any(-1) & (own != NONE)).sum(
            -1
        )
        named = [(side != NONE).sum(axis=-1) for side in (own, other)]
        turns, quoted = gap(self.turns), both(self.turns % 2)[0]
        features = [
            _steps(gap(places), 2, 3, 4, 6, 10, 20, _NEAR + 1),
            _steps(gap(self.sentences), 1, 2, 3, 4, 7, 12, 30),
            _steps(start - other_end, 0, 1, 2, 4, 9, 25, 100),
            _bits(*(gap(values) == 0 for values in same)),
            _bits(shared > 0, shared == named[0], shared == named[1]),
            _bits(
                start == other_start,
                end <= other_end,
                gap(self.speakers[self.starts]) != 0,
            ),
            np.where(quoted, np.minimum(turns, 5 + turns % 2), 7),
            np.where(quoted, 7, np.minimum(turns, 3 + turns % 2)),
        ]
        return np.stack(features, axis=-1).astype(np.int8)

    def _keys(self, mention: int) -> list[str]:
        words = self.lower[slice(*self.spans[mention])]
        return [*dict.fromkeys(words[: _KEYS - 1] + words[-1:])]


def _turns(sentences: list[list[str]]) -> np.ndarray:
    """For each word, the quotations that have opened or closed: odd inside one."""
    turns, count = [], 0
    for words in sentences:
        for i, word in enumerate(words):
            if word in ('"', *_OPENING, *_CLOSING):
                # A straight mark may do either, and a sentence's ends put it right.
                either = i == 0 or (i < len(words) - 1 and not count % 2)
                opens = either if word == '"' else word in _OPENING
                count += opens != count % 2
            turns.append(count)
    return np.array(turns, int)


def _numbers(values: Sequence[str]) -> np.ndarray:
    """Equal for equal values."""
    index = dict(zip(values, itertools.count()))
    return np.array([index[value] for value in values], int)


def _steps(values: np.ndarray, *bounds: int) -> np.ndarray:
    return np.searchsorted(bounds, values, "right")


def _bits(*flags: np.ndarray) -> np.ndarray:
    return np.sum([flag << i for i, flag in enumerate(flags)], axis=0)
