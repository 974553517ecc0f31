import functools
import itertools

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import hcjax
from hcjax._src.core.space import take
from hcjax._src.learning.ranker_steps import constraints
from tests import toys

KEY = jax.random.key(0)
DATA = (np.zeros(1), np.zeros(1))  # one example, whose input and gold go unused

# The tree of Figure 4. The losses are ours, and lead the oracle along its path.
TREE = {1: [2, 3, 4], 2: [5, 6, 7], 3: [8, 9, 10], 4: [11, 12, 13]}
LOSSES = {1: 9, 2: 6, 3: 4, 4: 7, 5: 5, 6: 8, 7: 3, 8: 5.5, 9: 8.5, 10: 1}


def pairs(strategy, losses=LOSSES, heuristic=None):
    """For each step, the constraints H(a) < H(b) as pairs of nodes."""
    loss, space = toys.by_node(losses), toys.graph_space(TREE)

    @jax.jit
    def run():
        guide = heuristic or hcjax.oracle(loss, 0)
        steps = hcjax.ranking_examples(
            0, 0, loss=loss, space=space, heuristic=guide, strategy=strategy
        ).steps
        return jax.vmap(toys.all_nodes)(steps.pool).output, constraints(steps, strategy)

    nodes, masks = jax.device_get(run())
    return [
        {p for b, w in take(masks, s) for p in itertools.product(row[b], row[w])}
        for s, row in enumerate(nodes)
    ]


def test_the_constraints_of_figure_4():
    assert pairs(hcjax.greedy(2)) == [{(3, 2), (3, 4)}, {(10, 8), (10, 9)}]


def test_a_beam_ranks_all_that_it_keeps_ahead_of_all_that_it_prunes():
    second = set(itertools.product([10, 7], [5, 6, 8, 9]))
    assert pairs(hcjax.beam(2, 2)) == [{(3, 4), (2, 4)}, second]


def test_best_first_has_selection_constraints_too():
    second = {(10, 8), *itertools.product([10, 8], [2, 9])}
    assert pairs(hcjax.best_first(2, 2)) == [{(3, 2), (3, 4), (2, 4)}, second]


def test_ties_go_to_the_earlier_candidate():
    assert pairs(hcjax.greedy(1), {1: 9, 2: 5, 3: 4, 4: 4}) == [{(3, 2), (3, 4)}]


def test_ties_go_to_the_earlier_discrepancy():
    x, gold = toys.tokens([1] * 4), hcjax.Gold(np.array([0, 2, 0, 1]), np.ones(4))
    policy = hcjax.Scorer(lambda x, features: np.arange(3.0))  # always label 0
    space = hcjax.lds(hcjax.tasks.sequence(3), policy)
    loss, strategy = hcjax.tasks.hamming, hcjax.greedy(3)
    search = functools.partial(hcjax.ranking_examples, loss=loss, strategy=strategy)
    found = jax.jit(search)(x, gold, space=space, heuristic=hcjax.oracle(loss, gold))
    _, _, ranks, searching, _ = jax.device_get(found.steps)
    assert [divmod(int(r.argmin()), 3) for r in ranks[:2]] == [(1, 2), (3, 1)]
    assert searching.tolist() == [True, True, False]


def test_dagger_follows_the_heuristic_and_is_taught_by_the_oracle():
    wrong = hcjax.Scorer(toys.by_node({2: -1}))
    assert pairs(hcjax.greedy(2), heuristic=wrong) == [
        {(3, 2), (3, 4)},
        {(7, 5), (7, 6)},
    ]


class Linear(nn.Module):
    features: object

    @nn.compact
    def __call__(self, x, y):
        layer = nn.Dense(1, use_bias=False, kernel_init=nn.initializers.zeros)
        return layer(self.features(x, y))[0]


def final_loss(space, loss, heuristic, cost):
    settings = {"space": space, "heuristic": heuristic, "cost": cost}
    diagnose = functools.partial(hcjax.diagnose, loss=loss, strategy=hcjax.greedy(2))
    return jax.jit(diagnose)(0, 0, **settings).loss


@pytest.mark.parametrize(
    ("optimizer", "rank_loss"),
    [
        (optax.adam(0.1), hcjax.softmax_loss),
        (hcjax.passive_aggressive(), hcjax.hinge_loss),
    ],
)
def test_proposition_1(optimizer, rank_loss):
    # The target, 5, lies behind 3. Guiding needs w·(Φ₃ - Φ₂) < 0, and selecting needs
    # w·(Φ₅ - Φ₁) < 0, but the two differences are opposite.
    space = toys.graph_space({1: [2, 3], 2: [6, 7], 3: [4, 5]})
    loss = toys.by_node({1: 70, 2: 60, 3: 50, 4: 80, 5: 0, 6: 90, 7: 90})
    features = toys.by_node({1: (0, -1), 2: (0, 1), 3: (1, 1), 4: (0, 2), 5: (-1, -1)})
    learner = hcjax.Learner(
        Linear(features), optimizer, rank_loss, epochs=60, batch_size=1
    )
    settings = {"learner": learner, "loss": loss, "strategy": hcjax.greedy(2)}
    folds = [hcjax.Fold(DATA, space)]
    heuristic = hcjax.bind(
        learner.module, hcjax.learn_heuristic(KEY, folds, **settings)
    )
    cost = hcjax.learn_cost(KEY, folds, heuristic=lambda _: heuristic, **settings)
    assert final_loss(space, loss, heuristic, hcjax.bind(learner.module, cost)) == 0

    # Only the direction of w matters, and these include each one that ties two nodes.
    def single(w):
        scorer = hcjax.Scorer(lambda x, y: features(x, y) @ w)
        return final_loss(space, loss, scorer, scorer)

    grid = np.array(list(itertools.product(range(-12, 13), repeat=2)), "f")
    assert np.min(np.array(jax.jit(jax.vmap(single))(grid))) >= 50


def test_dagger_learns_to_recover_where_exact_imitation_cannot():
    # No H can tell 2 from 3, so search strays to 2, which the oracle never expands.
    space = toys.graph_space({1: [2, 3], 2: [4, 5], 3: [6, 7]})
    loss = toys.by_node({1: 9, 2: 6, 3: 5, 4: 8, 5: 0, 6: 8, 7: 0})
    learner = hcjax.Learner(Linear(toys.by_node({5: (1, 0), 7: (0, 1)})), batch_size=1)
    preferences = []
    for rounds in (0, 1):
        params = hcjax.learn_heuristic(
            KEY,
            [hcjax.Fold(DATA, space)],
            learner=learner,
            loss=loss,
            strategy=hcjax.greedy(2),
            dagger_rounds=rounds,
        )
        five, seven = np.ravel(params["params"]["Dense_0"]["kernel"])  # others score 0
        assert seven < 0
        preferences.append(five < 0)
    assert preferences == [False, True]


@pytest.mark.parametrize(
    "guide", [None, toys.by_node({2: -1})], ids=["oracle", "dagger"]
)
def test_a_constant_in_the_loss_changes_nothing_that_h_and_c_learn(guide):
    losses, space = toys.by_node(LOSSES), toys.graph_space(TREE)

    def taught(constant):
        def loss(x, y, gold):
            return losses(x, y) + constant

        heuristic = hcjax.Scorer(guide) if guide else hcjax.oracle(loss, 0)
        settings = {"space": space, "heuristic": heuristic, "strategy": hcjax.greedy(3)}
        examples = hcjax.ranking_examples(0, 0, loss=loss, **settings)

        def gradient(objective):
            table = np.zeros(64, "f")
            return jax.grad(
                lambda w: objective(hcjax.Scorer(lambda x, y: w[y]), 0, examples)
            )(table)

        return gradient(hcjax.heuristic_loss), gradient(hcjax.cost_loss)

    constants = np.float32([0, -1, -100, 100_000])
    for gradients in jax.jit(jax.vmap(taught))(constants):
        assert np.count_nonzero(gradients[0]) >= 6
        np.testing.assert_allclose(gradients, [gradients[0]] * 4, atol=1e-6)


def test_nor_does_it_change_the_heuristic_of_algorithm_1():
    losses, folds = toys.by_node(LOSSES), [hcjax.Fold(DATA, toys.graph_space(TREE))]
    learner = hcjax.Learner(Linear(lambda x, y: jax.nn.one_hot(y, 14)), batch_size=1)

    def learned(constant):
        def loss(x, y, gold):
            return losses(x, y) + constant

        settings = {"learner": learner, "loss": loss, "strategy": hcjax.greedy(2)}
        return hcjax.learn_heuristic(KEY, folds, **settings)["params"]["Dense_0"][
            "kernel"
        ]

    weights = learned(-100)
    assert weights[10] < 0 < weights[9]
    np.testing.assert_allclose(weights, learned(0), atol=1e-6)
