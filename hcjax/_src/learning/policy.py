"""Learning to search: one learner for DAgger, Searn, AggreVaTe and LOLS."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import Module, bind, encode_each, init, score_each
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import take
from hcjax._src.core.task import Decision, Task, decode, observe
from hcjax._src.core.types import Array, Input, Params
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.learning.roll_outs import (
    Actor,
    PolicyExamples,
    lessons,
    reference_costs,
)
from hcjax._src.training import batches
from hcjax._src.training.fit import Learner, fit
from hcjax._src.training.rank_losses import RankLoss, least

_RECURRENT = Algorithm()


def learn_policy(
    key: Array,
    data: batches.Data,
    *,
    task: Task,
    learner: Learner,
    algorithm: Algorithm = _RECURRENT,
    dev: batches.Data | None = None,
) -> Params:
    """Trains a greedy policy for a task.

    Args:
        key: a random key.
        data: `(x, gold)` with a leading axis over examples, or a list of such buckets.
        task: the decoder.
        learner: the policy, and how to train it.
        algorithm: see `hcjax.algorithm`. By default, plain imitation.
        dev: development data, for early stopping.

    Returns:
        Parameters for `bind`.
    """
    start = initial_policy(key, task, batches.first(data)[0], learner.module)

    def validate(params: Params) -> float:
        return batches.total(closure(_loss, task, bind(learner.module, params)), dev)

    train = functools.partial(fit, validate=None if dev is None else validate)
    if algorithm.update == "online":
        objective = closure(_online_loss, task, algorithm, rank_loss=learner.loss)
        return train(key, learner, start, objective, data)

    objective = closure(_stored_loss, rank_loss=learner.loss)
    rng, data = batches.generator(key).spawn(1)[0], batches.merge(data)
    if algorithm.update == "aggregate":
        epochs = _aggregate(rng, data, task, learner.module, algorithm)
        return train(key, learner, start, objective, epochs)

    # Searn. The weight that is missing from the mixture is the reference's.
    members, weights = empty_mixture(start, algorithm.rounds).values()
    for i, round_key in enumerate(batches.keys(rng, algorithm.rounds)):
        mixture = (bind(learner.module, members), weights)
        examples = _collect(
            rng, closure(_from_mixture, task, algorithm, *mixture), data
        )
        stored = [(x, each) for (x, _), each in zip(data, examples, strict=True)]
        new = train(round_key, learner, start, objective, stored)
        members = jax.tree.map(lambda all_, one, i=i: all_.at[i].set(one), members, new)
        weights = (weights * (1 - algorithm.beta)).at[i].set(algorithm.beta)
    return {"members": members, "weights": weights / weights.sum()}


@functools.partial(jax.jit, static_argnames="module")
def initial_policy(key: Array, task: Task, x: Input, module: Module) -> Params:
    """Fresh parameters for a policy of this task."""
    return init(module, key, x, observe(task, x, task.init(x)).features)


def empty_mixture(params: Params, size: int) -> Params:
    """Room for `size` policies, none of which has any weight yet."""
    members = jax.tree.map(lambda array: jnp.stack([array] * size), params)
    return {"members": members, "weights": jnp.zeros(size)}


def cost_sensitive_loss(
    policy: Scorer, encoded: Any, examples: PolicyExamples, rank_loss: RankLoss
) -> Array:
    """Asks that a cheapest action lead each other one, by a margin from its regret."""

    def loss(features: Any, costs: Array, tried: Array) -> Array:
        scores, tops = policy.score(encoded, features), least(costs, tried)
        # Any of the cheapest will do, so they share their soft minimum.
        pooled = -jax.nn.logsumexp(jnp.where(tops, -scores, -1e30))
        return rank_loss(jnp.where(tops, pooled, scores), costs, tops, tried & ~tops)

    return examples.importance * jax.vmap(loss)(*examples[:3]).sum()


def _actor(policy: Scorer, encoded: Any) -> Actor:
    return lambda t, decision: policy.score(encoded, decision.features)


def _loss(task: Task, policy: Scorer, example: Any) -> Array:
    x, gold = example
    return task.loss(x, decode(task, policy, x), gold)


def _online_loss(
    task: Task,
    algorithm: Algorithm,
    policy: Scorer,
    key: Array,
    example: Any,
    *,
    rank_loss: RankLoss,
) -> Array:
    x, gold = example
    encoded = policy.encode(x)
    learned = _actor(*jax.lax.stop_gradient((policy, encoded)))
    examples = lessons(key, x, gold, task, algorithm, learned, algorithm.beta)
    return cost_sensitive_loss(
        policy, encoded, jax.lax.stop_gradient(examples), rank_loss
    )


def _stored_loss(
    policy: Scorer, key: Array, example: Any, *, rank_loss: RankLoss
) -> Array:
    x, examples = example
    return cost_sensitive_loss(policy, policy.encode(x), examples, rank_loss)


def _collect(
    rng: np.random.Generator, teach: Callable[[Any], PolicyExamples], data: list[Any]
) -> list[PolicyExamples]:
    """The lessons of each bucket."""
    seeded = [(rng.integers(2**31, size=batches.size(b), dtype="i"), b) for b in data]
    return batches.apply(teach, seeded)


def _aggregate(
    rng: np.random.Generator,
    data: list[Any],
    task: Task,
    module: Module,
    algorithm: Algorithm,
) -> Callable[[Params], list[Any]]:
    """DAgger's data. An epoch draws each example's decisions from any round so far.

    That is a uniform sample of the aggregate, at a cost that doesn't grow with it.
    """
    rounds: list[list[PolicyExamples]] = []

    def sample(versions: Sequence[PolicyExamples]) -> PolicyExamples:
        """In the examples' own order, so that their inputs need no copy."""
        drawn = rng.integers(len(versions), size=batches.size(versions[0]))
        parts = [take(examples, drawn == i) for i, examples in enumerate(versions)]
        return take(batches.concatenate(parts), drawn.argsort(kind="stable").argsort())

    def epoch(params: Params) -> list[Any]:
        teach = closure(_from_policy, task, algorithm, bind(module, params), not rounds)
        rounds.append(_collect(rng, teach, data))
        buckets = zip(data, *rounds, strict=True)
        return [(x, sample(versions)) for (x, _), *versions in buckets]

    return epoch


def _from_policy(
    task: Task, algorithm: Algorithm, policy: Scorer, untrained: Array, seeded: Any
) -> PolicyExamples:
    """Where there is a reference, it stands in for an untrained policy."""
    seed, (x, gold) = seeded
    encoded = policy.encode(x)

    def learned(t: Array, decision: Decision) -> Array:
        scores = policy.score(encoded, decision.features)
        if decision.reference is None:
            return scores
        return jnp.where(untrained, reference_costs(decision, gold), scores)

    return lessons(
        jax.random.key(seed), x, gold, task, algorithm, learned, algorithm.beta
    )


def _from_mixture(
    task: Task, algorithm: Algorithm, members: Scorer, weights: Array, seeded: Any
) -> PolicyExamples:
    """Each step draws one of the learned policies, by its weight."""
    seed, (x, gold) = seeded
    key, draw_key = jax.random.split(jax.random.key(seed))
    encoded = encode_each(members, x)
    drawn = jax.random.categorical(draw_key, jnp.log(weights), shape=(task.horizon(x),))

    def learned(t: Array, decision: Decision) -> Array:
        return score_each(members, encoded, decision.features)[drawn[t]]

    return lessons(key, x, gold, task, algorithm, learned, 1 - weights.sum())
