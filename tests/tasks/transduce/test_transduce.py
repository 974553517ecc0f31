import itertools

import jax
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import hcjax
from hcjax._src.core.task import act, run
from hcjax._src.io import padding
from hcjax._src.search.fingerprint import fingerprint
from hcjax._src.tasks.transduce import aligner
from hcjax.tasks import String
from tests.tasks import exhaustive

TASK = hcjax.tasks.transduce(2, growth=0.15)  # one stay for two symbols, two for three


def padded(symbols, size):
    return padding.stack([symbols], [size])[0]


def distance(*strings):
    return Levenshtein.distance(*(y.symbols[y.symbols >= 0].tolist() for y in strings))


def test_the_loss_is_the_edit_distance():
    rng = np.random.default_rng(0)
    ys, golds = (
        [rng.integers(3, size=n) for n in rng.integers(9, size=200)] for _ in "ab"
    )
    stacked = (String(padding.stack(side, [9])) for side in (ys, golds))
    assert jax.jit(jax.vmap(TASK.loss))(None, *stacked).tolist() == [
        Levenshtein.distance(a.tolist(), b.tolist())
        for a, b in zip(ys, golds, strict=True)
    ]


@pytest.mark.parametrize("length", [1, 3])
def test_the_reference_is_exact_also_where_the_target_cannot_fit(length):
    rng, x = np.random.default_rng(0), padded([0] * length, 3)
    targets = [rng.integers(2, size=n % 7) for n in range(21)]
    golds = [String(padded(target, 6)) for target in targets]
    exhaustive.assert_exact(exhaustive.explore(TASK, x, golds, distance)[0])

    hints = [np.sort(rng.integers(length, size=len(target))) for target in targets]
    golds = [String(g.symbols, padded(h, 6)) for g, h in zip(golds, hints, strict=True)]
    exhaustive.assert_optimal(exhaustive.explore(TASK, x, golds, distance)[0])


def test_the_reference_follows_the_sources_that_it_is_given():
    @jax.jit
    def follow(gold):
        def choose(t, state, decision):
            return act(decision.reference(gold), decision.allowed), None

        return run(TASK, np.zeros(3, int), choose)[0]

    for sources in itertools.combinations_with_replacement(range(3), 3):
        y = follow(String(np.array([1, 0, 1]), np.array(sources)))
        assert [side.tolist() for side in y] == [[1, 0, 1, -1, -1], [*sources, -1, -1]]


def test_every_output_is_a_string_whatever_the_padding():
    module = hcjax.models.BiLstmTransducerPolicy(3, 2, hidden=4, layers=1)
    words = [np.random.default_rng(n).integers(3, size=1 + n % 5) for n in range(10)]
    short = exhaustive.generated(TASK, module, [padded(word, 5) for word in words])
    long = exhaustive.random_policies(TASK, module, [padded(w, 12) for w in words])
    decode = jax.jit(hcjax.decode)
    for word, (_, outputs), (x, policy) in zip(words, short, long, strict=True):
        for symbols, sources in outputs:
            size = (symbols >= 0).sum()
            assert {*symbols[:size]} <= {0, 1} and size <= len(word) + 2
            assert (np.diff([0, *sources[:size], len(word) - 1]) >= 0).all()
        first, twin = outputs[0].symbols, np.array(decode(TASK, policy, x).symbols)
        assert first[first >= 0].tolist() == twin[twin >= 0].tolist()


def test_two_derivations_of_a_string_are_one_output():
    a, b = np.array([0, 1]), np.array([1, 1])
    assert fingerprint(String(a, a)) == fingerprint(String(a, b))
    assert fingerprint(String(a, a)) != fingerprint(String(b, a))


def test_the_aligner_finds_what_each_symbol_writes():
    rng, writes = np.random.default_rng(0), [[], [0], [1], [2, 3], [4, 5, 6]]
    sources = [rng.integers(5, size=n) for n in rng.integers(1, 20, size=200)]
    targets = [np.array([k for s in x for k in writes[s]], int) for x in sources]
    for x, found in zip(sources, aligner.align(sources, targets), strict=True):
        assert found.tolist() == [i for i, s in enumerate(x) for _ in writes[s]]
