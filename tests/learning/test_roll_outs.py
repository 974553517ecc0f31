"""Compiled roll-outs against a plain Python loop."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from tests import toys

K, MASK = 3, [1, 1, 1, 1, 0]
X = toys.tokens(MASK)
GOLD = hcjax.Gold(np.array([2, 0, 1, 1, -1]), np.array(MASK, "f"))
SCORES = np.random.default_rng(3).normal(
    size=(5, 1 + K, K)
)  # by position and last label


def squared(x, y, gold):
    """Does not decompose, so no closed form and no table can stand in for roll-outs."""
    return hcjax.tasks.hamming(x, y, gold) ** 2


TASKS = {
    "table": hcjax.tasks.sequence(K),
    "closed form": dataclasses.replace(hcjax.tasks.sequence(K), chain=None),
    "general": hcjax.tasks.sequence(K, loss=squared),
}


POLICY = hcjax.Scorer(lambda x, seen: jnp.asarray(SCORES)[seen[0], 1 + seen[1][0]])


def compiled(task, keys=1, beta=0.5, **settings):
    algorithm = hcjax.algorithm("lols", **settings)

    def run(seed):
        key = jax.random.key(seed)
        return hcjax.policy_examples(
            key, X, GOLD, task=task, policy=POLICY, algorithm=algorithm, beta=beta
        )

    return jax.device_get(jax.jit(jax.vmap(run))(np.arange(keys)))


def finish(prefix, who):
    """Completes an output. `who[t]` is "reference" or "learned"."""
    y = list(prefix)
    for t in range(len(y), 4):
        y.append(
            GOLD.labels[t]
            if who[t] == "reference"
            else SCORES[t, 1 + [-1, *y][t]].argmin()
        )
    return y


def plain_regrets(task, path, t, who):
    errors = np.array(
        [
            (np.array(finish([*path[:t], a], who)) != GOLD.labels[:4]).sum()
            for a in range(K)
        ]
    )
    return regrets(errors**2 if task.loss is squared else errors)


def regrets(costs):
    return (costs - costs.min()).tolist()


@pytest.mark.parametrize(
    ("name", "roll_in", "roll_out", "horizon"),
    [
        ("table", "learned", "learned", None),
        ("table", "reference", "learned", None),
        ("table", "learned", "learned", 1),
        ("closed form", "learned", "reference", None),
        ("closed form", "learned", "learned", 0),
        ("general", "reference", "learned", None),
        ("general", "learned", "reference", None),
        ("general", "learned", "learned", 0),
        ("general", "learned", "learned", 1),
    ],
)
def test_costs_equal_a_plain_loop(name, roll_in, roll_out, horizon):
    task = TASKS[name]
    (_, previous), costs, tried, *_ = compiled(
        task, roll_in=roll_in, roll_out=roll_out, horizon=horizon
    )
    path = finish([], [roll_in] * 4)
    assert previous[0, :, 0].tolist() == [-1, *path]
    assert tried[0].tolist() == [[bool(real)] * K for real in MASK]
    for t in range(4):
        who = [
            roll_out if horizon is None or u <= t + horizon else "reference"
            for u in range(4)
        ]
        assert regrets(costs[0, t]) == plain_regrets(task, path, t, who)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("mixing", ["roll_out", "state"])
def test_mixed_roll_outs_take_each_mixture_and_siblings_share_it(task, mixing):
    costs = compiled(task, keys=100, mixing=mixing).costs
    mixtures = list(itertools.product(["reference", "learned"], repeat=4))
    mixtures = mixtures if mixing == "state" else [mixtures[0], mixtures[-1]]
    path = finish([], ["learned"] * 4)
    for t in range(4):
        expected = {tuple(plain_regrets(task, path, t, who)) for who in mixtures}
        assert {tuple(regrets(row)) for row in costs[:, t]} == expected
        assert t or len(expected) > 1


def test_beta_is_the_chance_of_the_reference():
    previous = compiled(TASKS["table"], 400, 0.8, roll_in="mixed").features[1][:, 1:, 0]
    assert 0.72 < (previous == GOLD.labels[:4]).all(axis=1).mean() < 0.88


@pytest.mark.parametrize(
    ("name", "choice"),
    [("table", "sampled"), ("general", "top_k"), ("general", "sampled")],
)
def test_sampled_steps_and_actions_keep_their_true_costs(name, choice):
    task = TASKS[name]
    settings = {"time_steps": 2, "actions": 2, "action_choice": choice}
    (steps, _), costs, tried, *_ = compiled(
        task, keys=30, roll_out="learned", **settings
    )
    path, seen = finish([], ["learned"] * 4), set()
    assert steps.shape == (30, 2)
    for t, row, mask in zip(
        steps.ravel(), costs.reshape(-1, K), tried.reshape(-1, K), strict=True
    ):
        (other,) = set(np.flatnonzero(mask)) - {GOLD.labels[t]}
        order = [
            a for a in SCORES[t, 1 + [-1, *path][t]].argsort() if a != GOLD.labels[t]
        ]
        assert choice == "sampled" or other == order[0]
        assert regrets(row[mask]) == regrets(
            np.array(plain_regrets(task, path, t, ["learned"] * 4))[mask]
        )
        seen.add((t, other))
    assert len(seen) == (4 if choice == "top_k" else 8)
