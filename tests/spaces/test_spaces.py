"""Each space against a plain enumeration, and each fast sum against the general one."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

import hcjax
from hcjax._src.core.losses import vowel_consonant
from hcjax._src.core.scorer import score_all
from hcjax._src.core.space import take
from hcjax._src.io import spans
from hcjax._src.search.fingerprint import fingerprint, fingerprint_all
from tests import toys

K = 3
BIO = spans.transitions(["B-X", "I-X", "O"], "iob2")
ANY = np.ones((1 + K, 1 + K), bool)
FOLLOWS = {"free": ANY, "bio": BIO}
TASKS = {n: hcjax.tasks.sequence(K, transitions=f) for n, f in FOLLOWS.items()}
SORTING, IN_ORDER = toys.sorting_task(), hcjax.Scorer(lambda x, free: x)
MASKS = {"full": [1] * 5, "padded": [1, 1, 1, 0, 0], "packed": [1, 1, 0, 1, 1]}


def general_lds(task, policy, **settings):
    return hcjax.lds(dataclasses.replace(task, chain=None), policy, **settings)


def policy_table(policy, x):
    """`[T, 1 + K, K]` scores, by position and previous label."""
    return np.array(_table(policy, x))


@jax.jit
def _table(policy, x):
    encoded = policy.encode(x)
    score = lambda t, p: policy.score(encoded, (t, p[None]))  # noqa: E731
    both = jax.vmap(jax.vmap(score, (None, 0)), (0, None))
    return both(jnp.arange(len(x.mask)), jnp.arange(-1, K))


def ranked(scores, follows, t, previous):
    return [
        a for a in np.argsort(scores[t, 1 + previous]) if follows[1 + previous, 1 + a]
    ]


def run_classifier(scores, follows, mask, forced):
    """h[D](x) of Appendix A."""
    y = [-1]
    for t, real in enumerate(mask):
        options = ranked(scores, follows, t, y[-1])
        y.append(
            (forced[t] if forced.get(t) in options else options[0]) if real else -1
        )
    return y[1:]


def root(space, x):
    return jax.device_get(_root(space, x))


def expand(space, x, node):
    """A node's successors, built, on the host."""
    return jax.device_get(_expand(space, x, node))


@jax.jit
def _root(space, x):
    return space.init(space.encode(x))


@jax.jit
def _expand(space, x, node):
    candidates = space.expand(space.encode(x), node)
    return hcjax.Nodes(toys.all_nodes(candidates), candidates.valid)


@pytest.mark.parametrize("make", [hcjax.lds, general_lds])
@pytest.mark.parametrize(("top_k", "kind"), [(None, "bio"), (1, "bio"), (1, "free")])
def test_lds_equals_enumeration(make, top_k, kind):
    task, follows, overridden = TASKS[kind], FOLLOWS[kind], 0
    for seed, mask in enumerate(MASKS.values()):
        x = toys.tokens(mask, seed)
        policy, rng = toys.random_policy(x, K, seed), np.random.default_rng(seed)
        space, scores, forced = (
            make(task, policy, top_k=top_k),
            policy_table(policy, x),
            {},
        )
        node = root(space, x)
        for _ in range(6):
            y = run_classifier(scores, follows, mask, forced)
            assert node.output.tolist() == y
            moves = []
            for t in np.flatnonzero(mask):
                others = [
                    a for a in ranked(scores, follows, t, [-1, *y][t]) if a != y[t]
                ]
                moves += [(t, a) for a in sorted(others[:top_k])]
            nodes, real = expand(space, x, node)
            valid = np.flatnonzero(real)
            assert nodes.output[valid].tolist() == [
                run_classifier(scores, follows, mask, {**forced, t: a})
                for t, a in moves
            ]
            pick = rng.integers(len(moves))
            overridden += moves[pick][0] in forced
            forced.update([moves[pick]])
            node = take(nodes, valid[pick])
    assert overridden


@pytest.mark.parametrize(("top_k", "kind"), [(None, "free"), (None, "bio"), (1, "bio")])
@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_flipbit_equals_enumeration(top_k, kind, mask):
    x, follows = toys.tokens(mask), FOLLOWS[kind]
    policy = toys.random_policy(x, K)
    space = hcjax.flipbit(TASKS[kind], policy, top_k=top_k)
    scores = policy_table(policy, x)
    y, expected = run_classifier(scores, follows, mask, {}), []
    for t in np.flatnonzero(mask):
        flips = [
            [*y[:t], a, *y[t + 1 :]]
            for a in np.argsort(scores[t, 1 + [-1, *y][t]])
            if a != y[t]
        ]
        valid = [
            f
            for f in flips
            if follows[1 + np.array([-1, *f]), 1 + np.array([*f, -1])].all()
        ]
        expected += sorted(valid[:top_k])
    nodes, valid = expand(space, x, root(space, x))
    assert nodes.output[valid].tolist() == expected


@jax.jit
def both_ways(space, scorers, x, moves):
    """Fast and general scores of the successors of a node a few moves deep."""
    context = space.encode(x)

    def walk(node, luck):
        candidates = space.expand(context, node)
        return candidates.node(
            jnp.argmax(candidates.valid * luck[: len(candidates.valid)])
        ), None

    candidates = space.expand(
        context, jax.lax.scan(walk, space.init(context), moves)[0]
    )
    outputs = toys.all_nodes(candidates).output
    pairs = [(fingerprint_all(candidates), jax.vmap(fingerprint)(outputs))]
    for scorer in scorers:
        encoded = scorer.encode(x)
        general = jax.vmap(functools.partial(scorer.score, encoded))(outputs)
        pairs.append((score_all(scorer, encoded, candidates), general))
    return candidates.valid, pairs


@pytest.mark.parametrize(
    ("make", "top_k", "masks"),
    [
        (hcjax.lds, None, MASKS.values()),
        (hcjax.lds, 1, MASKS.values()),
        (hcjax.lds, None, [[1]]),
        (hcjax.flipbit, 1, MASKS.values()),
        (hcjax.flipbit, None, [[1]]),
    ],
)
def test_the_tuned_path_equals_the_general_one(make, top_k, masks):
    for seed, mask in enumerate(masks):
        x, rng = toys.tokens(mask, seed), np.random.default_rng(seed)
        gold = hcjax.Gold(rng.integers(K, size=len(mask)), rng.random(len(mask)) * mask)
        scorers = [
            hcjax.oracle(hcjax.tasks.hamming, gold),
            hcjax.oracle(vowel_consonant("abc"), gold),
            toys.random_ranker(x, K, seed, order=0),
            toys.random_ranker(x, K, seed, order=1, input_order=1),
            toys.random_ranker(x, K, seed, order=3, input_order=2),
        ]
        space = make(TASKS["bio"], toys.random_policy(x, K, seed), top_k=top_k)
        found = both_ways(space, scorers, x, rng.random((3, 15)))
        valid, (keys, *pairs) = jax.device_get(found)
        assert valid.any()
        np.testing.assert_array_equal(keys[0][valid], keys[1][valid])
        for fast, general in pairs:
            np.testing.assert_allclose(fast[valid], general[valid], atol=1e-4)


def test_the_tuned_path_is_chosen_by_itself():
    def never(encoded, y):
        raise AssertionError("a candidate was built")

    x = toys.tokens([1, 1, 1])
    space = hcjax.lds(hcjax.tasks.sequence(K), toys.random_policy(x, K))
    ranker = dataclasses.replace(toys.random_ranker(x, K), score=never)

    def scores():
        candidates = space.expand(context := space.encode(x), space.init(context))
        return score_all(ranker, ranker.encode(x), candidates)

    assert jax.eval_shape(scores).shape == (3 * K,)


def test_width_keeps_the_least_sure_discrepancies():
    x = toys.tokens([1] * 5)
    policy, task = toys.random_policy(x, K), TASKS["free"]
    scores = policy_table(policy, x)
    y = run_classifier(scores, ANY, [1] * 5, {})
    rows = [scores[t, 1 + p] for t, p in enumerate([-1, *y[:-1]])]
    gaps = {
        (t, a): row[a] - row.min()
        for t, row in enumerate(rows)
        for a in range(K)
        if a != y[t]
    }
    moves = sorted(sorted(gaps, key=gaps.get)[:4])
    space = hcjax.lds(task, policy, width=4)
    candidates = expand(space, x, root(space, x))
    assert candidates.valid.all()
    assert candidates.nodes.output.tolist() == [
        run_classifier(scores, ANY, [1] * 5, {t: a}) for t, a in moves
    ]


@pytest.mark.parametrize(
    ("slots", "expected"), [(True, [1, 0, 3, 2]), (False, [1, 0, 2, 3])]
)
def test_a_discrepancy_outlives_an_earlier_change_only_on_a_slot(slots, expected):
    space = hcjax.lds(SORTING if slots else toys.sorting_task(False), IN_ORDER)
    node = root(space, x := np.arange(4.0))
    for t, action in [(2, 3), (0, 1)]:
        node = expand(space, x, node).node(4 * t + action)
    assert node.output.tolist() == expected


def test_a_discrepancy_applies_only_while_its_action_is_allowed():
    space = hcjax.lds(SORTING, IN_ORDER)
    x = np.arange(4.0)
    node = expand(space, x, root(space, x)).node(4 * 2 + 3)
    candidates = expand(space, x, node)
    assert candidates.node(3).output.tolist() == [3, 0, 1, 2]
    outputs = candidates.nodes.output[candidates.valid]
    assert (np.sort(outputs, axis=1) == np.arange(4)).all()


def test_flipbit_needs_flips():
    with pytest.raises(ValueError, match="flips"):
        hcjax.flipbit(SORTING, IN_ORDER)


def test_a_node_s_surprise_is_the_log_ratio_of_the_policy_s_chances():
    x = toys.tokens([1, 1, 0, 1, 0])
    policy = toys.random_policy(x, K)
    space = hcjax.lds(TASKS["free"], policy, width=4)
    logs = log_softmax(-policy_table(policy, x), axis=-1)

    def chance(y):
        return sum(logs[t, 1 + [-1, *y][t], y[t]] for t in (0, 1, 3))

    first = node = root(space, x)
    weighing = hcjax.Scorer(lambda x, y: 1.0, weigh=lambda surprise: 2 * surprise)
    for i in range(3):
        candidates = expand(space, x, node)
        expected = [chance(first.output) - chance(y) for y in candidates.nodes.output]
        np.testing.assert_allclose(
            jax.jit(score_all)(weighing, x, candidates),
            1 + 2 * np.array(expected),
            atol=1e-4,
        )
        node = candidates.node(i)
