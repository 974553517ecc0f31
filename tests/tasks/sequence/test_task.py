import functools

import jax
import jax.numpy as jnp
import numpy as np
from sklearn import metrics

import hcjax
from hcjax import tasks
from hcjax._src.core.scorer import score_all
from tests import toys
from tests.tasks.labelling import (
    K,
    gold,
)


def test_a_chain_builds_its_candidates_for_factors_that_it_cannot_sum():
    x = toys.tokens([1, 1, 1])
    space = hcjax.lds(tasks.sequence(2), toys.random_policy(x, 2))
    truth = hcjax.oracle(tasks.example_f1, hcjax.Gold(np.array([1, 0, 1]), np.ones(3)))

    @jax.jit
    def scores(truth):
        candidates = space.expand(context := space.encode(x), space.init(context))
        return toys.all_nodes(candidates).output, score_all(truth, x, candidates)

    outputs, found = scores(truth)
    expected = [1 - metrics.f1_score([1, 0, 1], y) for y in np.array(outputs)]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_where_a_label_is_unknown_the_reference_follows_the_policy():
    truth = hcjax.Gold(np.array([0, 0, 0, 0]), np.array([1, 0, 1, 1.0]))
    teach = functools.partial(
        hcjax.policy_examples,
        task=tasks.sequence(K),
        policy=hcjax.Scorer(lambda x, seen: -jnp.arange(K)),
    )
    taught = jax.jit(teach)(jax.random.key(0), toys.tokens([1] * 4), truth)
    assert taught.features[1][:, 0].tolist() == [-1, 0, 2, 0]


def test_sampled_steps_go_first_to_the_labelled_variables():
    x, truth = toys.tokens([1] * 9), gold(9, unknown=(0, 1, 3, 4, 5, 7, 8))
    few = hcjax.algorithm("aggrevate", time_steps=2)
    teach = functools.partial(
        hcjax.policy_examples,
        task=tasks.sequence(K),
        algorithm=few,
        policy=hcjax.Scorer(lambda x, seen: jnp.arange(K)),
    )
    assert sorted(jax.jit(teach)(jax.random.key(0), x, truth).features[0]) == [2, 6]
