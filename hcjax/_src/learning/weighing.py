"""Searching held-out examples, to weigh the opinions and to judge the search."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Node, prepend
from hcjax._src.core.task import Decision, Task, act, attach, run
from hcjax._src.core.types import Array, Example, Gold, Input, Loss, Output, State
from hcjax._src.learning.folds import Folds, Split
from hcjax._src.learning.trial import Trial
from hcjax._src.learning.verdict import Lists, Verdict, fit_weights, judge
from hcjax._src.search.search import Step, search
from hcjax._src.training import batches

_LISTED = 8  # outputs of each step
_ROUNDS = 2
_ENOUGH = 12_000  # held-out decisions, padding and all
_PARTS, _LARGE = 32, 256  # few examples of so many variables are judged in parts

# Examples that some modules never saw, and their trial of the weights and an input.
HeldOut = tuple[batches.Data, Callable[[Array, Input], Trial]]


def greedy_margins(task: Task, policy: Scorer, x: Input) -> tuple[Output, Array]:
    """The greedy output, and `[T]`: how far each action was ahead of the next best."""
    task, score = attach(task, policy, policy.encode(x))

    def choose(t: Array, state: State, decision: Decision) -> tuple[Array, Array]:
        scores = jnp.broadcast_to(score(decision), decision.allowed.shape)
        action = act(scores, decision.allowed)
        others = decision.allowed & (jnp.arange(len(scores), dtype="i") != action)
        gaps = jnp.float32(scores - scores[action])
        return action, gaps.min(where=others, initial=jnp.inf)

    return run(task, x, choose)


def slices(
    key: Array, data: batches.Data, task: Task, split: Split, costly: bool
) -> Folds:
    """What to hold out in turn: thirds or halves of little data, or else one slice."""
    decisions = sum(
        batches.size(bucket) * task.horizon(batches.first(bucket)[0])
        for bucket in batches.buckets(data)
    )
    if decisions <= 2 * _ENOUGH and not costly:
        parts = split(key, data, 3 if decisions <= _ENOUGH else 2)
    else:
        parts = split(key, data, min(max(decisions // _ENOUGH, 5), 20))[:1]
    return [(rest, own) for rest, own in parts if rest]


def weigh(held_out: Sequence[HeldOut], loss: Loss, start: Verdict) -> Verdict:
    """Searches, fits the weights to what was found, and searches again under those."""
    rounds: list[Lists] = []
    in_parts = sum(batches.count(data) for data, _ in held_out) < _PARTS
    # Under the policy alone, a large example's search would circle among its few ties.
    first = np.ones_like(start.weights) if in_parts else start.weights
    for _ in range(_ROUNDS if held_out else 0):
        weights = fit_weights(rounds) if rounds else first
        found: list[Lists] = []
        for data, trial in held_out:
            run = closure(_lists, trial, weights, loss=loss, in_parts=in_parts)
            found += map(_by_part, batches.gathered(batches.apply(run, data)))
        rounds.append(batches.concatenate(found))
    return judge(rounds) if rounds else start


def _lists(
    set_up: Callable[[Array, Input], Trial],
    weights: Array,
    example: Example,
    *,
    loss: Loss,
    in_parts: bool,
) -> Lists:
    """Its losses have a last axis over the parts of the gold output."""
    trial, gold = set_up(weights, example[0]), example[1]
    x, strategy = trial.arguments.x, trial.arguments.strategy
    assert trial.margins is not None

    def losses(y: Output) -> Array:
        if not in_parts or not isinstance(gold, Gold) or gold.weights.size < _LARGE:
            return loss(x, y, gold)[None]
        part = jnp.arange(gold.weights.size).reshape(gold.weights.shape) % _PARTS
        each = jax.vmap(lambda i: gold._replace(weights=gold.weights * (part == i)))
        return jax.vmap(lambda own: loss(x, y, own))(each(jnp.arange(_PARTS)))

    def record(step: Step) -> tuple[tuple[Array, Array], Array]:
        valid = step.costs < jnp.inf
        chosen, exist = strategy.prune(step.costs, step.keys, valid, _LISTED)
        nodes = jax.vmap(step.pool.node)(chosen)
        costs = jnp.where(exist, step.costs[chosen], jnp.inf)
        return jax.vmap(judged)(nodes, exist), costs

    def judged(node: Node, valid: Array | bool = True) -> tuple[Array, Array]:
        return trial.scores(node, valid), jnp.float32(losses(node.output))

    found = search(**trial.arguments._asdict(), record=record)
    first = judged(Node(found.initial)), found.initial_cost
    (scores, stakes), costs = prepend(first, found.records)
    least = jnp.sort(jnp.append(trial.margins, jnp.full(strategy.steps, jnp.inf)))
    real = (costs < jnp.inf)[:, None]
    scores = jnp.where(real, scores, 0)
    stakes = jnp.where(real.at[0].set(True), stakes, 0)  # the policy's, at any cost
    return Lists._make((scores, costs, stakes, least[: strategy.steps]))


def _by_part(lists: Lists) -> Lists:
    """Each part becomes an example."""
    parts = lists.losses.shape[-1]
    losses = np.concatenate(lists.losses.transpose(0, 2, 1))
    scores, costs, _, margins = (array.repeat(parts, 0) for array in lists)
    return Lists(scores, costs, losses, margins)
