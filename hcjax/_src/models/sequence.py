"""The policy and the ranker of sequences."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp

from hcjax._src.core.factors import Factor, total
from hcjax._src.core.types import Array, Tokens
from hcjax._src.models.tokens import TokenLinear, TokenNetwork

_TABLE_BITS = 20  # a larger table of label n-grams is hashed to this size
_zeros = nn.initializers.zeros_init()


class SequencePolicy(nn.Module):
    """The recurrent classifier: it sees a token's features and the labels before it.

    Attributes:
        num_labels: K.
        num_features: the largest id of a sparse feature.
        history: how many earlier labels it sees, at most the task's `history`.
        hidden: units of a hidden layer over the features, or 0 to be linear.
        shared: whether the labels share that layer, or each has its own.
        dropout: the share of the features that training hides.
    """

    num_labels: int
    num_features: int = 0
    history: int = 1
    hidden: int = 0
    shared: bool = True
    dropout: float = 0.0

    def setup(self) -> None:
        size = self.num_labels
        self.tokens = _layer(self, size, self.hidden, self.shared)
        self.recent = self.param("recent", _zeros, (self.history, 1 + size, size))

    def encode(self, x: Tokens) -> Array:
        """`[T, K]`, what the tokens alone say."""
        return self.tokens(x)

    def score(self, encoded: Array, features: tuple[Array, Array]) -> Array:
        """`[K]`, for a position and the labels before it."""
        t, labels = features
        recent = jnp.asarray(self.recent)
        return sum((recent[j, 1 + labels[j]] for j in range(self.history)), encoded[t])


class SequenceRanker(nn.Module):
    """Sums terms of input features and label n-grams (HC-Search §4.2).

    The n-grams run over both ends of the sequence, and so see where those are.

    Attributes:
        num_labels: K.
        num_features: the largest id of a sparse feature.
        order: 1 has pairs of labels, 2 adds triples, 3 adds quadruples, and so on.
        input_order: the n-grams up to this order are also joined with the features of
            their middle token. At 0 only single labels are.
        ngram_scale: the value of a label n-gram as a feature. Above 1, their weights
            learn faster and are penalised less than those of the input.
        hidden: units of a hidden layer over the input features, or 0 to be linear.
        dropout: the share of the input features that training hides.
    """

    num_labels: int
    num_features: int = 0
    order: int = 2
    input_order: int = 0
    ngram_scale: float = 1.0
    hidden: int = 0
    dropout: float = 0.0

    def setup(self) -> None:
        base, sizes = 1 + self.num_labels, range(1, self.input_order + 2)
        self.tokens = [_layer(self, base**size, self.hidden) for size in sizes]
        self.ngrams = [
            self.param(f"ngrams_{size}", _zeros, (min(base**size, 2**_TABLE_BITS),))
            for size in range(2, self.order + 2)
        ]

    def encode(self, x: Tokens) -> tuple[list[Array], list[Array]]:
        """Tables `[T, (1 + K)ⁿ]` of the input's terms, and tables of the n-grams'."""
        tables = [self.ngram_scale * jnp.asarray(table) for table in self.ngrams]
        # The exact tables fold into the longest, so that one look-up serves them all.
        exact = tables[: self._exact_orders]
        if exact:
            tiled = [jnp.resize(table, exact[-1].shape) for table in exact]
            tables[: len(exact)] = [functools.reduce(jnp.add, tiled)]
        return [layer(x) for layer in self.tokens], tables

    def factors(self, encoded: tuple[list[Array], list[Array]]) -> list[Factor]:
        """The score as a sum of terms."""
        inputs, tables = encoded
        first = self.order + 2 - len(tables)
        base = 1 + self.num_labels
        return [
            Factor(size, functools.partial(term, base, table))
            for term, some, least in [(_joined, inputs, 1), (_ngram, tables, first)]
            for size, table in enumerate(some, least)
        ]

    def score(self, encoded: tuple[list[Array], list[Array]], y: Array) -> Array:
        """The score of the labels `y` `[T]`."""
        return total(self.factors(encoded), y)

    @property
    def _exact_orders(self) -> int:
        sizes = range(2, self.order + 2)
        return sum((1 + self.num_labels) ** size <= 2**_TABLE_BITS for size in sizes)


def _layer(
    owner: SequencePolicy | SequenceRanker, size: int, hidden: int, shared: bool = True
) -> nn.Module:
    if hidden:
        return TokenNetwork(size, hidden, shared, owner.num_features, owner.dropout)
    return TokenLinear(size, owner.num_features, owner.dropout)


def _code(base: int, labels: Sequence[Array]) -> Array:
    """Numbers an n-gram. The last label is the least significant digit."""
    digits = [label + 1 for label in labels]
    return functools.reduce(lambda code, digit: base * code + digit, digits)


def _joined(base: int, table: Array, start: Array, labels: Sequence[Array]) -> Array:
    middle = len(labels) // 2
    index = (start + middle) * table.shape[1] + _code(base, labels)
    return jnp.where(labels[middle] >= 0, table.ravel().take(index, mode="clip"), 0.0)


def _ngram(base: int, table: Array, start: Array, labels: Sequence[Array]) -> Array:
    if base ** len(labels) == len(table):
        return table.take(_code(base, labels), mode="clip")
    code = jnp.uint32(0)
    for label in labels:  # multiplicative hashing, by 2³² over the golden ratio
        code = (code + label.astype(jnp.uint32) + 2) * jnp.uint32(0x9E3779B1)
        code ^= code >> 15
    return table.take((code >> (32 - _TABLE_BITS)).astype(jnp.int32), mode="clip")
