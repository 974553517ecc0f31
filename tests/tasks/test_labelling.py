"""What grids, graphs, label sets and the easy-first order must all do."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from hcjax._src.core.scorer import score_all
from tests import toys
from tests.tasks.labelling import (
    CASES,
    random_policy,
)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_task_keeps_its_contract(case):
    hcjax.check_task(*case[:3], runs=1)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("top_k", [None, 1])
def test_fast_scores_equal_those_of_built_candidates(name, top_k):
    task, x, truth, policy, ranker = CASES[name]
    space = hcjax.flipbit(task, random_policy(task, x, policy), top_k=top_k)
    if name == "easy first" and top_k:
        with pytest.raises(ValueError, match="actions are the labels"):
            hcjax.check_space(space, x)
        return

    def both(scorer, candidates):
        encoded = scorer.encode(x)
        fast = candidates.sum_factors(scorer.factors(encoded))
        return fast, score_all(hcjax.Scorer(scorer.score), encoded, candidates)

    @jax.jit
    def scores(*scorers):
        candidates = space.expand(context := space.encode(x), space.init(context))
        return candidates.valid, [both(scorer, candidates) for scorer in scorers]

    ranker = toys.random_scorer(ranker, x, jnp.zeros(len(truth.labels), int), 1)
    valid, found = jax.device_get(scores(ranker, hcjax.oracle(task.loss, truth)))
    for fast, slow in found:
        assert np.ptp(slow[valid]) > 0
        np.testing.assert_allclose(fast[valid], slow[valid], atol=2e-4)


@pytest.mark.parametrize("name", ["grid", "graph", "sets"])
def test_an_untrained_stacked_ranker_agrees_with_the_policy(name):
    task, x, _, policy, ranker = CASES[name]
    policy = random_policy(task, x, policy)
    ranker = ranker.clone(alone=True, **({"ratio": False} if name == "sets" else {}))

    @jax.jit
    def search(x):
        x = hcjax.with_prior(task, policy, x)
        cost = hcjax.bind(ranker, ranker.init(jax.random.key(0), x, method="encode"))
        y = hcjax.decode(task, policy, x)
        space = hcjax.flipbit(
            task, policy, start=lambda x: jnp.where(task.flips(x, y).any(axis=1), 0, y)
        )
        return y, hcjax.search(
            x, space=space, heuristic=cost, cost=cost, strategy=hcjax.greedy(12)
        )

    y, result = search(x)
    assert result.output.tolist() == y.tolist() != result.initial.tolist()
