import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from tests import toys

X = toys.tokens([1, 1, 1, 1, 0])
FOLLOWS = np.array([[0, 1, 1, 0], [1, 1, 1, 0], [0, 0, 0, 1], [1, 1, 0, 1]], bool)


def feasible(allowed):
    return {
        (*y, -1)
        for y in itertools.product(range(3), repeat=4)
        if allowed[range(4), y].all()
        and FOLLOWS[1 + np.array([-1, *y]), 1 + np.array([*y, -1])].all()
    }


@pytest.mark.parametrize(
    ("history", "space"), [(1, hcjax.lds), (2, hcjax.lds), (1, hcjax.flipbit)]
)
def test_the_policy_and_its_successors_obey_wherever_that_is_possible(history, space):
    task = hcjax.tasks.sequence(3, history=history, transitions=FOLLOWS)
    policy = toys.random_policy(X, 3, history=history)

    def run(allowed):
        narrow = hcjax.constrain(task, X, allowed)
        searched = space(narrow, policy)
        context = searched.encode(X)
        children = searched.expand(context, searched.init(context))
        outputs = toys.all_nodes(children).output
        return hcjax.decode(narrow, policy, X), outputs, children.valid

    tables = np.random.default_rng(0).random((80, 5, 3)) < 0.65
    found = jax.device_get(jax.jit(jax.vmap(run))(tables))
    sizes = [len(feasible(allowed)) for allowed in tables]
    assert 0 in sizes and found[2].sum() > 10
    for allowed, y, outputs, valid in zip(tables, *found, strict=True):
        assert tuple(y) in (feasible(allowed) or {(-1,) * 5})
        assert {*map(tuple, outputs[valid])} <= feasible(allowed)


def test_flipbit_starts_within_the_constraints():
    allowed = np.array([[1, 1], [0, 1], [1, 0]], bool)
    task = hcjax.constrain(hcjax.tasks.multilabel(3), None, allowed)
    policy = hcjax.Scorer(lambda x, _: jnp.array([1.0, 0.0]))
    space = hcjax.flipbit(task, policy, start=lambda x: jnp.zeros(3, int))
    start = jax.jit(lambda: space.init(space.encode(None)))()
    assert start.output.tolist() == [0, 1, 0]


def test_constraints_need_slots_and_a_column_for_each_action():
    with pytest.raises(ValueError, match="slot"):
        hcjax.constrain(toys.sorting_task(slots=False), X, np.ones((4, 4), bool))
    task = hcjax.constrain(hcjax.tasks.sequence(3), X, np.ones((5, 1), bool))
    with pytest.raises(ValueError, match=r"\[T, 3\]"):
        hcjax.decode(task, toys.random_policy(X, 3), X)
