"""Finding typed spans, which may nest, in texts of any length.

A network is too good on the texts that it learned from, and a policy that read its
scores there would learn to trust them blindly. So there are several, each of which
never sees one fold of the texts. A training text gets the scores of that one, and any
other text their mean.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import optax
import xxhash

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import bind, init
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import take
from hcjax._src.core.types import NONE, Array, Params, Tokens
from hcjax._src.io import padding
from hcjax._src.io.corpus import Corpus
from hcjax._src.io.features import Featurizer, templates
from hcjax._src.nn.spans import SpanScorer
from hcjax._src.problem.rows import tokens
from hcjax._src.training import batches
from hcjax._src.training.fit import fit
from hcjax._src.training.learner import Learner

Span = tuple[int, int]  # its first word, and the one after its last
Passage = Sequence[Sequence[str]]  # a text's sentences. No span lies in two

LONGEST = 48  # words of a span
FOLDS = 4
_DOUBTFUL = 0.01  # the least chance of a span that is handed on
_MARGIN = 8  # words of context, where a sentence is cut
_BATCH, _WORDS = 512, 600_000  # words in one, and to see in all if the epochs allow
_EPOCHS, _UPDATES = (4, 12), 100  # the bounds, unless more are needed for the updates
_ADAM = optax.chain(optax.clip_by_global_norm(20.0), optax.adam(0.004))


class Found(NamedTuple):
    """A text's E candidates, in its order. They may nest, and never cross.

    Attributes:
        spans: counted through the whole text.
        costs: `[E, K + 1]`, minus the log chance of each type, and last of none.
    """

    spans: list[Span]
    costs: np.ndarray

    def likeliest(self, most: int) -> "Found":
        """At most so many of them."""
        kept = np.sort(np.argsort(-self.costs[:, -1], kind="stable")[:most])
        return Found([self.spans[i] for i in kept], self.costs[kept])


@dataclasses.dataclass(frozen=True)
class Finder:
    """Attributes:
    num_types: K.
    longest: the most words of a span.
    featurizer: of the words.
    members: the networks' parameters, stacked; or None until they are trained.
    """

    num_types: int
    longest: int
    featurizer: Featurizer
    members: Params = None

    @classmethod
    def of(cls, texts: Sequence[Passage], num_types: int, longest: int) -> Self:
        """Untrained, with the features of the training texts."""
        corpus = _corpus(texts)
        featurizer = Featurizer.fit(corpus, templates(corpus, 0, 3, True))
        return cls(num_types, min(longest, LONGEST), featurizer)

    def trained(
        self,
        key: Array,
        texts: Sequence[Passage],
        dense: np.ndarray | None,
        marked: Sequence[Mapping[Span, int]],
        learner: Callable[..., Learner] = Learner,
    ) -> Self:
        """It goes on from any parameters that it has.

        Args:
            key: a random key.
            texts: to learn from.
            dense: any `[words, D]` features of theirs.
            marked: each text's spans with their types, or -1 where that is unknown.
            learner: makes a `Learner`, with any report and checkpoints.
        """
        corpus, folds = _corpus(texts), np.array([*map(fold, texts)])
        features = (dense, *self.featurizer(corpus))
        labels = np.full((len(corpus.labels), self.longest), self.num_types, np.int16)
        for first, spans in zip(_firsts(texts), marked, strict=False):
            for (start, end), kind in spans.items():
                labels[first + start, end - start - 1 : end - start] = kind

        members = []
        for i, own in enumerate(batches.keys(batches.generator(key), FOLDS)):
            others = (folds != i) & (np.diff(_firsts(texts)) > 0)
            rows = self._rows(texts, others | (not others.any()))
            y = np.where(rows.own[..., None], labels[rows.tokens], NONE)
            data = tokens(features, rows.tokens), y
            size = _BATCH // rows.tokens.shape[1]
            epochs = int(np.clip(round(_WORDS / rows.tokens.size), *_EPOCHS))
            epochs = max(epochs, _UPDATES // math.ceil(len(y) / size))
            start = self.members and take(self.members, i)
            start = start or _initial(self._module, own, *batches.first(data))
            how = learner(self._module, _ADAM, epochs=epochs, batch_size=size)
            members.append(jax.device_get(fit(own, how, start, _loss, data)))
        stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *members)
        return dataclasses.replace(self, members=stacked)

    def __call__(
        self, texts: Sequence[Passage], dense: np.ndarray | None, seen: Sequence[bool]
    ) -> list[Found]:
        """The candidates of each text. `seen` says which of them it was trained on."""
        features = (dense, *self.featurizer(_corpus(texts)))
        judges, firsts = np.where(seen, [*map(fold, texts)], NONE), _firsts(texts)
        found: list[dict[Span, np.ndarray]] = [{} for _ in texts]
        for i in np.unique(judges[np.diff(firsts) > 0]):
            rows = self._rows(texts, judges == i)
            members = self.members if i == NONE else take(self.members, i[None])
            run = closure(_likeliest, members, module=self._module)
            inputs = tokens(features, rows.tokens), rows.own
            ((places, costs),) = batches.apply(run, inputs)
            row, rank = np.nonzero(costs[..., -1] > -np.log1p(-_DOUBTFUL))
            place, length = np.divmod(places[row, rank], self.longest)
            words = rows.tokens[row, place]
            owners = firsts.searchsorted(words, "right") - 1
            starts = words - firsts[owners]
            spans = zip(starts.tolist(), (starts + length + 1).tolist(), strict=True)
            for owner, span, own in zip(owners, spans, costs[row, rank], strict=True):
                found[owner][span] = own
        return [uncrossed(costs, self.num_types + 1) for costs in found]

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for the model file."""
        return vars(self) | {"featurizer": self.featurizer.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        own: Any = saved | {"featurizer": Featurizer.from_dict(saved["featurizer"])}
        return cls(**own)

    @property
    def _module(self) -> SpanScorer:
        return SpanScorer(self.num_types, self.longest, len(self.featurizer.hashes))

    def _rows(self, texts: Sequence[Passage], chosen: np.ndarray) -> padding.Rows:
        """The sentences of some texts, packed. A long one overlaps itself in windows.

        A row answers for the spans that start at its own words, and holds them whole.
        """
        width = int(padding.padded(np.array(2 * self.longest + 3 * _MARGIN)))
        step, windows = width - self.longest - 2 * _MARGIN, []
        for i, first in zip(
            np.flatnonzero(chosen), _firsts(texts)[:-1][chosen], strict=True
        ):
            ends = first + np.cumsum([0, *map(len, texts[int(i)])])
            for start, end in itertools.pairwise(ends.tolist()):
                size = width if end - start <= width else step
                for own in range(start, end, size):
                    words = np.arange(max(own - _MARGIN, start), end)[:width]
                    windows.append((words, (words < own) | (words >= own + size)))
        lengths = np.array([len(words) for words, _ in windows])
        *places, rows = padding.best_fit(lengths, np.full(len(windows), width), gap=1)
        words, margins = np.full((2, len(rows), width), NONE)
        for window, row, offset in zip(windows, *places, strict=True):
            into = row, slice(offset, offset + len(window[0]))
            words[into], margins[into] = window
        return padding.Rows(words, margins != 0)


def uncrossed(costs: dict[Span, np.ndarray], labels: int) -> Found:
    """Of two spans that overlap without nesting, the likelier one stays."""
    kept: list[Span] = []
    ends: dict[int, int] = {}  # the furthest of those kept, by a span's other end
    starts: dict[int, int] = {}
    for start, end in sorted(costs, key=lambda span: (-costs[span][-1], span)):
        inside = range(start + 1, end)
        if all(ends.get(i, i) <= end and starts.get(i, i) >= start for i in inside):
            kept.append((start, end))
            ends[start] = max(ends.get(start, end), end)
            starts[end] = min(starts.get(end, start), start)
    table = np.array([costs[span] for span in sorted(kept)], np.float32)
    return Found(sorted(kept), table.reshape(-1, labels))


def digest(text: Passage) -> int:
    """Equal for equal texts, in any run."""
    return xxhash.xxh3_64_intdigest("\n".join(map(" ".join, text)).encode())


def fold(text: Passage) -> int:
    """The member that never sees a text, nor a copy of it, nor in a warm start."""
    return digest(text) % FOLDS


def _corpus(texts: Sequence[Passage]) -> Corpus:
    words = [word for text in texts for sentence in text for word in sentence]
    return Corpus(np.diff(_firsts(texts)), [None] * len(words), {"word": words})


def _firsts(texts: Sequence[Passage]) -> np.ndarray:
    """The number of words before each text, and then of all."""
    return np.cumsum([0, *(sum(map(len, text)) for text in texts)])


_initial = jax.jit(init, static_argnums=0)


def _loss(scorer: Scorer, key: Array, example: tuple[Tokens, Array]) -> Array:
    return scorer.score(scorer.encode(example[0]), example[1])


def _likeliest(
    members: Params, row: tuple[Tokens, Array], *, module: SpanScorer
) -> tuple[Array, Array]:
    """The places and the costs of twice as many spans as the row has words."""
    x, own = row
    tables = jax.lax.map(lambda params: bind(module, params).encode(x), members)
    costs = -jax.nn.log_softmax(-tables.mean(axis=0)) * own[:, None, None]
    costs = jax.lax.collapse(costs, 0, 2)
    places = jax.lax.top_k(costs[:, -1], min(2 * len(own), len(costs)))[1]
    return places, costs[places]
