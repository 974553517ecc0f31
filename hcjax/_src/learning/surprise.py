"""A policy's opinion of a whole output: minus the log of its chance of making it."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from hcjax._src.core.factors import Factor, Terms, lookup, shift
from hcjax._src.core.scorer import POLICY_ALONE, Scorer, factored
from hcjax._src.core.space import Space
from hcjax._src.core.task import (
    Decision,
    Task,
    act,
    attach,
    chain_table,
    label_scores,
    observe_chain,
    run,
)
from hcjax._src.core.types import NONE, Array, Encoded, GoldOutput, Input, State
from hcjax._src.learning.episode import reference_costs
from hcjax._src.nn import tables
from hcjax._src.training.rank_losses import least

_HUGE = 1e30

# An input, its encoding, and `[K, T, 1 + K]` that the compiler drops unless it is read.
_Chain = tuple[Input, Encoded, Array]


def own_surprise(task: Task, policy: Scorer, space: Space, x: Input) -> Scorer:
    """That of the policy of a space, in the cheapest way that the two allow.

    It is 0 where the space doesn't report it and the task has no labels to read it off.
    """

    def by_label(x: Input) -> Array:
        return -jax.nn.log_softmax(-label_scores(task, policy, x)[1])

    if task.chain is not None and policy.advance is None:
        return chain_surprise(task, policy)
    if task.flips is not None and task.slot is not None:
        root = jax.eval_shape(lambda x: space.init(space.encode(x)), x)
        if root.surprise is None:
            return factored(lambda table: [tables.single(table)], by_label)
    return POLICY_ALONE


def chain_surprise(task: Task, policy: Scorer, backwards: bool = False) -> Scorer:
    """For a task that has `chain`. If `backwards`, it labels the reversed input."""

    def logits(encoded: Encoded, decision: Decision) -> Array:
        scores = policy.score(encoded, decision.features)
        return jnp.where(decision.allowed, -scores, -_HUGE)

    def surprise(log_chance: Array, label: Array) -> Array:
        """A label that is not allowed has none."""
        return jnp.where((label == NONE) | (log_chance < -_HUGE / 2), 0.0, -log_chance)

    def encode(x: Input) -> _Chain:
        x = jax.tree.map(lambda array: array[::-1], x) if backwards else x
        own = policy.encode(x)
        table = chain_table(task, x, lambda t, asked: logits(own, asked))
        # A CPU sums fastest over the first axis.
        return x, own, jax.nn.log_softmax(jnp.moveaxis(table, 2, 0), axis=0)

    def score(chain: _Chain, y: Array) -> Array:
        (x, own, _), y = chain, y[::-1] if backwards else y
        each = jax.vmap(lambda *place: logits(own, observe_chain(task, x, *place)))
        rows = jax.nn.log_softmax(each(jnp.arange(len(y), dtype="i"), shift(y, -1)))
        return surprise(lookup(rows, y[:, None])[:, 0], y).sum()

    def term(table: Array, start: Array, labels: Sequence[Array]) -> Array:
        _, length, base = table.shape
        t = length - 1 - start if backwards else start + 1
        previous, label = labels[::-1] if backwards else labels
        index = (label * length + t) * base + 1 + previous
        return surprise(table.ravel().take(index, mode="clip"), label)

    def factors(chain: _Chain) -> list[Terms]:
        return [Factor(2, functools.partial(term, chain[2]))]

    return Scorer(score, encode, factors)


def followed_surprise(
    task: Task, policy: Scorer, encoded: Encoded, x: Input, target: GoldOutput
) -> Array:
    """For any task. The reference leads to the target, and the policy breaks ties."""
    task, score = attach(task, policy, encoded)

    def choose(t: Array, state: State, decision: Decision) -> tuple[Array, Array]:
        scores, allowed = score(decision), decision.allowed
        tops = least(reference_costs(decision, target), allowed)
        every, some = (jax.nn.logsumexp(-scores, where=m) for m in (allowed, tops))
        return act(scores, tops), jnp.where(allowed.any(), every - some, 0.0)

    return run(task, x, choose)[1].sum()
