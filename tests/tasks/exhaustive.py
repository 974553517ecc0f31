"""Independent truth for any task: every path, and every node that LDS reaches."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import hcjax
from hcjax._src.core.task import observe, transition
from hcjax._src.learning.episode import reference_costs
from tests import toys


@functools.partial(jax.jit, static_argnums=0)
def _look(task, x, golds, state):
    decision = observe(task, x, state)
    actions = jnp.arange(len(decision.allowed))
    after = jax.vmap(lambda a: transition(task, x, state, a))(actions)
    idle = transition(task, x, state, jnp.int32(-1))
    y = task.output(x, state)
    said = jax.vmap(lambda gold: reference_costs(decision, gold), out_axes=1)(golds)
    return decision.allowed, said, after, idle, y


def explore(task, x, golds, loss):
    """Each decision's advice beside the least loss after each action, `[A, golds]`."""
    decisions, outputs, known = [], [], {}
    stacked = jax.tree.map(lambda *arrays: jnp.array(np.stack(arrays)), *golds)

    def least(t, state):
        key = (t, *(np.asarray(a).tobytes() for a in jax.tree.leaves(state)))
        if key not in known:
            allowed, said, after, idle, y = jax.device_get(
                _look(task, x, stacked, state)
            )
            if t == task.horizon(x):
                outputs.append(y)
                known[key] = np.array([loss(y, gold) for gold in golds])
            elif not allowed.any():
                known[key] = least(t + 1, idle)
            else:
                actions = np.flatnonzero(allowed)
                states = [jax.tree.map(lambda a, i=i: a[i], after) for i in actions]
                truth = np.array([least(t + 1, each) for each in states])
                decisions.append((said[actions], truth))
                known[key] = truth.min(axis=0)
        return known[key]

    least(0, jax.device_get(task.init(x)))
    ends = outputs[:: 1 + len(outputs) // 5]
    claimed = jax.jit(jax.vmap(task.loss, (None, None, 0)))
    for y in ends:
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


def generated(task, module, inputs):
    """Each input, with the outputs that a random walk finds under random parameters."""
    for seed, x in enumerate(inputs):
        features = jax.eval_shape(lambda x: observe(task, x, task.init(x)).features, x)
        policy = toys.random_scorer(module, x, features, seed)
        found = jax.device_get(_search(hcjax.lds(task, policy, width=6), x, seed + 1.0))
        outputs, valid = found.records
        places = [(t, 0, i) for t, i in np.argwhere(valid)]
        others = [jax.tree.map(lambda a, p=p: a[p], outputs) for p in places]
        yield x, [found.initial, *others]
