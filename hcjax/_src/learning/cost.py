"""Learning the cost, which picks one of the outputs found (HC-Search §3.3)."""

import functools
from collections.abc import Callable, Sequence

import jax.numpy as jnp

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import bind
from hcjax._src.core.scorer import Scorer, best
from hcjax._src.core.types import Array, Loss, Params
from hcjax._src.learning.heuristic import dagger, imitation_loss
from hcjax._src.learning.traces import Fold, Trace, collect, initial_params
from hcjax._src.search.strategies import Strategy
from hcjax._src.training import batches
from hcjax._src.training.fit import Learner, fit
from hcjax._src.training.rank_losses import RankLoss, least, relax


def learn_cost(
    key: Array,
    folds: Sequence[Fold],
    *,
    heuristic: Callable[[Sequence[Fold]], Scorer] | None,
    learner: Learner,
    loss: Loss,
    strategy: Strategy,
    relaxed: bool = True,
    dev: Sequence[Fold] = (),
) -> Params:
    """Algorithm 2: ranks the outputs found by heuristics that never saw the example.

    Args:
        key: a random key.
        folds: the training examples, with their spaces.
        heuristic: learns a heuristic from some folds: the others, or the only one.
            None stands for the true loss, as in LC-Search (§4.7).
        learner: the ranker, and how to train it.
        loss: the true loss.
        strategy: the search that the cost will serve.
        relaxed: whether it is enough to rank one of the best outputs first.
        dev: development data, searched under the heuristic of all the folds, for early
            stopping.

    Returns:
        The ranker's parameters.
    """
    traces = []
    for i, fold in enumerate(folds):
        others = [*folds[:i], *folds[i + 1 :]] or folds
        guide = None if heuristic is None else heuristic(others)
        traces += collect([fold], guide, loss, strategy)
    guide = heuristic(folds) if heuristic and dev else None
    watched = collect(dev, guide, loss, strategy)
    objective = closure(selection_loss, rank_loss=learner.loss, relaxed=relaxed)

    def validate(params: Params) -> float:
        cost = bind(learner.module, params)
        return batches.total(closure(_selected_loss, cost), watched)

    start = initial_params(key, learner, folds)
    return fit(key, learner, start, objective, traces, validate if watched else None)


def learn_single(
    key: Array,
    folds: Sequence[Fold],
    *,
    learner: Learner,
    loss: Loss,
    strategy: Strategy,
    dagger_rounds: int = 0,
    relaxed: bool = True,
) -> Params:
    """C-Search: one ranker meets the constraints of both roles (§4.5)."""
    settings = {"rank_loss": learner.loss, "strategy": strategy, "relaxed": relaxed}
    objective = closure(_both_losses, **settings)
    searches = functools.partial(collect, folds, loss=loss, strategy=strategy)
    start = initial_params(key, learner, folds)
    return dagger(key, learner, start, objective, searches, dagger_rounds)


def selection_loss(
    cost: Scorer, key: Array, trace: Trace, *, rank_loss: RankLoss, relaxed: bool
) -> Array:
    """The rank loss of the best outputs of a search against all the others."""
    scores, losses, valid = _generated(cost, trace)
    tops = least(losses, valid)
    better = relax(scores, tops) if relaxed else tops
    return trace.importance * rank_loss(scores, losses, better, valid & ~tops)


def _generated(cost: Scorer, trace: Trace) -> tuple[Array, Array, Array]:
    """The cost, true loss and validity of every output of a search."""
    scores = jnp.append(*trace.score(cost))
    losses = jnp.append(trace.initial_loss, trace.losses)
    return scores, losses, jnp.append(True, trace.pools.valid)


def _selected_loss(cost: Scorer, trace: Trace) -> Array:
    scores, losses, valid = _generated(cost, trace)
    return losses[best(scores, valid)]


def _both_losses(
    cost: Scorer,
    key: Array,
    trace: Trace,
    *,
    rank_loss: RankLoss,
    strategy: Strategy,
    relaxed: bool,
) -> Array:
    guiding = imitation_loss(cost, key, trace, rank_loss=rank_loss, strategy=strategy)
    selecting = selection_loss(cost, key, trace, rank_loss=rank_loss, relaxed=relaxed)
    return guiding + selecting
