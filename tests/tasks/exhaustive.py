"""Independent truth for any task: every path, and every node that LDS reaches."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import hcjax
from hcjax._src.core.space import take
from hcjax._src.core.task import observe, transition
from hcjax._src.learning.episode import reference_costs
from hcjax._src.learning.policy import initial_policy
from tests import toys


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, None, None, 0))
def _look(task, x, golds, state):
    decision = observe(task, x, state)
    actions = jnp.arange(-1, len(decision.allowed))  # the first is for an idle step
    after = jax.vmap(lambda a: transition(task, x, state, a))(actions)
    said = jax.vmap(lambda gold: reference_costs(decision, gold), out_axes=1)(golds)
    return decision.allowed, said, after, task.output(x, state)


def _each(task, x, golds, states, size=64):
    """What `_look` sees of each state, from batches of one size."""
    for start in range(0, len(states), size):
        some = states[start : start + size]
        batch = jax.tree.map(lambda *a: np.stack(a), *(some * size)[:size])
        seen = jax.device_get(_look(task, x, golds, batch))
        yield from (take(seen, i) for i in range(len(some)))


def _key(state):
    return tuple(a.tobytes() for a in jax.tree.leaves(state))


def explore(task, x, golds, loss):
    """Each decision's advice beside the least loss after each action, `[A, golds]`."""
    stacked = jax.tree.map(lambda *arrays: jnp.array(np.stack(arrays)), *golds)
    states, steps, decisions = {None: jax.device_get(jax.jit(task.init)(x))}, [], []
    for _ in range(task.horizon(x)):
        seen = zip(states, _each(task, x, stacked, [*states.values()]), strict=True)
        states, step = {}, {}
        for key, (allowed, said, after, _) in seen:
            actions = np.flatnonzero(allowed)
            moves = [take(after, 1 + a) for a in (actions if len(actions) else [-1])]
            step[key] = said[actions], [*map(_key, moves)]
            states.update(zip(step[key][1], moves, strict=True))
        steps.append(step)

    outputs = [y for *_, y in _each(task, x, stacked, [*states.values()])]
    least = {
        key: np.array([loss(y, gold) for gold in golds])
        for key, y in zip(states, outputs, strict=True)
    }
    for step in reversed(steps):
        later, least = least, {}
        for key, (said, keys) in step.items():
            truth = np.array([later[each] for each in keys])
            decisions += [(said, truth)] if len(said) else []
            least[key] = truth.min(axis=0)

    claimed = jax.jit(jax.vmap(task.loss, (None, None, 0)))
    for y in outputs[:: 1 + len(outputs) // 5]:
        assert claimed(x, y, stacked).tolist() == [loss(y, gold) for gold in golds]
    return decisions, outputs


def assert_exact(decisions):
    for said, truth in decisions:
        np.testing.assert_allclose(said - said.min(0), truth - truth.min(0), atol=1e-5)


def assert_optimal(decisions, within=0):
    for said, truth in decisions:
        assert (truth - truth.min(0))[said == said.min(0)].max() <= within


@jax.jit
def _search(space, x, salt):
    def scatter(_, y):
        return jnp.sin(salt * sum(a.sum() + a.argmax() for a in jax.tree.leaves(y)))

    return hcjax.search(
        x,
        space=space,
        heuristic=hcjax.Scorer(scatter),
        cost=hcjax.Scorer(scatter),
        strategy=hcjax.greedy(5),
        record=lambda step: (step.pool.successors.nodes.output, step.pool.valid),
    )


def random_policies(task, module, inputs):
    """Each of some inputs of one shape, with a policy of its own."""
    start = functools.partial(initial_policy, module=module)
    shapes = jax.eval_shape(start, jax.random.key(0), task, inputs[0])
    for seed, x in enumerate(inputs):
        yield x, hcjax.bind(module, toys.randomize(shapes, seed))


def generated(task, module, inputs):
    """Each input, with the outputs that a random walk finds under random parameters."""
    for salt, (x, policy) in enumerate(random_policies(task, module, inputs), 1):
        found = jax.device_get(_search(hcjax.lds(task, policy, width=6), x, 1.0 * salt))
        outputs, valid = found.records
        others = [take(outputs, (t, 0, i)) for t, i in np.argwhere(valid)]
        yield x, [found.initial, *others]
