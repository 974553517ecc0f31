"""A network that weighs every type for every span of a row of words."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from hcjax._src.core.factors import shift
from hcjax._src.core.types import Array, Tokens
from hcjax._src.nn.embedding import Embedding, thinned

_LAYERS = 2
_NEVER = 1e4  # the cost of a span that reaches over padding
_RANK = 32  # of the product of a span's two ends


class WordStates(nn.Module):
    """`[T, size]`. Each layer sees a word further on both sides, up to padding."""

    num_features: int
    size: int
    dropout: float

    @nn.compact
    def __call__(self, x: Tokens) -> Array:
        def activated(values: Array) -> Array:
            units = nn.relu(nn.LayerNorm()(values)) * x.mask[:, None]
            return thinned(self, self.dropout / 2, units)

        states = Embedding(self.size, self.num_features, self.dropout)(x)
        for _ in range(_LAYERS):
            units = activated(states)
            around = [shift(units, offset, 0) for offset in (-1, 0, 1)]
            states += nn.Dense(self.size)(jnp.hstack(around))
        return activated(states)


class SpanScorer(nn.Module):
    """Each span is judged alone, so spans may nest. None reaches over padding.

    Attributes:
        num_types: K. Label K is for no span.
        longest: L, the most words of a span.
        num_features: the largest id of a sparse feature.
        hidden, dropout: of the words' states.
    """

    num_types: int
    longest: int
    num_features: int = 0
    hidden: int = 128
    dropout: float = 0.4

    @nn.compact
    def encode(self, x: Tokens) -> Array:
        """`[T, L, K + 1]`, minus the log chances, by first word and length less 1."""
        states = WordStates(self.num_features, self.hidden, self.dropout)(x)
        first, length = jnp.arange(len(states))[:, None], jnp.arange(self.longest)
        last = jnp.minimum(first + length, len(states) - 1)

        def layer(size: int) -> Array:
            return nn.Dense(size, kernel_init=nn.initializers.normal(0.02))(states)

        def within(values: Array) -> Array:
            sums = values.cumsum(axis=0)
            return sums[last] - (sums - values)[first]

        # Whether it is a span at all, and then what speaks for each type.
        fit = (layer(_RANK) @ layer(_RANK).T)[first, last] / _RANK**0.5
        fit += layer(self.longest) + layer(self.longest)[last, length]
        fit -= within(nn.softplus(layer(1)))[..., 0]
        types = layer(self.num_types)[first] + layer(self.num_types)[last]
        types += within(layer(self.num_types)) / (1 + length[:, None])

        whole = (within(1 - x.mask) == 0) & (first + length < len(states))
        logits = jnp.where(whole[..., None], fit[..., None] + types - 2, -_NEVER)
        return -jax.nn.log_softmax(jnp.pad(logits, ((0, 0), (0, 0), (0, 1))))

    def score(self, table: Array, y: Array) -> Array:
        """Of the labels `[T, L]`. One of -1 adds nothing, nor one that can't be."""
        chosen = y[..., None] == jnp.arange(self.num_types + 1)
        return table.sum(where=chosen & (table < _NEVER))
