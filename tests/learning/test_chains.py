"""Chain inference and the baselines' objectives, against enumeration."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

import hcjax
from hcjax._src.io import spans
from hcjax._src.learning import lattice
from hcjax._src.learning.chains import Chains
from tests import toys

K = 3
BIO = spans.transitions(["B-X", "I-X", "O"], "iob2")
TASK = hcjax.tasks.sequence(K, transitions=BIO)
MASKS = [[1, 1, 1, 1, 1], [1, 1, 0, 1, 0], [1, 0, 0, 0, 0]]


def chains(order, objective="crf", **settings):
    modules = [hcjax.models.SequenceRanker(K, 0, n, 1) for n in range(1, order + 1)]
    levels = tuple(map(hcjax.Learner, modules))
    return Chains(task=TASK, levels=levels, objective=objective, **settings)


def cases(model):
    """Inputs with random parameters, every valid output, and each level's scores."""
    for seed, mask in enumerate(MASKS):
        x = toys.tokens(mask, seed)
        params = toys.randomize(jax.eval_shape(model.init, jax.random.key(0), x), seed)
        every = itertools.product(*(range(K) if real else [-1] for real in mask))
        ys = np.array(
            [
                y
                for y in every
                if all(
                    BIO[a + 1, b + 1] or a == b == -1
                    for a, b in itertools.pairwise((-1, *y, -1))
                )
            ]
        )
        scorers = [
            hcjax.bind(each.module, p)
            for each, p in zip(model.levels, params.values(), strict=True)
        ]
        padded = np.resize(ys, (100, len(mask)))
        yield (
            x,
            params,
            ys,
            [np.array(_scores(s, x, padded))[: len(ys)] for s in scorers],
        )


@jax.jit
def _scores(scorer, x, ys):
    return jax.vmap(scorer.score, (None, 0))(scorer.encode(x), ys)


@pytest.mark.parametrize("objective", ["crf", "ssvm", "perceptron"])
def test_the_objective_and_the_prediction_equal_enumeration(objective):
    model = chains(1, objective, margin=1.5)

    @jax.jit
    def run(params, x, gold):
        scorer = hcjax.bind(model.levels[0].module, params["order_1"])
        return model._objective(scorer, None, (x, gold, None), True), model.predict(
            params, x
        )

    for x, params, ys, (scores,) in cases(model):
        weights = x.mask * np.array([1, 0, 1, 1, 1.0])  # one label is unknown
        loss, y = run(params, x, hcjax.Gold(ys[-2], weights))
        wrong = (ys != ys[-2]) @ np.array(weights)
        assert y.tolist() == ys[scores.argmin()].tolist()
        expected = {
            "crf": logsumexp(-scores) - logsumexp(-scores[wrong == 0]),
            "ssvm": scores[wrong == 0].min() - (scores - 1.5 * wrong).min(),
            "perceptron": scores[wrong == 0].min() - scores.min(),
        }
        assert loss == pytest.approx(expected[objective], abs=1e-4)

    # A span that was cut opens with I-X, which no path does. That label is unknown.
    x, labels = toys.tokens(MASKS[0]), np.array([1, 2, 0, 1, 2])
    cut, unknown = (hcjax.Gold(labels, np.array([w, 1, 1, 1, 1.0])) for w in (1, 0))
    assert 0 < run(params, x, cut)[0] == run(params, x, unknown)[0]


@pytest.mark.parametrize("alpha", [0.0, 0.7])
def test_a_cascade_prunes_by_min_marginals_and_picks_the_best_that_is_left(alpha):
    model, pruned = chains(3, alpha=alpha), 0
    predict = jax.jit(model.predict)
    for x, params, ys, levels in cases(model):
        left = np.arange(len(ys))
        padded = np.pad(ys, ((0, 0), (3, 3)), constant_values=-1)
        for order, scores in enumerate(levels[:-1], 1):
            grams = {
                i: [(t, *padded[i, t + 3 - order : t + 4]) for t in range(8)]
                for i in left
            }
            best = {}
            for i in left:
                for gram in grams[i]:
                    best[gram] = min(best.get(gram, np.inf), scores[i])
            mean = np.mean([best[gram] for gram in best if max(gram[1:]) >= 0])
            bar = alpha * min(best.values()) + (1 - alpha) * mean
            left = [i for i in left if all(best[g] <= bar + 1e-5 for g in grams[i])]
        assert (
            predict(params, x).tolist()
            == ys[min(left, key=levels[-1].__getitem__)].tolist()
        )
        pruned += levels[-1].argmin() not in left
    assert pruned


def test_a_path_is_left_where_all_scores_tie():
    @jax.jit
    def least(allowed):
        states = lattice.first_order(allowed, room=2)
        refined = states.refined(states.edges([]), 1.0, width=1)
        return lattice.total(refined.edges([]), jnp.min)

    assert least(np.ones((4, 1 + K, K), bool)) == 0
