"""The opinion of a network that reads the sentence, and weighs every pair at once."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from hcjax._src.core.types import Array
from hcjax._src.nn.embedding import Embedding, thinned
from hcjax._src.nn.spans import WordStates
from hcjax._src.tasks.entity_relation.task import Mentions


class RelationNetwork(nn.Module):
    """Minus the log of the chance of each pair's relation, whatever their types are.

    The policy decides a type before it meets the relations. This knows of a relation
    that a wrong type, or a rejected candidate, would rule out.

    Attributes:
        num_relations: R, apart from none.
        num_features: the largest id of a sparse feature.
        hidden, dropout: of its layers.
    """

    num_relations: int
    num_features: int = 0
    hidden: int = 128
    dropout: float = 0.3

    @nn.compact
    def encode(self, x: Mentions) -> Array:
        """`[E, E, 1 + R]`."""
        assert x.words is not None and x.spans is not None
        size, count = self.hidden, len(x.spans)
        states = WordStates(0, size, self.dropout)(x.words)
        (starts, ends), places = x.spans.T, jnp.arange(len(states))

        def mean(values: Array, start: Array, end: Array) -> Array:
            inside = (start[..., None] <= places) & (places < end[..., None])
            return inside / jnp.maximum(inside.sum(axis=-1, keepdims=True), 1) @ values

        own = [states[starts], states[ends - 1], mean(states, starts, ends)]
        if (prior := x.entities.prior) is not None:
            own.append(4 * jnp.exp(-prior))
        heads, tails = jnp.split(nn.Dense(4 * size)(jnp.hstack(own)), 2, axis=1)
        gap = jnp.minimum(ends[:, None], ends), jnp.maximum(starts[:, None], starts)
        units = mean(nn.Dense(size)(states), *gap)
        units += heads[:, None, :size] + tails[:, :size]
        units += heads[:, None, size:] * tails[:, size:]
        written = Embedding(16, self.num_features, 0.5)(x.pairs)
        units += nn.Dense(size)(written).reshape(count, count, size)
        units = thinned(self, self.dropout / 2, nn.relu(units))
        return -jax.nn.log_softmax(nn.Dense(1 + self.num_relations)(units))

    def score(self, table: Array, y: Array) -> Array:
        """A label of -1 adds nothing."""
        chosen = y[..., None] == jnp.arange(table.shape[-1])
        return table.sum(where=chosen & ~jnp.eye(len(y), dtype=bool)[..., None])
