"""From a corpus to arrays, by what was seen in training."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hcjax._src.core.types import NONE, Gold, Tokens
from hcjax._src.data import spans
from hcjax._src.data.corpus import Corpus, composed
from hcjax._src.data.features import Featurizer, templates
from hcjax._src.data.padding import Rows
from hcjax._src.pipeline.problems.rows import tokens
from hcjax._src.pipeline.settings import Settings


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """The labels and the features of a model.

    Attributes:
        labels: their names, in order.
        scheme: how they mark spans, if they do.
        featurizer: makes the sparse features.
        scales: `[D]`, the largest magnitude of each dense feature, if there are any.
    """

    labels: tuple[str, ...]
    scheme: str | None
    featurizer: Featurizer
    scales: np.ndarray | None

    @classmethod
    def fit(cls, corpus: Corpus, settings: Settings) -> "Vocabulary":
        """The vocabulary of a training corpus."""
        scheme = spans.detect(corpus.split(corpus.labels))
        names = set(filter(None, _spelled(corpus, scheme)))
        if scheme in ("bioes", "bilou"):  # so that a span can always open, and close
            for kind in {spans.parse(name)[1] for name in names - {"O"}}:
                names |= {*spans.repair([letter + kind for letter in "BBI"], scheme)}
        chosen = templates(corpus, settings.window, settings.affixes, settings.shape)
        featurizer = Featurizer.fit(corpus, chosen, settings.hash_bits)
        scales = None if corpus.dense is None else np.abs(corpus.dense).max(axis=0)
        labels = sorted({composed(name): name for name in sorted(names)}.values())
        return cls(tuple(labels), scheme, featurizer, scales)

    @property
    def columns(self) -> tuple[tuple[str, ...], int]:
        """The names of the fields that it reads, and the number of dense features."""
        fields = dict.fromkeys(template.field for template in self.featurizer.templates)
        return tuple(fields), 0 if self.scales is None else len(self.scales)

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        return {composed(label): i for i, label in enumerate(self.labels)}

    def inputs(self, corpus: Corpus, buckets: Sequence[Rows]) -> list[Tokens]:
        """The input arrays of each bucket. The labels are not read."""
        ids, values = self.featurizer(corpus)
        dense = corpus.dense
        if self.scales is not None and dense is not None and dense.dtype != np.uint8:
            dense = dense / np.where(self.scales > 0, self.scales, 1).astype(np.float32)

        return [tokens((dense, ids, values), rows.tokens) for rows in buckets]

    def golds(self, corpus: Corpus, buckets: Sequence[Rows]) -> list[Gold]:
        """The gold output of each bucket. A label that training never saw is K."""
        numbers = self.number(_spelled(corpus, self.scheme))
        weights = (numbers != NONE).astype(np.float32)
        if corpus.weights is not None:
            weights *= corpus.weights
        pairs: Any = [
            (r.gather(numbers, NONE), r.own * r.gather(weights)) for r in buckets
        ]
        return [Gold(*pair) for pair in pairs]

    def number(self, labels: Sequence[str | None]) -> np.ndarray:
        """The index of each label: K for one that is not known, and -1 for None."""
        index = {
            label: self._index.get(composed(label), len(self.labels)) if label else NONE
            for label in set(labels)
        }
        return np.fromiter(map(index.__getitem__, labels), np.int32, len(labels))

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for the model file."""
        return {
            "labels": list(self.labels),
            "scheme": self.scheme,
            **self.featurizer.to_dict(),
            "scales": self.scales,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Vocabulary":
        """The inverse of `to_dict`."""
        featurizer = Featurizer.from_dict(saved)
        return cls(tuple(saved["labels"]), saved["scheme"], featurizer, saved["scales"])


def _spelled(corpus: Corpus, scheme: str | None) -> Sequence[str | None]:
    """The labels, with each span spelled validly, so that a policy can follow them."""
    if scheme is None:
        return corpus.labels
    spelled: list[str | None] = []
    for labels in corpus.split(corpus.labels):
        spelled += labels if None in labels else spans.repair(labels, scheme)
    return spelled
