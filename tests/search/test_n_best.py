import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from tests import toys

X, TASK = toys.tokens([1, 1, 1, 1, 0]), hcjax.tasks.sequence(3)


def ends_apart(x, y):
    return y[0] != y[3]


@pytest.mark.parametrize(
    ("space", "strategy", "accept"),
    [
        (hcjax.lds, hcjax.greedy(3), None),
        (functools.partial(hcjax.flipbit, top_k=1), hcjax.beam(2, 2), ends_apart),
    ],
)
def test_lists_and_margins_equal_those_of_all_the_outputs_seen(space, strategy, accept):
    @jax.jit
    def run(policy, heuristic, cost):
        def everything(step):
            pool = step.pool
            return jax.vmap(pool.node)(jnp.arange(len(pool.valid))).output, pool.valid

        roles = {"space": space(TASK, policy), "heuristic": heuristic, "cost": cost}
        found = hcjax.search(
            X, **roles, strategy=strategy, accept=accept, record=everything
        )
        outputs = jnp.vstack([found.initial, *found.records[0]])
        costs = jax.vmap(cost.score, (None, 0))(cost.encode(X), outputs)
        seen = (outputs, costs, jnp.append(True, found.records[1]))
        ranking = hcjax.n_best(X, 20, **roles, strategy=strategy, accept=accept)
        return found.output, seen, ranking

    for seed in range(8):
        rankers = (toys.random_ranker(X, 3, seed + n) for n in (50, 99))
        answer, seen, ranking = jax.device_get(
            run(toys.random_policy(X, 3, seed), *rankers)
        )
        costs = {
            tuple(y): cost
            for y, cost, valid in zip(*seen, strict=True)
            if valid and (accept is None or accept(X, y))
        }
        best = sorted(costs, key=costs.get)[:20]
        assert [*map(tuple, ranking.outputs[: len(best)])] == best
        assert best[0] == tuple(answer)
        wanted = [*map(costs.get, best)] + [np.inf] * (20 - len(best))
        np.testing.assert_allclose(ranking.costs, wanted, atol=1e-4)
        rivals = [
            min((costs[y] for y in costs if y[t] != answer[t]), default=np.inf)
            for t in range(5)
        ]
        np.testing.assert_allclose(ranking.margins, rivals - wanted[0], atol=1e-4)


def test_search_passes_through_outputs_that_it_may_not_answer():
    cost = hcjax.Scorer(toys.by_node({1: 0, 2: 1, 3: 2, 4: 3}))

    @jax.jit
    def run(least):
        return hcjax.search(
            0,
            space=toys.graph_space({1: [2], 2: [3], 3: [4]}),
            heuristic=cost,
            cost=cost,
            strategy=hcjax.greedy(3),
            accept=lambda x, y: y >= least,
        )

    assert (run(3).output, run(3).cost, run(3).feasible) == (3, 2, True)
    assert (run(5).output, run(5).feasible) == (1, False)


def test_past_the_outputs_that_are_compared_a_margin_is_a_lower_bound():
    x, task = toys.tokens([1] * 3), hcjax.tasks.sequence(100)
    table = np.arange(100.0) * np.array([[1], [1], [500]])
    cost = hcjax.Scorer(lambda x, y: jnp.asarray(table)[jnp.arange(3), y].sum())
    space = hcjax.flipbit(task, hcjax.Scorer(lambda x, _: jnp.arange(100.0)))
    roles = {"space": space, "heuristic": cost, "cost": cost}
    found = jax.jit(lambda: hcjax.n_best(x, 1, **roles, strategy=hcjax.greedy(1)))()
    assert found.margins.tolist() == [1, 1, 32]  # that of the 64th cheapest
