import collections
import itertools

import jax
import numpy as np
import pytest

import hcjax
from hcjax._src.learning import ngrams

WORDS = [(0, 1, 2), (0, 1), (2, 2, 1, 0), (1,), (0, 1, 2), (2, 0, 1, 2)]
ROWS = np.array([[*word, *[-1] * (5 - len(word))] for word in WORDS])
DATA = (ROWS, hcjax.Gold(ROWS, np.float32(ROWS >= 0)))


@pytest.fixture(autouse=True)
def triples(monkeypatch):
    monkeypatch.setattr(ngrams, "_LONGEST", 3)


def surprises(model, rows, data=DATA):
    scorer = model.scorers(model.train(None, data, None))[-1]
    return np.array(jax.jit(jax.vmap(lambda y: scorer.score((), y)))(np.array(rows)))


def kneser_ney(words, word):
    """Interpolated, with -1 for the start and the end. A start keeps its counts."""

    def runs(word):
        padded = (-1, -1, *word, -1)
        return [padded[i : i + 3] for i in range(len(word) + 1)]

    counts = {3: collections.Counter(run for each in words for run in runs(each))}
    for size in (2, 1):
        counts[size] = collections.Counter()
        for run, count in counts[size + 1].items():
            counts[size][run[1:]] += count if run[0] == -1 else 1

    def chance(run):
        if not run:
            return 1 / 4
        own = {r: c for r, c in counts[len(run)].items() if r[:-1] == run[:-1]}
        if not own:
            return chance(run[1:])
        kept = max(own.get(run, 0) - 0.75, 0)
        return (kept + 0.75 * len(own) * chance(run[1:])) / sum(own.values())

    return -sum(np.log(chance(run)) for run in runs(word))


def test_the_chances_equal_a_plain_loop():
    words = [w for n in (1, 2, 3) for w in itertools.product(range(3), repeat=n)]
    rows = [[*word, *[-1] * (4 - len(word))] for word in words]
    expected = [kneser_ney(WORDS, word) for word in words]
    assert surprises(ngrams.Ngrams(3), rows) == pytest.approx(expected, rel=1e-4)


def test_packing_and_labels_of_no_weight_change_nothing():
    row = np.array([[y for word in WORDS for y in (*word, -1, -1)] + [1, 1]])
    weights = np.float32(row >= 0)
    weights[0, -2:] = 0
    model, packed = ngrams.Ngrams(3), (row, hcjax.Gold(row, weights))
    alone = surprises(model, ROWS)
    assert surprises(model, ROWS, packed) == pytest.approx(alone)
    assert surprises(model, row[:, :-2]) == pytest.approx(alone.sum())


def test_a_list_of_outputs_joins_the_distinct_ones_of_training():
    model = ngrams.Ngrams(3, more=np.array([1, 1, 1, -1, 2, -1]))
    expected = kneser_ney([*set(WORDS), (1, 1, 1), (2,)], (1, 1, 1))
    assert surprises(model, [[1, 1, 1, -1]]) == pytest.approx(expected, rel=1e-4)
