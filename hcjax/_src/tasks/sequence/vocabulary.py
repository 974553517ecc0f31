"""From a corpus to arrays, by what was seen in training."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io import spans
from hcjax._src.io.corpus import Corpus, composed
from hcjax._src.io.features import Featurizer, templates
from hcjax._src.tasks.sequence.settings import SequenceSettings

FEW_NUMBERS = 100  # of a token, of which a window takes five times the memory


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """The labels and the features of a model.

    Attributes:
        labels: their names, in order.
        scheme: how they mark spans, if they do.
        featurizer: makes the sparse features.
        scales: `[D]`, the largest magnitude of each dense feature, if there are any.
        names: by field, the words or features that a model file keeps, one a line.
        at_hand: the same for all that this process has been given.
    """

    labels: tuple[str, ...]
    scheme: str | None
    featurizer: Featurizer
    scales: np.ndarray | None
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    at_hand: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def fit(cls, corpus: Corpus, settings: SequenceSettings) -> "Vocabulary":
        """The vocabulary of a training corpus."""
        scheme = spans.detect(corpus.split(corpus.labels))
        chosen = templates(corpus, settings.window, settings.affixes, settings.shape)
        featurizer = Featurizer.fit(corpus, chosen, settings.hash_bits)
        scales = None if corpus.dense is None else np.abs(corpus.dense).max(axis=0)
        unnamed = cls(_labels(corpus, scheme), scheme, featurizer, scales)
        return unnamed.with_names(corpus, settings.keep_words)

    def extended(self, corpus: Corpus, settings: SequenceSettings) -> "Vocabulary":
        """With the new labels and features of another training corpus at the end."""
        new = [
            y for y in _labels(corpus, self.scheme) if composed(y) not in self._index
        ]
        chosen = templates(corpus, settings.window, settings.affixes, settings.shape)
        featurizer = self.featurizer.extended(
            corpus, tuple(t for t in chosen if t.field not in self.columns[0])
        )
        labels = (*self.labels, *new)
        grown = dataclasses.replace(self, labels=labels, featurizer=featurizer)
        return grown.with_names(corpus, settings.keep_words)

    def settled(self, corpus: Corpus, s: SequenceSettings) -> SequenceSettings:
        """With what its training corpus says of the settings that were left open."""
        fields, numbers = self.columns
        few = not fields and numbers <= FEW_NUMBERS and not s.encoders
        s = s.settled(loss=self.usual_loss, dense_window=2 if few else 0)
        # A linear tagger misses new names, unless it learns what that costs.
        linear = not (s.encoders or s.hidden or s.pretrained or s.easy_first)
        usual = (
            s.algorithm == "hc_search" and s.policy_algorithm is None and not s.ranks
        )
        if linear and usual and s.loss == "span_errors":
            s = s.settled(policy_algorithm="aggrevate", miss_cost=8.0)
        s = s.settled(policy_algorithm="recurrent", miss_cost=4.0)
        for window, affixes, shape in [(2, 4, True), (0, 0, False)]:
            own = s.settled(window=window, affixes=affixes, shape=shape)
            chosen = templates(corpus, own.window, own.affixes, own.shape)
            if chosen == self.featurizer.templates:  # all the columns have the same
                return own
        return s

    @property
    def usual_loss(self) -> str:
        return "span_errors" if self.scheme else "hamming"

    def with_names(self, corpus: Corpus, keep: bool) -> "Vocabulary":
        """Able to name the features of a corpus; if `keep`, after saving too."""
        names = _names(corpus, self.names | self.at_hand)
        return dataclasses.replace(self, names=names if keep else {}, at_hand=names)

    def named(self) -> dict[int, str]:
        """What each row of the sparse features stands for, or else its number."""
        found = {1 + i: f"#{1 + i}" for i in range(len(self.featurizer.hashes))}
        for field, lines in (self.names | self.at_hand).items():
            if field in self.columns[0]:
                found |= self.featurizer.named(field, lines.split("\n"))
        return found

    def transitions(self, forbidden: Sequence[Any]) -> np.ndarray | None:
        """`[1 + K, 1 + K]`, which label may follow which, unless all may."""
        follows = np.ones((1 + len(self.labels),) * 2, bool)
        if self.scheme is not None:
            follows = spans.transitions(self.labels, self.scheme)
        for pair in forbidden:
            if (numbers := self.number(pair)).max() == len(self.labels):
                raise InputError(f"the model lacks a label of the transition {pair}")
            follows[tuple(1 + numbers)] = False
        return follows if self.scheme or forbidden else None

    @functools.cached_property
    def columns(self) -> tuple[tuple[str, ...], int]:
        """The names of the fields that it reads, and the number of dense features."""
        fields = dict.fromkeys(template.field for template in self.featurizer.templates)
        return tuple(fields), 0 if self.scales is None else len(self.scales)

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        return {composed(label): i for i, label in enumerate(self.labels)}

    def features(self, corpus: Corpus, steady: bool = False) -> tuple[Any, Any, Any]:
        """Each token's dense ones, sparse ids and their values. No label is read."""
        ids, values = self.featurizer(corpus, steady)
        dense = corpus.dense
        if self.scales is not None and dense is not None and dense.dtype != np.uint8:
            dense = dense / np.where(self.scales > 0, self.scales, 1).astype(np.float32)
        return dense, ids, values

    def valid(self, labels: Sequence[str | None]) -> Sequence[str | None]:
        """The labels, with each span spelled so that a policy can follow it."""
        return _valid(labels, self.scheme)

    def spelled(self, label: str | None) -> str | None:
        """A label as training spelled it, however its accents were typed."""
        k = self._number(label)
        return self.labels[k] if 0 <= k < len(self.labels) else label

    def number(self, labels: Sequence[str | None]) -> np.ndarray:
        """The index of each label: K for one that is not known, and -1 for None."""
        index = {label: self._number(label) for label in set(labels)}
        return np.fromiter(map(index.__getitem__, labels), np.int32, len(labels))

    def _number(self, label: str | None) -> int:
        return self._index.get(composed(label), len(self.labels)) if label else NONE

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for the model file."""
        return {
            "labels": list(self.labels),
            "scheme": self.scheme,
            **self.featurizer.to_dict(),
            "scales": self.scales,
            "names": self.names,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Vocabulary":
        """The inverse of `to_dict`."""
        labels, featurizer = tuple(saved["labels"]), Featurizer.from_dict(saved)
        return cls(labels, saved["scheme"], featurizer, saved["scales"], saved["names"])


def _names(corpus: Corpus, known: dict[str, str]) -> dict[str, str]:
    found = dict(known)
    for field, cells in corpus.fields.items():
        kinds = set(cells)
        own = [cell for cell in kinds if isinstance(cell, str)]
        own += {name for bag in kinds if isinstance(bag, tuple) for name, _ in bag}
        names = (name.replace("\n", " ") for name in own)
        found[field] = "\n".join(
            sorted({*known.get(field, "").split("\n"), *names} - {""})
        )
    return found


def _labels(corpus: Corpus, scheme: str | None) -> tuple[str, ...]:
    names = {y for own in corpus.split(corpus.labels) for y in _valid(own, scheme) if y}
    if scheme is not None and None in corpus.labels:  # a span may start in a gap
        known = [label or "O" for label in corpus.labels]
        names |= set(spans.repair(known, scheme))
    if scheme and scheme not in ("iob1", "iob2"):  # so that a span can always close
        for kind in {spans.parse(name)[1] for name in names - {"O"}}:
            names |= {*spans.repair([letter + kind for letter in "BBI"], scheme)}
    return tuple(sorted({composed(name): name for name in sorted(names)}.values()))


def _valid(labels: Any, scheme: str | None) -> Sequence[str | None]:
    if scheme is None or None in labels:
        return labels
    strays = any(y != "O" == spans.parse(y)[0] for y in set(labels))
    return labels if strays else spans.repair(labels, scheme)
