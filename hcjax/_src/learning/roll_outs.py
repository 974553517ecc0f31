"""Roll-ins and roll-outs: from one example to cost-sensitive decisions.

All the one-step deviations of an example roll out side by side, from the states that
the roll-in stored. The deviations of one step share their random choices.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from hcjax._src.core.modules import oracle
from hcjax._src.core.scorer import score_all
from hcjax._src.core.space import take, where
from hcjax._src.core.task import Decision, Task, act, observe, run, transition
from hcjax._src.core.types import Array, Input, State, importance_of
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.spaces.chain_lds import deviations
from hcjax._src.training.rank_losses import least

# Maps a step's number and its decision to `[A]` scores. The least allowed one wins.
Actor = Callable[[Array, Decision], Array]


class PolicyExamples(NamedTuple):
    """Cost-sensitive decisions, stacked over the steps that were sampled.

    Attributes:
        features: what the policy sees.
        costs: `[steps, A]`, the final loss after each action, up to a constant.
        tried: `[steps, A]`, the allowed actions whose cost is known.
        importance: the example's.
    """

    features: Any
    costs: Array
    tried: Array
    importance: Array


def reference_costs(decision: Decision, gold: Any) -> Array:
    """`[A]` costs from the reference. If it names best actions, the others cost 1."""
    said = _ask(decision, gold)
    if said.ndim == 0:
        said = jnp.arange(len(decision.allowed)) == said
    return (~said if said.dtype == bool else said).astype(jnp.float32)


def _ask(decision: Decision, gold: Any) -> Array:
    if decision.reference is None:
        raise ValueError(
            "the task gives no reference, so roll_in and roll_out must both be"
            " 'learned'"
        )
    return jnp.asarray(decision.reference(gold))


def lessons(
    key: Array,
    x: Input,
    gold: Any,
    task: Task,
    algorithm: Algorithm,
    learned: Actor,
    trust: Array | float,
) -> PolicyExamples:
    """Rolls in once, and finds what each deviation from that path would cost.

    Args:
        key: a random key.
        x: the input.
        gold: the gold output.
        task: the decoder.
        algorithm: how to roll in and out, and what to sample.
        learned: the policy.
        trust: the chance of following the reference, where the two are mixed.
    """
    in_key, out_key, step_key, action_key = jax.random.split(key, 4)
    horizon, per_state = task.horizon(x), algorithm.mixing == "state"

    def reference(t: Array, decision: Decision) -> Array:
        return reference_costs(decision, gold)

    def guided(t: Array, decision: Decision) -> Array:
        """The policy picks among the reference's best: all, if a label is unknown."""
        tops = least(reference(t, decision), decision.allowed)
        return jnp.where(tops, learned(t, decision), jnp.inf)

    def actor(kind: str, expert: Actor, key: Array) -> Actor:
        if kind != "mixed":
            return expert if kind == "reference" else learned
        coins = jax.random.uniform(key, (horizon if per_state else 1,)) < trust
        return lambda t, decision: jnp.where(
            coins[t % len(coins)], expert(t, decision), learned(t, decision)
        )

    def roll_in(t: Array, state: State, decision: Decision) -> tuple[Array, Any]:
        scores = actor(algorithm.roll_in, guided, in_key)(t, decision)
        action = act(scores, decision.allowed)
        worth = 1.0 * decision.allowed.any()
        if decision.reference is not None:  # a step with no label has little to teach
            tops = least(reference(t, decision), decision.allowed)
            worth += (tops != decision.allowed).any()
        return action, (action, state, decision.features, decision.allowed, worth)

    # The compiler drops whatever part of the stacked states no roll-out reads.
    y, (path, states, features, allowed, worth) = run(task, x, roll_in)
    steps = jnp.arange(horizon)
    if algorithm.time_steps is not None and algorithm.time_steps < horizon:
        luck = jax.random.uniform(step_key, (horizon,))
        steps = jax.lax.top_k(luck + worth, algorithm.time_steps)[1]
        states = _replay(task, x, path, steps)
        features, allowed = take((features, allowed), steps)

    def at_each_step(fn: Actor) -> Array:
        def at(t: Array, state: State, features: Any) -> Array:
            return fn(t, observe(task, x, state)._replace(features=features))

        return jax.vmap(at)(steps, states, features)

    actions, tried = jnp.indices(allowed.shape)[1], allowed
    if algorithm.actions is not None and algorithm.actions < allowed.shape[1]:
        if algorithm.action_choice == "top_k":
            order = at_each_step(learned)
        else:
            order = jax.random.uniform(action_key, allowed.shape)
        if observe(task, x, task.init(x)).reference is not None:
            advised = act(at_each_step(reference), allowed)
            order = jnp.where(actions == advised[:, None], -jnp.inf, order)
        order = jnp.where(allowed, -order, -jnp.inf)
        chosen = jax.lax.top_k(order, algorithm.actions)[1]
        tried = allowed & (actions[:, None] == chosen[..., None]).any(axis=1)
        actions = chosen

    def costs_after(kind: str) -> Array:
        if kind == "none" or (kind == "reference" and _closed_form(task, x, gold)):
            return at_each_step(reference)
        finish = actor(kind, reference, out_key)
        whole_chain = task.chain is not None and algorithm.horizon is None
        if whole_chain and hasattr(task.loss, "factors"):
            candidates = deviations(task, x, y, finish)
            every = score_all(oracle(task.loss, gold), x, candidates)
            return every.reshape(horizon, -1)[steps]

        def cost(t: Array, state: State, action: Array) -> Array:
            return _roll_out(task, x, gold, finish, algorithm.horizon, t, state, action)

        costs = jax.vmap(jax.vmap(cost, (None, None, 0)))(steps, states, actions)
        rows = jnp.arange(len(steps))[:, None]
        return jnp.zeros(allowed.shape).at[rows, actions].set(costs)

    if algorithm.roll_out == "mixed" and not per_state:
        coins = jax.random.uniform(out_key, (horizon, 1))[steps] < trust
        costs = jnp.where(coins, costs_after("reference"), costs_after("learned"))
    else:
        costs = costs_after(algorithm.roll_out)
    costs = jnp.where(tried, costs, 0.0)
    return PolicyExamples(features, costs, tried, jnp.float32(importance_of(gold)))


def _replay(task: Task, x: Input, path: Array, steps: Array) -> State:
    """The states at some steps of a path. All of them might not fit in memory."""
    places = jnp.full(len(path), len(steps)).at[steps].set(jnp.arange(len(steps)))

    def step(carry: Any, row: tuple[Array, Array]) -> tuple[Any, None]:
        (state, kept), (action, place) = carry, row
        kept = jax.tree.map(lambda k, s: k.at[place].set(s, mode="drop"), kept, state)
        return (transition(task, x, state, action), kept), None

    start = task.init(x)
    room = jax.vmap(lambda _: start)(steps)
    return jax.lax.scan(step, (start, room), (path, places))[0][1]


def _closed_form(task: Task, x: Input, gold: Any) -> bool:
    """Whether the reference gives the costs that its own roll-outs would find."""
    said = _ask(observe(task, x, task.init(x)), gold)
    return jnp.issubdtype(said.dtype, jnp.floating)


def _roll_out(
    task: Task,
    x: Input,
    gold: Any,
    actor: Actor,
    horizon: int | None,
    t: Array,
    state: State,
    action: Array,
) -> Array:
    """The loss after `action` at step `t`, `horizon` steps of `actor`, and then the
    reference."""
    end = task.horizon(x)

    def follow(
        actor: Actor, state: State, first: Array, count: int
    ) -> tuple[State, Any]:
        def step(state: State, t: Array) -> tuple[State, Any]:
            decision = observe(task, x, state)
            action = act(actor(t, decision), decision.allowed)
            after = where(t < end, transition(task, x, state, action), state)
            if horizon is None:
                return after, None
            return after, (t < end) * regret(decision, action)

        return jax.lax.scan(step, state, first + jnp.arange(count))

    def regret(decision: Decision, action: Array) -> Array:
        costs = reference_costs(decision, gold)
        lowest = costs[act(costs, decision.allowed)]
        return jnp.where(decision.allowed.any(), costs[action] - lowest, 0.0)

    count = end - 1 if horizon is None else min(horizon, end - 1)
    after, regrets = follow(actor, transition(task, x, state, action), t + 1, count)
    if horizon is not None and _closed_form(task, x, gold):
        # The reference adds no regret, so the rest of the roll-out can be left out.
        return regret(observe(task, x, state), action) + regrets.sum()
    if count < end - 1:
        rest = (t + 1 + count, end - 1 - count)
        after, _ = follow(
            lambda _, decision: reference_costs(decision, gold), after, *rest
        )
    return task.loss(x, task.output(x, after), gold)
