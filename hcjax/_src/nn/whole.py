"""A cost that reads the whole output at once."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from hcjax._src.core.types import NONE, Array
from hcjax._src.nn.layers import LstmLayers


class WholeRanker(nn.Module):
    """Adds to a ranker of sequences a BiLSTM that reads the labels.

    Every term depends on every label, so it has no factors; give the search a
    `shortlist`.

    Attributes:
        base: the ranker, which also reads the input.
        num_labels: K.
        hidden: units in each direction.
        dropout: the share of them that training hides.
    """

    base: Any
    num_labels: int
    hidden: int = 64
    dropout: float = 0.0

    def setup(self) -> None:
        initial = nn.initializers.normal(1.0)
        self.embed = nn.Embed(self.num_labels, self.hidden // 2, embedding_init=initial)
        self.reader = LstmLayers(self.hidden, 1, self.dropout)
        self.layer = nn.Dense(self.hidden)
        self.head = nn.Dense(1, kernel_init=nn.initializers.zeros_init())

    def encode(self, x: Any) -> Any:
        """The base's encoding."""
        return self.base.encode(x)

    def score(self, encoded: Any, y: Array) -> Array:
        """The score of the labels `y` `[T]`."""
        units = self.reader(self.embed(jnp.maximum(y, 0)), y != NONE)
        terms = self.head(nn.relu(self.layer(units)))[:, 0]
        return self.base.score(encoded, y) + terms.sum(where=y != NONE)
