import itertools

import numpy as np

import hcjax
from tests import toys
from tests.tasks import exhaustive

# Relation 1 goes from type 0 to type 1, and relation 2 from 1 or 2 to 2.
SIGNATURES = np.zeros((3, 3, 2), bool)
SIGNATURES[0, 1, 0] = SIGNATURES[1:, 2, 1] = True
TASK = hcjax.tasks.entity_relation(SIGNATURES, miss_cost=2.0)


def mentions(count, size, seed=0):
    mask = np.arange(size) < count
    pairs = toys.tokens((mask & mask[:, None]).ravel(), seed)
    return hcjax.tasks.Mentions(toys.tokens(mask, seed), pairs)


def is_valid(y, count):
    return (y >= 0).sum() == (y[:count, :count] >= 0).sum() == count**2 and all(
        not y[h, t] or SIGNATURES[y[h, h], y[t, t], y[h, t] - 1]
        for h, t in itertools.permutations(range(count), 2)
    )


def loss(y, gold):
    true = gold.labels
    wrong = np.argwhere((y != true) & (true >= 0))
    return sum(1 if h == t else 2 * (true[h, t] > 0) + (y[h, t] > 0) for h, t in wrong)


def test_the_reference_is_exact():
    rng, golds = np.random.default_rng(0), []
    for types in [[0, 1, 2], [2, 2, 1], [1, 0, 0], [1, 0, 2]] * 2:
        true = np.full((4, 4), -1)
        for h, t in itertools.product(range(3), repeat=2):
            fits = 1 + np.flatnonzero(SIGNATURES[types[h], types[t]])
            true[h, t] = types[h] if h == t else rng.choice([0, *fits, *fits, *fits])
        true[1, 1] = -1 if len(golds) == 2 else true[1, 1]
        golds.append(hcjax.Gold(true, 1.0 * (true >= 0)))
    decisions, outputs = exhaustive.explore(TASK, mentions(3, 4), golds, loss)
    exhaustive.assert_exact(decisions)
    assert all(is_valid(y, 3) for y in outputs)


def test_every_relation_fits_its_arguments():
    inputs = [mentions(seed % 5, 4, seed) for seed in range(20)]
    module, related = hcjax.models.EntityRelationPolicy(3, 2), 0
    for x, outputs in exhaustive.generated(TASK, module, inputs):
        assert all(is_valid(y, x.entities.mask.sum()) for y in outputs)
        related += sum((y - np.diag(y.diagonal()) > 0).any() for y in outputs)
    assert related > 50
