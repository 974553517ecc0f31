"""The policy and the ranker of label sets. Their input is `Tokens` with one token."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp

from hcjax._src.core.factors import Tally, Terms, total
from hcjax._src.core.types import Array, Tokens
from hcjax._src.models.tokens import token_layer

_zeros = nn.initializers.zeros_init()
_SURE = 1e4
_SIZES = 16  # larger sets share the terms of the largest of these


class MultilabelPolicy(nn.Module):
    """A classifier chain: it sees the features, and the labels chosen so far.

    Attributes:
        num_labels: L.
        num_features: the largest id of a sparse feature.
        chain: whether it sees those labels, or predicts independently.
        threshold: outside training, a label is chosen if its score is below this.
        nonempty: outside training, the label that the features favour most is chosen
            if none has been when its turn comes.
        hidden: units of a hidden layer over the features, or 0 to be linear.
        shared: whether the labels share that layer, or each has its own.
        dropout: the share of the features that training hides.
    """

    num_labels: int
    num_features: int = 0
    chain: bool = True
    threshold: float = 0.0
    nonempty: bool = False
    hidden: int = 0
    shared: bool = True
    dropout: float = 0.0

    def setup(self) -> None:
        size = self.num_labels
        self.layer = token_layer(
            size, self.num_features, self.hidden, self.dropout, self.shared
        )
        self.earlier = self.param("earlier", _zeros, (size, size))

    def encode(self, x: Tokens) -> tuple[Array, Array]:
        """`[L]`, what the features alone say, and the label that they favour."""
        scores = self.layer(x)[0]
        return scores, scores.argmin()

    def score(
        self, encoded: tuple[Array, Array], features: tuple[Array, Array]
    ) -> Array:
        """The scores of leaving a label out, and of choosing it."""
        (scores, favourite), (t, y) = encoded, features
        score = scores[t] + (jnp.asarray(self.earlier)[t] @ y if self.chain else 0)
        if not self.has_rng("dropout"):
            needed = self.nonempty & (t == favourite) & ~y.any()
            score -= self.threshold + _SURE * needed
        return jnp.stack([0.0, score])


class MultilabelRanker(nn.Module):
    """Sums terms of the features with each label and with the set's size, and of pairs.

    Attributes:
        num_labels: L.
        num_features: the largest id of a sparse feature.
        order: 0 leaves the pairs out.
        input_order: at 1, the size's term depends on the features.
        ngram_scale: the value of a pair of labels as a feature.
        hidden: units of a hidden layer over the features, or 0 to be linear.
        dropout: the share of the features that training hides.
    """

    num_labels: int
    num_features: int = 0
    order: int = 1
    input_order: int = 0
    ngram_scale: float = 1.0
    hidden: int = 0
    dropout: float = 0.0

    @nn.compact
    def encode(self, x: Tokens) -> tuple[Array, Array, Array | None]:
        """The terms of labels `[L]`, of sizes, and of pairs `[L, L]`."""
        size = self.num_labels
        sizes = self.param("sizes", _zeros, (min(1 + size, _SIZES),))
        outputs = size + (len(sizes) if self.input_order else 0)
        scores = token_layer(outputs, self.num_features, self.hidden, self.dropout)(x)[
            0
        ]
        if self.input_order:
            sizes += scores[size:]
        if not self.order:
            return scores[:size], sizes, None
        pairs = jnp.triu(self.param("pairs", _zeros, (size, size)), 1)
        return scores[:size], sizes, self.ngram_scale * (pairs + pairs.T)

    def factors(self, encoded: Any) -> list[Terms]:
        """The score as a sum of terms."""
        scores, sizes, pairs = encoded

        def term(sums: Array) -> Array:
            return sums[..., 0] + sizes.take(jnp.int32(sums[..., 1]), mode="clip")

        tally = Tally(jnp.stack([scores, jnp.ones_like(scores)], axis=1), term)
        return [tally] if pairs is None else [tally, _Pairs(pairs)]

    def score(self, encoded: Any, y: Array) -> Array:
        """The score of the set `y` `[L]`."""
        return total(self.factors(encoded), y)


class _Pairs(NamedTuple):
    """A term for each pair in a set. `table` is symmetric, and 0 on its diagonal."""

    table: Array

    def total(self, y: Array) -> Array:
        return ((y @ self.table) * y).sum() / 2

    def changes(self, y: Array, labels: Array) -> Array:
        return (labels - y[:, None]) * (y @ self.table)[:, None]
