"""The beam learners, against perceptrons written as plain loops."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import hcjax
from tests import toys
from tests.trails import A, Remembers, X, children, counts, total, trail_task

REFERENCES = {  # of `[T, A]` costs, each less than 1 for an action that is good
    "action": lambda gold, t, last: (gold[t] + 9 * (jnp.arange(A) == last)).argmin(),
    "set": lambda gold, t, last: gold[t] < 1,
    "costs": lambda gold, t, last: jnp.floor(gold[t]),
}


def good_actions(kind, gold, y, actions):
    costs = gold[len(y), actions]
    costs = {"action": costs, "set": costs >= 1, "costs": np.floor(costs)}[kind]
    return [a for a, cost in zip(actions, costs, strict=True) if cost == costs.min()]


def plain_updates(name, kind, params, x, gold, width):
    """Pairs of a good prefix and its rivals."""
    score = functools.cache(functools.partial(total, params, x))
    beam, leader, good, seen, updates = [()], (), {()}, [], []
    for t in range(len(x)):
        options = {y: children(params, x, y)[0] for y in [*beam, leader]}
        good = {
            (*y, a)
            for y in good & options.keys()
            for a in good_actions(kind, gold, y, options[y])
        }
        leader = min(good, key=score)
        beam = sorted(((*y, a) for y in beam for a in options[y]), key=score)[:width]
        if beam[0] not in good:
            seen.append((leader, beam[:1]))
        if good.isdisjoint(beam) or (t + 1 == len(x) and beam[0] not in good):
            if name == "early_update":
                return seen[-1:]
            if name == "laso":
                updates.append((leader, [y for y in beam if score(y) < score(leader)]))
                beam = [leader]
    if name == "max_violation" and beam[0] not in good:
        return [max(seen, key=lambda pair: score(pair[0]) - score(pair[1][0]))]
    return updates


@pytest.mark.parametrize(
    ("name", "kind", "width"),
    [
        ("early_update", "action", 2),
        ("early_update", "set", 1),
        ("laso", "costs", 3),
        ("max_violation", "set", 2),
    ],
)
def test_the_gradient_is_the_perceptron_s_update(name, kind, width):
    task = trail_task(REFERENCES[kind])
    algorithm = hcjax.algorithm(name, beam_width=width)

    @jax.jit
    @jax.value_and_grad
    def loss(params, x, gold):
        policy = hcjax.bind(Remembers(), params)
        return hcjax.beam_loss(policy, x, gold, task=task, algorithm=algorithm)

    rng, sizes = np.random.default_rng(0), set()
    for seed in range(60):
        params, x = Remembers.random(seed), rng.permutation(np.append(X, -1))
        gold = rng.uniform(0, 2.5, (len(x), A)).astype("f")
        updates = plain_updates(name, kind, params, x, gold, width)
        wanted = np.zeros((2, 3, A))
        for good, rivals in updates:
            wanted += counts(x, good) - np.mean([counts(x, y) for y in rivals], axis=0)
        value, gradient = loss(params, x, gold)
        found = [gradient["params"][each] for each in ("table", "after")]
        np.testing.assert_allclose(found[0], wanted[0], atol=1e-5)
        np.testing.assert_allclose(found[1], wanted[1], atol=1e-5)
        weights = [params["params"][each] for each in ("table", "after")]
        assert value == pytest.approx((wanted * weights).sum(), abs=1e-4)
        sizes.add(len(updates))
    assert sizes >= ({0, 1, 2} if name == "laso" else {0, 1})


def test_a_policy_learns_what_only_a_beam_can_use():
    """The first label is the second token's, which the first decision can't see."""
    labels = np.repeat(np.arange(16) % 2, 2).reshape(16, 2).astype("i")
    dense = np.float32(np.eye(2)[labels] * [[0], [1]])
    mask = labels >= 0
    data = hcjax.Tokens(mask, dense), hcjax.Gold(labels, np.float32(mask))
    recipe = hcjax.Recipe(
        task=hcjax.tasks.sequence(2),
        policy=hcjax.Learner(hcjax.models.SequencePolicy(2), optax.sgd(1), epochs=20),
        algorithm=hcjax.algorithm("early_update", beam_width=2),
    )
    assert recipe.evaluate(recipe.train(jax.random.key(0), data), data)["loss"] == 0


def test_each_learner_s_step_refuses_the_other_s_algorithms():
    x, gold = (each[0] for each in toys.sorting_data(1, 0))
    task, policy = toys.sorting_task(), hcjax.Scorer(lambda x, free: x[:, 0])
    with pytest.raises(ValueError, match="needs an algorithm of"):
        hcjax.beam_loss(policy, x, gold, task=task, algorithm=hcjax.algorithm("lols"))
    with pytest.raises(ValueError, match="its step is `beam_loss`"):
        hcjax.policy_examples(
            None, x, gold, task=task, policy=policy, algorithm=hcjax.algorithm("laso")
        )
