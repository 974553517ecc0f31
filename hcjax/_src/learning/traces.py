"""Searches kept for learning: each step's pool, with its true losses.

The pools are scored again under the parameters being learned, so no pair is stored.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import Module, init, oracle
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Space
from hcjax._src.core.types import Array, Input, Loss, Output, Params, importance_of
from hcjax._src.search.search import Pool, Step, search
from hcjax._src.search.strategies import Strategy
from hcjax._src.training import batches
from hcjax._src.training.fit import Learner

_ZERO = 1e-5  # what rounding may leave of a loss that was summed by differences


class Fold(NamedTuple):
    """Examples `(x, gold)`, and the space to search them in.

    Where the space comes from a policy, that policy should not have seen them.
    """

    data: batches.Data
    space: Space


class Trace(NamedTuple):
    """One search.

    Attributes:
        x: the input.
        initial: the initial output.
        initial_loss: its true loss.
        importance: the example's.
        pools: the S pools of P nodes.
        losses: `[S, P]`, the true losses.
        ranks: `[S, P]`, the place that the oracle gives each output on the open list,
            or the list's length if it prunes it.
        searching: `[S]`, False once an earlier step has found an output of no loss.
    """

    x: Input
    initial: Output
    initial_loss: Array
    importance: Array
    pools: Pool
    losses: Array
    ranks: Array
    searching: Array

    def score(self, scorer: Scorer) -> tuple[Array, Array]:
        """The score of the initial output, and `[S, P]` scores of the pools."""
        encoded = scorer.encode(self.x)
        scores = jax.vmap(lambda pool: pool.score(scorer, encoded))(self.pools)
        return scorer.score(encoded, self.initial), scores


def trace(
    space: Space,
    heuristic: Scorer | None,
    example: tuple[Input, Any],
    *,
    loss: Loss,
    strategy: Strategy,
) -> Trace:
    """Searches one example, guided by `heuristic` or, if that is None, by the loss."""
    x, gold = example
    truth = oracle(loss, gold)

    def record(step: Step) -> tuple[Pool, Array, Array]:
        losses = step.pool.score(truth, x)
        kept, exist = strategy.prune(losses, step.keys, step.pool.valid)
        same = exist[:, None] & (step.keys[kept, None] == step.keys)
        ranks = jnp.where(same, jnp.arange(strategy.keep)[:, None], strategy.keep)
        return step.pool, losses, ranks.min(0).astype(np.min_scalar_type(strategy.keep))

    # The answer goes unused, so the compiler drops the cost.
    guide = heuristic or truth
    found = search(
        x, space=space, heuristic=guide, cost=guide, strategy=strategy, record=record
    )
    initial, (pools, losses, ranks) = found.initial, found.records
    initial_loss, weight = loss(x, initial, gold), jnp.float32(importance_of(gold))
    least = losses.min(axis=1, where=pools.valid, initial=jnp.inf)
    searching = jax.lax.cummin(jnp.append(initial_loss, least))[:-1] > _ZERO
    return Trace(x, initial, initial_loss, weight, pools, losses, ranks, searching)


def collect(
    folds: Sequence[Fold], heuristic: Scorer | None, loss: Loss, strategy: Strategy
) -> list[Trace]:
    """Buckets of the traces of all the examples."""
    traces = []
    for data, space in folds:
        run = closure(_without_input, space, heuristic, loss=loss, strategy=strategy)
        pairs = zip(batches.buckets(data), batches.apply(run, data), strict=True)
        traces += [found._replace(x=x) for (x, _), found in pairs]
    return traces


def _without_input(*arguments: Any, **settings: Any) -> Trace:
    """The host has the input already, and it may be most of the memory."""
    return trace(*arguments, **settings)._replace(x=None)


def initial_params(key: Array, learner: Learner, folds: Sequence[Fold]) -> Params:
    """Fresh parameters for a ranker of the outputs of these spaces."""
    x, _ = batches.first([b for fold in folds for b in batches.buckets(fold.data)])
    return _initial_params(key, folds[0].space, x, learner.module)


@functools.partial(jax.jit, static_argnames="module")
def _initial_params(key: Array, space: Space, x: Input, module: Module) -> Params:
    return init(module, key, x, space.init(space.encode(x)).output)
