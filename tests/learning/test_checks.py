import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from hcjax._src.io import spans
from tests import toys

X, GOLD = (array[0] for array in toys.sorting_data(1, 0))
TASK = toys.sorting_task()
POLICY = hcjax.Scorer(lambda x, free: x[:, 0])


@pytest.mark.parametrize(
    ("settings", "space"),
    [
        ({"history": 2}, hcjax.flipbit),
        ({"transitions": spans.transitions(["B", "I", "O"], "iob2")}, hcjax.lds),
    ],
)
def test_the_sequence_task_and_its_spaces_pass(settings, space):
    x, task = toys.tokens([1, 1, 0, 1]), hcjax.tasks.sequence(3, **settings)
    hcjax.check_task(task, x, hcjax.Gold(np.array([0, 1, -1, 2]), np.float32(x.mask)))
    hcjax.check_space(space(task, toys.random_policy(x, 3)), x, steps=2)


def test_training_refuses_a_slot_past_the_horizon():
    task = dataclasses.replace(TASK, slot=lambda x, state: state[0] + 1)
    recipe = hcjax.Recipe(task=task, policy=hcjax.Learner(toys.SortingPolicy()))
    with pytest.raises(ValueError, match="at step 3 the slot is 4"):
        recipe.train(jax.random.key(0), toys.sorting_data(4, 0))


def test_a_loss_may_be_below_zero():
    hcjax.check_task(
        dataclasses.replace(TASK, loss=lambda *a: TASK.loss(*a) - 9), X, GOLD
    )


def test_a_task_that_is_not_a_chain_passes():
    hcjax.check_task(TASK, X, GOLD)
    hcjax.check_space(hcjax.lds(TASK, POLICY, width=3), X)


def asking(reference=lambda gold: gold[0], allowed=(True,) * 4, times=1):
    def step(x, state, predict):
        actions = [predict(x, reference, jnp.array(allowed)) for _ in range(times)]
        return state[0] + 1, state[1].at[state[0]].set(sum(actions))

    return {"step": step}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": lambda x: jnp.int32(4)}, "Python integer"),
        (asking(times=2), "once, not 2 times"),
        (asking(times=0), "once, not 0 times"),
        (asking(allowed=(1, 1, 0, 1)), "vector of booleans"),
        (asking(reference=3), "function of the gold output"),
        (asking(reference=lambda gold: jnp.ones(3)), "each of the 4 actions"),
        (asking(reference=lambda gold: 9.0 * jnp.arange(4)), "not exact"),
        (
            {"step": lambda x, s, predict: s if predict(x, None, x[0] > 0) else None},
            "`if`",
        ),
        (
            {"step": lambda x, s, p: (s[0] + 0.5 * p(x, None, x[0] > 0), s[1])},
            "float32",
        ),
        ({"loss": lambda x, y, gold: y != gold}, "scalar"),
        ({"loss": lambda x, y, gold: jnp.nan}, "finite"),
        ({"slot": lambda x, state: state[0] + 1}, "slot is 4"),
        ({"done": lambda x, state: state[0] > 9}, "not done"),
        ({"chain": lambda x, t, previous: TASK.init(x)}, "another question"),
    ],
)
def test_a_broken_task_is_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        hcjax.check_task(dataclasses.replace(TASK, **changes), X, GOLD)


@pytest.mark.parametrize(
    ("expand", "message"),
    [
        (lambda x, node: jnp.arange(3), "such as Nodes"),
        (
            lambda x, node: hcjax.Nodes(hcjax.Node(jnp.arange(3)), jnp.ones(3)),
            "booleans",
        ),
        (
            lambda x, node: hcjax.Nodes(hcjax.Node(jnp.arange(3)), jnp.ones(2, bool)),
            "row",
        ),
        (
            lambda x, node: hcjax.Nodes(hcjax.Node(jnp.ones(3)), jnp.ones(3, bool)),
            "parent",
        ),
    ],
)
def test_a_broken_space_is_explained(expand, message):
    with pytest.raises(ValueError, match=message):
        hcjax.check_space(hcjax.Space(lambda x: hcjax.Node(jnp.int32(0)), expand), X)


class Marked(NamedTuple):
    identity: jax.Array


class Raises(NamedTuple):
    """Adds 1 to one label, and sums no factor of several labels."""

    labels: jax.Array
    valid: jax.Array
    error: float

    def node(self, index):
        return hcjax.Node(Marked(self.labels.at[index].add(1)))

    def sum_factors(self, factors):
        if max(factor.size for factor in factors) > 1:
            return None
        y, (factor,) = self.labels, factors
        return factor.total(y) + factor.changes(y, y[:, None] + 1)[:, 0] + self.error


def test_a_space_may_sum_only_some_factors_and_over_an_identity():
    def check(error):
        def expand(x, node):
            return Raises(node.output.identity, jnp.ones(3, bool), error)

        space = hcjax.Space(lambda x: hcjax.Node(Marked(jnp.arange(3))), expand)
        hcjax.check_space(space, X, steps=1)

    check(0.0)
    with pytest.raises(ValueError, match="disagrees"):
        check(1.0)
