"""From texts to the sentences that a T5 reads, and from its pieces back to texts."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hcjax._src.problem.doubts import some
from hcjax._src.tasks.translate import (
    entries,
    omissions,
    placeholders,
    sentences,
    spelling,
)
from hcjax._src.tasks.translate.entries import Entry
from hcjax._src.tasks.translate.pairs import Pair
from hcjax._src.tasks.translate.placeholders import Placeholder
from hcjax._src.tasks.translate.vocabulary import Vocabulary

_SHORT, _LONG = 0.6, 8  # of a source's pieces, where it has so many


class Segment(NamedTuple):
    """A sentence.

    Attributes:
        owner: the index of its text.
        text: as it was given.
        source, target: with placeholders.
        placeholders: those.
        terms: the entries of a glossary that bear on it.
    """

    owner: int
    text: str
    source: str
    target: str
    placeholders: list[Placeholder]
    terms: Sequence[Entry] = ()


class Translated(str):
    """A translation, which knows what may be wrong with it."""

    faults: list[str]

    @classmethod
    def of(cls, text: str, faults: list[str]) -> Self:
        found = cls(text)
        found.faults = faults
        return found


def cut(vocabulary: Vocabulary, pairs: Sequence[Pair]) -> list[Segment]:
    """At least one for each pair, in order."""
    found = []
    for i, pair in enumerate(pairs):
        texts = sentences.split(pair.source)
        targets = sentences.split_like(pair.target, texts)
        for text, target in zip(texts, targets, strict=True):
            source, held = placeholders.put(text, vocabulary.unknown(text))
            target = placeholders.put_alike(target, held)
            found.append(Segment(i, text, source, target, held))
    return found


class Writer(NamedTuple):
    """Attributes:
    vocabulary, end: the T5's, and the piece that ends a text.
    spellings: of the training targets.
    named: whether a capital marks a name, which a translation should have.
    """

    vocabulary: Vocabulary
    end: int
    spellings: spelling.Spellings
    named: bool

    def texts(self, segments: list[Segment], outputs: list[np.ndarray]) -> list[str]:
        """One for each owner, from the pieces of each segment."""
        parts: dict[int, list[Translated]] = {}
        for segment, pieces in zip(segments, outputs, strict=True):
            parts.setdefault(segment.owner, []).append(self._sentence(segment, pieces))
        return [
            Translated.of(sentences.joined(own), [f for s in own for f in s.faults])
            for own in parts.values()
        ]

    def _sentence(self, segment: Segment, pieces: np.ndarray) -> Translated:
        held = segment.placeholders
        words = placeholders.restored(
            segment.source, [p._replace(text=" ") for p in held]
        )
        if not segment.text or (held and not any(map(str.isalnum, words))):
            return Translated.of(segment.text, [])
        known = [segment.source, *(e.target for e in segment.terms if not e.forbidden)]
        spelled = self.vocabulary.spell(pieces)
        text, unsure = spelling.filled(self.vocabulary, spelled, known, self.spellings)
        text = placeholders.restored(text, held)

        faults = _disobeyed(segment.terms, text)
        if lost := self._lost(segment, words, text):
            faults.append(f"lacks {some(lost, len(lost))}")
        if unsure:
            faults.append(
                f"has a character in {some(unsure)} that the model can't spell"
            )
        size = len(self.vocabulary.split([segment.source])[0])
        if self.end not in pieces:
            faults.append("ran out of room, and ends there")
        elif size >= _LONG and pieces.tolist().index(self.end) < _SHORT * size:
            faults.append("is much shorter than its source")
        return Translated.of(text, faults)

    def _lost(self, segment: Segment, words: str, text: str) -> list[str]:
        """`words` are the source's, without what placeholders stand for."""
        wanted = [each.text for each in segment.placeholders]
        if self.named:
            wanted += omissions.names(self.vocabulary, words)
        lost = omissions.lacking(wanted, text) + omissions.numbers_and_symbols(
            words, text
        )
        replaced = " ".join(e.source for e in segment.terms if not e.forbidden).lower()
        return [each for each in lost if each.lower() not in replaced.split()]


def _disobeyed(terms: Sequence[Entry], text: str) -> list[str]:
    """The pieces obey a glossary, but what is put back among them may not."""
    missing = [
        forms[0]
        for forms in entries.required(terms)
        if not any(entries.holds(entry, text) for entry in forms)
    ]
    banned = [
        entry for entry in terms if entry.forbidden and entries.holds(entry, text)
    ]
    return [f"breaks line {e.line + 1} of the glossary" for e in missing + banned]
