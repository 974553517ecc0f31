"""A beam that the heuristic steers, against one in plain loops."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import hcjax
from hcjax._src.core import stopping
from hcjax._src.core.weighted import weighted
from tests import trails
from tests.trails import A, X

TASK, PARAMS = trails.trail_task(), trails.Remembers.random(0)
POLICY = hcjax.bind(trails.Remembers(), PARAMS)
LIKES = np.random.default_rng(1).normal(size=(3, A)).astype("f")  # by word and action
OPINION = hcjax.Scorer(
    lambda x, y: jnp.asarray(LIKES)[x, y].sum(where=y >= 0),
    increment=lambda x, word, action: jnp.asarray(LIKES)[word, action],
)
OWN = hcjax.Scorer(lambda x, y: 0.0, weigh=lambda surprise: surprise)


def plain_beam(width, top_k, weights):
    """Outputs with their surprises. The first is the greedy one."""
    beam = [((), 0.0, 0.0)]
    for word in X:
        longer = []
        for y, surprise, liked in beam:
            actions, scores = trails.children(PARAMS, X, y)
            costs = -special.log_softmax(-scores)
            for cost, a in sorted(zip(costs, actions, strict=True))[:top_k]:
                more = LIKES[word, a] * (a >= 0)
                longer.append(((*y, a), surprise + cost, liked + more))
        others = sorted(longer[1:], key=lambda each: weights @ each[1:])
        beam = [longer[0], *others[: width - 1]]
    return {y: surprise - beam[0][1] for y, surprise, _ in beam}


@pytest.mark.parametrize(("width", "top_k"), [(4, 2), (3, 1)])
def test_search_lists_the_beam_that_its_heuristic_ranks(width, top_k):
    space = hcjax.steered_space(TASK, POLICY, width=width, top_k=top_k)

    @jax.jit
    def listed(weights):
        both = weighted([OWN, OPINION], weights)
        roles = {"heuristic": both, "cost": OWN, "strategy": hcjax.greedy(1)}
        return hcjax.n_best(X, width, space=space, **roles)

    beams = []
    for weights in np.float32([[1, 0], [0.5, 2]]):
        outputs, costs, _ = jax.device_get(listed(weights))
        found = {tuple(y): c for y, c in zip(outputs, costs, strict=True) if c < np.inf}
        assert found == pytest.approx(plain_beam(width, top_k, weights), abs=1e-4)
        beams.append(found.keys())
    assert (beams[0] != beams[1]) == (top_k > 1)


def test_a_batch_stops_when_its_last_example_is_done_with_the_same_outputs():
    def steps(limit):
        return stopping.until(lambda n: n >= limit, 0, 9, lambda t, n: n + 1, 0)[0]

    assert (
        jax.vmap(jax.vmap(steps))(np.array([[1, 2], [4, 3]])).tolist() == [[4, 4]] * 2
    )
    assert steps(20) == 9

    taken = []

    def score(*arguments):
        jax.debug.callback(lambda: taken.append(1))
        return POLICY.score(*arguments)

    long = np.tile(X, (2, 5))
    long[1] = np.roll(long[1], 1)
    policy = dataclasses.replace(POLICY, score=score)
    found = jax.jit(jax.vmap(lambda x: hcjax.decode(TASK, policy, x)))(long)
    for x, y in zip(long, found.tolist(), strict=True):
        for t, action in enumerate(y):
            actions, scores = trails.children(PARAMS, x, y[:t])
            assert action == actions[scores.argmin()]
    assert len(taken) <= 2 + np.flatnonzero((found >= 0).any(axis=0))[-1] < len(long.T)
