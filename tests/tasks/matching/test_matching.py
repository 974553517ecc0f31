import numpy as np

import hcjax
from tests.tasks import exhaustive

TASK = hcjax.tasks.matching()


def pairs(rows, columns, seed=0):
    features = np.random.default_rng(seed).normal(size=(4, 5, 2)).astype("f")
    return hcjax.tasks.Pairs(np.arange(4) < rows, np.arange(5) < columns, features)


def loss(y, links):
    true, possible = ({*map(tuple, np.argwhere(links == k))} for k in (1, -1))
    return len((true ^ {(i, j) for i, j in enumerate(y) if j >= 0}) - possible)


def test_the_reference_is_optimal_for_links_between_groups():
    rng, x = np.random.default_rng(0), pairs(4, 4)
    golds = rng.integers(3, size=(30, 4, 1)) == rng.integers(4, size=(30, 1, 5))
    doubted = rng.random(golds.shape) < np.linspace(-0.5, 0.5, 30)[:, None, None]
    golds = np.where(golds, 1, -1 * doubted) * x.columns
    decisions, outputs = exhaustive.explore(TASK, x, list(golds), loss)
    exhaustive.assert_optimal(decisions)
    assert len(outputs) == 209  # all the partial matchings of four and four


def test_every_output_is_one_to_one():
    inputs = [pairs(seed % 5, seed % 6, seed) for seed in range(30)]
    linked = 0
    for x, outputs in exhaustive.generated(TASK, hcjax.models.MatchingPolicy(), inputs):
        for y in outputs:
            columns = y[y >= 0]
            assert len({*columns}) == len(columns)
            assert x.rows[y >= 0].all() and x.columns[columns].all()
            linked += len(columns) > 1
    assert linked > 50
