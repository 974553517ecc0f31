"""Learning the heuristic by imitating search under the true loss (HC-Search §3.2)."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import bind
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import take
from hcjax._src.core.types import Array, Loss, Params
from hcjax._src.learning.traces import Fold, Trace, collect, initial_params
from hcjax._src.search.strategies import Strategy
from hcjax._src.training.batches import example_bytes
from hcjax._src.training.fit import Learner, Objective, fit
from hcjax._src.training.rank_losses import RankLoss

_SMALL = 2**14  # bytes


def learn_heuristic(
    key: Array,
    folds: Sequence[Fold],
    *,
    learner: Learner,
    loss: Loss,
    strategy: Strategy,
    dagger_rounds: int = 0,
) -> Params:
    """Algorithm 1, followed by rounds of DAgger (§4.7).

    Args:
        key: a random key.
        folds: the training examples, with their spaces.
        learner: the ranker, and how to train it.
        loss: the true loss, whose search is imitated.
        strategy: the search to imitate.
        dagger_rounds: each adds the searches of the latest heuristic to the data.

    Returns:
        The ranker's parameters.
    """
    strategy = dataclasses.replace(strategy, shortlist=None)  # H sees every candidate
    objective = closure(imitation_loss, rank_loss=learner.loss, strategy=strategy)

    def ranking_examples(heuristic: Scorer | None) -> list[Trace]:
        return [_pieces(traces) for traces in collect(folds, heuristic, loss, strategy)]

    start = initial_params(key, learner, folds)
    return dagger(key, learner, start, objective, ranking_examples, dagger_rounds)


def dagger(
    key: Array,
    learner: Learner,
    start: Params,
    objective: Objective,
    examples: Callable[[Scorer | None], list[Trace]],
    rounds: int,
) -> Params:
    """Fits a ranker to the oracle's searches, and then to its own as well."""
    data = examples(None)
    params = fit(key, learner, start, objective, data)
    for _ in range(rounds):
        data += examples(bind(learner.module, params))
        params = fit(key, learner, start, objective, data)
    return params


def constraints(
    ranks: Array, valid: Array, strategy: Strategy
) -> list[tuple[Array, Array]]:
    """What it takes to repeat a step (§3.2.2), as masks `(better, worse)`."""
    selected, kept = valid & (ranks < strategy.select), valid & (ranks < strategy.keep)
    pruning, selection = (kept, valid & ~kept), (selected, kept & ~selected)
    return [pruning, selection] if strategy.select < strategy.keep else [pruning]


def imitation_loss(
    heuristic: Scorer,
    key: Array,
    trace: Trace,
    *,
    rank_loss: RankLoss,
    strategy: Strategy,
) -> Array:
    """The rank loss of the constraints of each step, until the target is found."""
    _, scores = trace.score(heuristic)
    pairs = constraints(trace.ranks, trace.pools.valid, strategy)
    losses = sum(jax.vmap(rank_loss)(scores, trace.losses, *pair) for pair in pairs)
    return trace.importance * (losses * trace.searching).sum()


def _pieces(traces: Trace) -> Trace:
    """Cuts a bucket into short traces, leaving out those that teach nothing.

    Each holds a copy of its input, and so has one step unless inputs are large.
    """
    whole, stacked, steps = traces[:4], traces[4:], traces.searching.shape[1]
    step_bytes = max(example_bytes(stacked) // steps, _SMALL)
    length = min(max(example_bytes(whole) // step_bytes, 1), steps)
    searching = np.asarray(traces.searching)  # every host's, so that all cut alike
    example, piece = np.nonzero(searching[:, ::length])
    rows = piece[:, None] * length + np.arange(length)
    places = (example[:, None], np.minimum(rows, steps - 1))
    cut = Trace(*take(whole, example), *take(stacked, places))
    return cut._replace(searching=searching[places] & (rows < steps))
