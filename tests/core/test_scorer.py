import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import hcjax
from hcjax._src.core.scorer import best
from tests import toys


def test_best_is_the_first_least_valid_score():
    rng = np.random.default_rng(0)
    scores, valid = rng.integers(4, size=(200, 9)), rng.random((200, 9)) < 0.4
    expected = np.where(valid, scores, 99).argmin(axis=1)
    np.testing.assert_array_equal(jax.jit(best)(scores, valid), expected)


def test_best_stays_valid_among_scores_that_are_not_finite():
    valid = jnp.array([False, True, True])
    assert jax.jit(best)(jnp.array([0.0, jnp.nan, 5.0]), valid) == 2
    assert jax.jit(best)(jnp.array([0.0, jnp.nan, jnp.inf]), valid) == 1


def test_new_parameters_do_not_compile_again():
    x, task, traces = toys.tokens([1, 1, 1]), hcjax.tasks.sequence(3), []

    @jax.jit
    def run(space, scorer):
        traces.append(1)
        strategy = hcjax.greedy(1)
        return hcjax.search(
            x, space=space, heuristic=scorer, cost=scorer, strategy=strategy
        ).cost

    costs = [
        run(
            hcjax.lds(task, toys.random_policy(x, 3, seed)),
            toys.random_ranker(x, 3, seed, order=0),
        )
        for seed in range(2)
    ]
    assert len(traces) == 1
    assert costs[0] != costs[1]


def test_numpy_parameters_can_be_closed_over_in_jit():
    class Table(nn.Module):
        @nn.compact
        def __call__(self, x, y):
            return self.param("table", nn.initializers.zeros, (3,))[y].sum()

    ranker = hcjax.bind(Table(), {"params": {"table": np.array([1.0, 2.0, 4.0])}})
    assert jax.jit(lambda y: ranker.score(None, y))(jnp.array([2, 0, 2])) == 9
