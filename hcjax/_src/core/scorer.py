"""The contract of heuristics, costs, losses and policies, as search sees them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from hcjax._src.core.chunks import tabulate
from hcjax._src.core.closure import bundle, identity
from hcjax._src.core.factors import Terms
from hcjax._src.core.space import Candidates, Node
from hcjax._src.core.types import Array, Input


@bundle
@dataclasses.dataclass(frozen=True)
class Scorer:
    """Pure functions that score outputs or, for a policy, actions. Lower is better.

    `Scorer(f)` makes one from any function `f(x, y)`.

    Attributes:
        score: maps the encoded input and an output to a scalar. A policy's maps
            the encoded input and a decision's features to `[A]`.
        encode: runs once for each input. By default it returns the input.
        factors: optional. Maps the encoded input to terms that sum to `score`.
        weigh: optional. Maps a node's `surprise`, where it has one, to a further term.
            It must map 0 to 0.
    """

    score: Callable[[Any, Any], Array]
    encode: Callable[[Input], Any] = identity
    factors: Callable[[Any], Sequence[Terms]] | None = None
    weigh: Callable[[Array], Array] | None = None


def score_node(scorer: Scorer, encoded: Any, node: Node) -> Array:
    """The score of an output, with what its space says of it."""
    score = scorer.score(encoded, node.output)
    if scorer.weigh is None or node.surprise is None:
        return score
    return score + scorer.weigh(node.surprise)


def score_all(scorer: Scorer, encoded: Any, candidates: Candidates) -> Array:
    """`[W]` scores: by summing factors if the candidates can, else one by one."""
    if scorer.factors is not None and hasattr(candidates, "sum_factors"):
        scores = candidates.sum_factors(scorer.factors(encoded))
        if scores is not None:
            return scores

    def score(index: Array) -> Array:
        return score_node(scorer, encoded, candidates.node(index))

    return tabulate(score, len(candidates.valid))


def best(scores: Array, valid: Array) -> Array:
    """The first index of the least valid score on the last axis; 0 if none is valid."""
    huge = jnp.finfo(jnp.float32).max
    scores = jax.lax.stop_gradient(jnp.asarray(scores, jnp.float32))
    bits = jnp.where(valid, jnp.where(scores < huge, scores, huge), jnp.inf).view("i")
    ranks = jnp.where(bits < 0, -(bits & 0x7FFFFFFF), bits)  # in the scores' order
    # A CPU takes the least of several integers at once, and `argmin` one by one.
    with jax.enable_x64():
        keys = ranks.astype(jnp.int64) << 32 | jnp.arange(ranks.shape[-1])
        return keys.min(axis=-1).astype(jnp.int32)
