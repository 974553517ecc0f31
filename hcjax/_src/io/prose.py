"""Plain text as sentences of words that know their places."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from hcjax._src.io import sentences, tokenizer


class Reading(NamedTuple):
    """How a model reads plain text.

    Attributes:
        inputs: maps a text's sentences of words to an estimator's inputs: one for each
            sentence, or one for all.
        found: maps an output to a part of an annotation; see `Prose.annotation`.
        keys: of its lists.
    """

    inputs: Callable[[list[list[str]]], list[Any]]
    found: Callable[[Any], dict[str, list[Any]]]
    keys: tuple[str, ...] = ()


class Prose(NamedTuple):
    """Attributes:
    text: as it was given.
    sentences: for each of their words, its first character and the one after its last.
    """

    text: str
    sentences: list[list[tuple[int, int]]]

    @classmethod
    def of(cls, text: str, language: str) -> "Prose":
        """By the rules of a language, which is named by its code."""
        found = sentences.split(text, tokenizer.lines(text, language))
        return cls(text, [[(t.start, t.end) for t in own] for own in found])

    @property
    def words(self) -> list[list[str]]:
        """Those of each sentence."""
        return [[self.text[a:b] for a, b in own] for own in self.sentences]

    def annotation(
        self, keys: Iterable[str], parts: Iterable[dict[str, list[Any]]]
    ) -> dict[str, Any]:
        """Joins what a task found, in sentences in turn or else in the whole text.

        Args:
            keys: the lists that the task fills, beside `sentences` and `tokens`.
            parts: each may have `tokens`, a dict for each word; `entities`, whose
                `start` and `end` count its words; `relations`, whose `head` and `tail`
                count its entities; and `clusters` of such spans of words.
        """
        places = [*itertools.chain(*self.sentences)]

        def at(start: int, end: int) -> dict[str, Any]:
            a, b = places[start][0], places[end - 1][1]
            return {"start": a, "end": b, "text": self.text[a:b]}

        bounds = [0, *itertools.accumulate(map(len, self.sentences))]
        found: dict[str, Any] = {
            "sentences": [*itertools.starmap(at, itertools.pairwise(bounds))],
            "tokens": [at(i, i + 1) for i in range(len(places))],
            **{key: [] for key in keys},
        }
        for first, part in zip(bounds, parts, strict=False):
            before = len(found.get("entities", ()))
            for i, more in enumerate(part.get("tokens", ()), first):
                (token := found["tokens"][i]).update(more)
                if "head" in more:  # from 1 in its sentence, and 0 is the root
                    token["head"] = first + more["head"] - 1 if more["head"] else None
            for e in part.get("entities", ()):
                found["entities"].append(e | at(first + e["start"], first + e["end"]))
            for r in part.get("relations", ()):
                ends = {end: before + r[end] for end in ("head", "tail")}
                found["relations"].append(r | ends)
            for cluster in part.get("clusters", ()):
                found["clusters"].append([at(first + a, first + b) for a, b in cluster])
        return found
