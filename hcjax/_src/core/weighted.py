"""One scorer from several, as their weighted sum."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp

from hcjax._src.core.closure import closure
from hcjax._src.core.errors import expect_shape
from hcjax._src.core.factors import Factor, Terms
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.types import Array, Encoded, Features, Input, Output


def weighted(scorers: Sequence[Scorer], weights: Array) -> Scorer:
    """The sum of N scorers of outputs times `[N]` weights.

    It has factors if all do. Its increments are those of the scorers that have any.
    """
    steers = any(scorer.increment is not None for scorer in scorers)
    factored = all(scorer.factors is not None for scorer in scorers)
    return Scorer(
        closure(_score, scorers, weights),
        closure(_encode, scorers),
        closure(_factors, scorers, weights) if factored else None,
        closure(_weigh, scorers, weights),
        increment=closure(_increment, scorers, weights) if steers else None,
    )


class _Scaled(NamedTuple):
    terms: Terms
    weight: Array

    def total(self, y: Array) -> Array:
        return self.weight * self.terms.total(y)

    def changes(self, y: Array, labels: Array) -> Array:
        return self.weight * self.terms.changes(y, labels)


def _encode(scorers: Sequence[Scorer], x: Input) -> list[Encoded]:
    return [scorer.encode(x) for scorer in scorers]


def _score(
    scorers: Sequence[Scorer], weights: Array, encoded: list[Encoded], y: Output
) -> Array:
    scores = [each.score(own, y) for each, own in zip(scorers, encoded, strict=True)]
    for score in scores:
        expect_shape(score, (), "an opinion", "one score of an output")
    return (weights * jnp.array(scores, jnp.float32)).sum()


def _weigh(scorers: Sequence[Scorer], weights: Array, surprise: Array) -> Array:
    terms = [each.weigh(surprise) if each.weigh else 0.0 for each in scorers]
    return (weights * jnp.array(terms, jnp.float32)).sum()


def _increment(
    scorers: Sequence[Scorer],
    weights: Array,
    encoded: list[Encoded],
    features: Features,
    action: Array,
) -> Array:
    terms = [
        each.increment(own, features, action) if each.increment else 0.0
        for each, own in zip(scorers, encoded, strict=True)
    ]
    return (weights * jnp.array(terms, jnp.float32)).sum()


def _factors(
    scorers: Sequence[Scorer], weights: Array, encoded: list[Encoded]
) -> list[Terms]:
    return [
        _scaled(terms, weight)
        for scorer, weight, own in zip(scorers, weights, encoded, strict=True)
        for terms in (scorer.factors(own) if scorer.factors else ())
    ]


def _scaled(terms: Terms, weight: Array) -> Terms:
    """A `Factor` stays one, since a chain's LDS can sum nothing else."""
    if not isinstance(terms, Factor):
        return _Scaled(terms, weight)
    score: Callable[..., Array] = terms.score
    return Factor(terms.size, lambda start, labels: weight * score(start, labels))
