"""From sentences to the arrays that the task takes."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.types import NONE
from hcjax._src.io import padding, spill
from hcjax._src.io.corpus import Cell, Corpus
from hcjax._src.io.features import Featurizer
from hcjax._src.problem.rows import tokens
from hcjax._src.tasks.entity_relation.candidates import overlaps
from hcjax._src.tasks.entity_relation.mentions import Text
from hcjax._src.tasks.entity_relation.task import Mentions


class Sentences(NamedTuple):
    """Attributes:
    texts: with their entities.
    words: any `[words, D]` features from a stage.
    costs: where the entities are a finder's candidates, `[E, K]` for each text.
    nested: whether candidates that share a word may then both be entities.
    """

    texts: list[Text]
    words: np.ndarray | None
    costs: Sequence[np.ndarray] = ()
    nested: bool = True

    def bucket(
        self, chosen: np.ndarray, size: int, featurizer: Featurizer, whole: bool
    ) -> Mentions:
        """Some of them, padded to `size` entities; and if `whole` with their words."""
        texts = [self.texts[i] for i in chosen]
        firsts = np.cumsum([0, *(len(text.words) for text in self.texts)])
        spans = [np.reshape(text.spans, (-1, 2)) for text in texts]
        ends = padding.stack(spans, [size, 2], 0)
        x = _written(texts, size, featurizer)
        entities = x.entities._replace(
            dense=self._means(firsts[chosen, None, None] + ends)
        )
        if self.costs:
            costs = [self.costs[i] for i in chosen]
            prior = padding.stack(costs, [size, costs[0].shape[1]], 0, np.float32)
            entities = entities._replace(prior=prior)
        if not self.nested:
            clashes = [overlaps(text.spans) for text in texts]
            x = x._replace(clashes=padding.stack(clashes, [size, size], False, bool))
        if whole:
            places = [np.arange(firsts[i], firsts[i + 1]) for i in chosen]
            longest = padding.group(np.diff(firsts)[chosen])[-1][0]
            rows = padding.stack(places, [longest])
            x = x._replace(words=tokens((self.words, None, None), rows), spans=ends)
        return x._replace(entities=entities)

    def _means(self, spans: np.ndarray) -> Any:
        """`[N, E, D]`, over the words of each of `[N, E, 2]` spans."""
        if self.words is None:
            return None
        means = spill.zeros((*spans.shape[:2], self.words.shape[1]), np.float16)
        for i, j in np.argwhere(spans[..., 0] < spans[..., 1]):
            means[i, j] = self.words[slice(*spans[i, j])].mean(axis=0, dtype="f")
        return means


def bags(texts: list[Text]) -> Corpus:
    """A bag of features for each cell of each sentence's `[E, E]`."""
    names = (
        sorted({*(text.entity(h) if h == t else text.pair(h, t))})
        for text in texts
        for h, t in itertools.product(range(len(text.order)), repeat=2)
    )
    cells: list[Cell] = [tuple((name, 1.0) for name in own) for own in names] or [()]
    return Corpus(np.array([len(cells)]), [None] * len(cells), {"bag": cells})


def _written(texts: list[Text], size: int, featurizer: Featurizer) -> Mentions:
    features = (None, featurizer(bags(texts))[0], None)
    counts, cells = [len(text.order) for text in texts], itertools.count()
    grids = [np.fromiter(cells, int, n * n).reshape(n, n) for n in counts]
    rows = padding.stack(grids, [size, size])
    pairs = np.where(np.eye(size, dtype=bool), NONE, rows).reshape(len(rows), -1)
    return Mentions(tokens(features, rows.diagonal(0, 1, 2)), tokens(features, pairs))
