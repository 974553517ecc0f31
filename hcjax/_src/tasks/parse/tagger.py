"""A linear tagger of parts of speech, for sentences that come without them."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
import optax

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import bind, init
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.types import NONE, Array, Params, Tokens
from hcjax._src.io.corpus import Corpus
from hcjax._src.io.features import Featurizer, templates
from hcjax._src.nn.tokens import TokenLinear
from hcjax._src.problem.rows import tokens
from hcjax._src.training import batches
from hcjax._src.training.fit import fit
from hcjax._src.training.learner import Learner, Metrics

_ROW, _BATCH, _EPOCHS = 32, 16, 4  # words, rows and passes
_UPDATES = 50  # the least, which little data takes more passes for
_ADAGRAD = optax.adagrad(0.3, initial_accumulator_value=1e-6)


@dataclasses.dataclass(frozen=True)
class Tagger:
    """Reads a window of words, and any dense features of the middle one.

    Attributes:
        size: the number of tags.
        featurizer: of the words.
        params: None until it is trained.
    """

    size: int
    featurizer: Featurizer
    params: Params = None

    @classmethod
    def of(cls, corpus: Corpus, size: int) -> Self:
        """Untrained, with the features of a training corpus."""
        return cls(size, Featurizer.fit(corpus, templates(corpus, 1, 4, True)))

    def trained(
        self,
        corpus: Corpus,
        dense: np.ndarray | None,
        tags: np.ndarray,
        report: Callable[[Metrics], None] | None,
    ) -> Self:
        """On a tag for each word, or -1. It goes on from any parameters that it has."""
        rows, key = _rows(len(tags)), jax.random.key(0)
        data = self._tokens(corpus, dense), np.where(rows < 0, NONE, tags[rows])
        start = self.params or init(self._module, key, *batches.first(data))
        epochs = max(_EPOCHS, _UPDATES // -(-len(rows) // _BATCH))
        learner = Learner(
            self._module, _ADAGRAD, epochs=epochs, batch_size=_BATCH, report=report
        )
        params = jax.device_get(fit(key, learner, start, _loss, data))
        return dataclasses.replace(self, params=params)

    def __call__(self, corpus: Corpus, dense: np.ndarray | None) -> np.ndarray:
        """The tag of each word."""
        best = closure(_best, bind(self._module, self.params))
        (found,) = batches.apply(best, self._tokens(corpus, dense))
        return found.ravel()[: len(corpus.labels)]

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for the model file."""
        return vars(self) | {"featurizer": self.featurizer.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        featurizer = Featurizer.from_dict(saved["featurizer"])
        return cls(saved["size"], featurizer, saved["params"])

    @property
    def _module(self) -> nn.Module:
        return _Linear(self.size, len(self.featurizer.hashes))

    def _tokens(self, corpus: Corpus, dense: np.ndarray | None) -> Tokens:
        return tokens((dense, *self.featurizer(corpus)), _rows(len(corpus.labels)))


class _Linear(nn.Module):
    size: int
    num_features: int

    @nn.compact
    def encode(self, x: Tokens) -> Array:
        """`[T, K]`, minus the log of each tag's chance."""
        if x.dense is not None:  # as long as a few sparse features, as suits AdaGrad
            x = x._replace(dense=x.dense * (4 / x.dense.shape[-1] ** 0.5))
        return -jax.nn.log_softmax(TokenLinear(self.size, self.num_features)(x))

    def score(self, table: Array, y: Array) -> Array:
        return (table * jax.nn.one_hot(y, self.size)).sum()


def _rows(count: int) -> np.ndarray:
    """The words in turn, whatever their sentences."""
    return (
        np.append(np.arange(count), [NONE] * (-count % _ROW))
        .astype(int)
        .reshape(-1, _ROW)
    )


def _loss(scorer: Scorer, key: Array, example: tuple[Tokens, Array]) -> Array:
    return scorer.score(scorer.encode(example[0]), example[1])


def _best(scorer: Scorer, x: Tokens) -> Array:
    return scorer.encode(x).argmin(axis=1)
