"""Grids, graphs, label sets and the easy-first order, against plain loops."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import metrics

import hcjax
from hcjax import models, tasks
from hcjax._src.core.scorer import score_all
from hcjax._src.core.task import observe, run
from hcjax._src.io import spans
from tests import toys

K = 3
RNG = np.random.default_rng(0)
GRID = tasks.Grid(
    *(jnp.array(RNG.normal(size=s), "f") for s in [(3, 4, 2), (3, 4, 2, 2)])
)
# A hub of more edges than are counted at once, a self-link, a lone node and padding.
EDGES = np.array([[0, 1], [2, 2], [3, 1], [2, 0], [1, 3], *[[1, 4], [4, 1]] * 4])
WEIGHTS = RNG.normal(size=(len(EDGES), 1))
NODES = toys.tokens([1, 1, 1, 1, 1, 1, 0])
GRAPH = jax.device_put(
    tasks.make_graph(
        NODES, EDGES, WEIGHTS, known=np.array([-1, -1, 2, -1, -1, -1, -1]), max_edges=14
    )
)
ROW = toys.tokens([1])


def gold(size, labels=K, unknown=()):
    weights = np.float32(~np.isin(np.arange(size), unknown))
    return hcjax.Gold(np.random.default_rng(size).integers(labels, size=size), weights)


CASES = {
    "grid": (
        tasks.grid(K),
        GRID,
        gold(12),
        models.GridPolicy(K),
        models.GridRanker(K, order=3),
    ),
    "graph": (
        tasks.graph(K),
        GRAPH,
        gold(7, unknown=(2, 6)),
        models.GraphPolicy(K, hops=2),
        models.GraphRanker(K),
    ),
    "sets": (
        tasks.multilabel(5),
        ROW,
        gold(5, 2, (1,)),
        models.MultilabelPolicy(5),
        models.MultilabelRanker(5, ratio=True, hidden=4),
    ),
    "easy first": (
        tasks.easy_first(K),
        toys.tokens([1, 1, 1, 0]),
        gold(4, unknown=(3,)),
        models.EasyFirstPolicy(K, history=2),
        models.SequenceRanker(K),
    ),
}


def random_policy(task, x, module, seed=0):
    return toys.random_scorer(module, x, observe(task, x, task.init(x)).features, seed)


def played(task, x, actions):
    """The output, and each step's features and slot."""

    def choose(t, state, decision):
        action = jnp.where(decision.allowed.any(), jnp.array(actions)[t], -1)
        return action, (decision.features, decision.slot)

    return jax.device_get(jax.jit(lambda: run(task, x, choose))())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_task_keeps_its_contract(case):
    with jax.disable_jit():  # compiling a loop for each step would take longer
        hcjax.check_task(*case[:3], runs=1)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("top_k", [None, 1])
def test_fast_scores_equal_those_of_built_candidates(name, top_k):
    task, x, truth, policy, ranker = CASES[name]
    space = hcjax.flipbit(task, random_policy(task, x, policy), top_k=top_k)
    if name == "easy first" and top_k:
        with pytest.raises(ValueError, match="actions are the labels"):
            hcjax.check_space(space, x)
        return

    @jax.jit
    def both(scorer):
        context, encoded = space.encode(x), scorer.encode(x)
        candidates = space.expand(context, space.init(context))
        fast = candidates.sum_factors(scorer.factors(encoded))
        slow = score_all(hcjax.Scorer(scorer.score), encoded, candidates)
        return candidates.valid, fast, slow

    ranker = toys.random_scorer(ranker, x, jnp.zeros(len(truth.labels), int), 1)
    for scorer in (ranker, hcjax.oracle(task.loss, jax.device_put(truth))):
        valid, fast, slow = jax.device_get(both(scorer))
        assert np.ptp(slow[valid]) > 0
        np.testing.assert_allclose(fast[valid], slow[valid], atol=2e-4)


def test_a_chain_builds_its_candidates_for_factors_that_it_cannot_sum():
    x = toys.tokens([1, 1, 1])
    space = hcjax.lds(tasks.sequence(2), toys.random_policy(x, 2))
    context, truth = space.encode(x), hcjax.Gold(jnp.array([1, 0, 1]), jnp.ones(3))
    candidates = space.expand(context, space.init(context))
    outputs = toys.all_nodes(candidates).output
    found = score_all(hcjax.oracle(tasks.example_f1, truth), x, candidates)
    expected = [1 - metrics.f1_score([1, 0, 1], y) for y in np.array(outputs)]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_grid_policy_sees_the_labels_to_the_left_and_above():
    labels = gold(12).labels
    y, ((_, beside), _) = played(tasks.grid(K), GRID, labels)
    padded = np.pad(labels.reshape(3, 4), ((1, 0), (1, 0)), constant_values=-1)
    assert y.tolist() == labels.tolist()
    np.testing.assert_equal(
        beside.T, [padded[1:, :-1].ravel(), padded[:-1, 1:].ravel()]
    )


def test_the_grid_ranker_sums_patches_pairs_and_triples():
    y, module = gold(12).labels, models.GridRanker(K)
    params = toys.randomize(module.init(jax.random.key(0), GRID, method="encode"), 0)
    p, labels = params["params"], y.reshape(3, 4)
    linear, expected = p["StackedLayer_0"]["TokenLinear_0"], 0
    for r, c in np.ndindex(3, 4):
        expected += (GRID.patches[r, c] @ linear["kernel"] + linear["bias"])[
            labels[r, c]
        ]
        for axis, (name, line) in enumerate(
            [("rows", labels[r, : c + 1]), ("columns", labels[: r + 1, c])]
        ):
            for n in range(2, min(len(line), 3) + 1):
                expected += p[f"{name}_{n}"].reshape([1 + K] * n)[tuple(1 + line[-n:])]
            if len(line) > 1:
                expected += (GRID.borders[r, c, axis] @ p[name]["kernel"]).reshape(
                    K, K
                )[tuple(line[-2:])]
    scorer = hcjax.bind(module, params)
    assert scorer.score(scorer.encode(GRID), jnp.array(y)) == pytest.approx(
        float(expected), abs=1e-4
    )


def test_a_graph_is_visited_outward_and_inward_and_neighbours_are_counted():
    actions = np.random.default_rng(1).integers(K, size=21)
    y, ((nodes, sums), slots) = played(tasks.graph(K), GRAPH, actions)
    outward = [0, 1, 2, 3, 4, 5, 6]
    assert nodes.tolist() == slots.tolist() == outward + outward[::-1] + outward
    labels = [-1, -1, 2, -1, -1, -1, -1]
    for node, found, action in zip(nodes, sums, actions, strict=True):
        expected = np.zeros((2, 2, K))
        for edge, (weight,) in zip(EDGES, WEIGHTS, strict=True):
            for side in (0, 1):
                if edge[side] == node != edge[1 - side] and labels[edge[1 - side]] >= 0:
                    expected[side, :, labels[edge[1 - side]]] += (1, weight)
        np.testing.assert_allclose(found, expected, atol=1e-5)
        labels[node] = labels[node] if node in (2, 6) else action
    assert y.tolist() == labels


def test_the_order_is_breadth_first_in_each_component():
    graph = tasks.make_graph(toys.tokens([1] * 7), [[0, 5], [5, 1], [6, 0], [4, 2]])
    assert graph.order.tolist() == [0, 5, 6, 1, 2, 4, 3]
    with pytest.raises(ValueError, match="not there"):
        tasks.make_graph(NODES, [[0, 6]])


def test_padding_changes_no_score_of_a_graph():
    bare = tasks.make_graph(
        jax.tree.map(lambda a: a[:6], NODES), EDGES, WEIGHTS, known=GRAPH.known[:6]
    )
    task, _, _, policy, ranker = CASES["graph"]
    policy = random_policy(task, GRAPH, policy)
    ranker = toys.random_scorer(ranker, GRAPH, GRAPH.known, 1)

    @jax.jit
    def score(x):
        return ranker.score(
            ranker.encode(x), hcjax.decode(task, policy, x)
        ), policy.encode(x)[0][:6]

    for a, b in zip(score(bare), score(GRAPH), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "limits"), [("dagger", {}), ("lols", {"horizon": 4, "time_steps": 16})]
)
def test_learning_on_a_graph_takes_memory_in_proportion_to_its_edges(name, limits):
    task = tasks.graph(K)

    def memory(size):
        star = np.stack([np.zeros(size - 1, int), np.arange(1, size)], axis=1)
        x = tasks.make_graph(toys.tokens([1] * size), star)
        teach = functools.partial(
            hcjax.policy_examples,
            task=task,
            algorithm=hcjax.algorithm(name, **limits),
            policy=hcjax.Scorer(lambda x, seen: seen[1].sum(axis=(0, 1))),
        )
        return (
            jax.jit(teach)
            .lower(jax.random.key(0), x, gold(size))
            .compile()
            .memory_analysis()
            .temp_size_in_bytes
        )

    assert memory(4000) < 5 * memory(1000)


def test_where_a_label_is_unknown_the_reference_follows_the_policy():
    truth = hcjax.Gold(np.array([0, 0, 0, 0]), np.array([1, 0, 1, 1.0]))
    taught = hcjax.policy_examples(
        jax.random.key(0),
        toys.tokens([1] * 4),
        truth,
        task=tasks.sequence(K),
        policy=hcjax.Scorer(lambda x, seen: -jnp.arange(K)),
    )
    assert taught.features[1][:, 0].tolist() == [-1, 0, 2, 0]


def test_sampled_steps_go_first_to_the_labelled_variables():
    x, truth = toys.tokens([1] * 9), gold(9, unknown=(0, 1, 3, 4, 5, 7, 8))
    few = hcjax.algorithm("aggrevate", time_steps=2)
    teach = functools.partial(
        hcjax.policy_examples,
        task=tasks.sequence(K),
        algorithm=few,
        policy=hcjax.Scorer(lambda x, seen: jnp.arange(K)),
    )
    assert sorted(jax.jit(teach)(jax.random.key(0), x, truth).features[0]) == [2, 6]


@pytest.mark.parametrize(
    ("loss", "measure"),
    [
        (tasks.example_f1, functools.partial(metrics.f1_score, zero_division=1)),
        (
            tasks.intersection_over_union,
            functools.partial(metrics.jaccard_score, zero_division=1),
        ),
        (tasks.exact_match, np.array_equal),
    ],
)
def test_set_losses_equal_scikit_learn_s(loss, measure):
    sets = np.array([*itertools.product((0, 1), repeat=3)])
    for truth, y in itertools.product(sets, sets):
        padded = hcjax.Gold(np.append(truth, -1), np.array([1, 1, 1, 0.0]))
        assert loss(None, np.append(y, 1), padded) == pytest.approx(
            1 - measure(truth, y), abs=1e-6
        )


def test_the_chain_s_threshold_and_its_one_label_at_least():
    def chosen(**settings):
        module = models.MultilabelPolicy(3, **settings)
        params = {
            "earlier": np.zeros((3, 3)),
            "layer": {"bias": np.array([3.0, 1, 2]), "kernel": np.zeros((3, 3))},
        }
        return hcjax.decode(
            tasks.multilabel(3), hcjax.bind(module, {"params": params}), ROW
        ).tolist()

    assert chosen() == [0, 0, 0]
    assert chosen(nonempty=True) == [0, 1, 0]
    assert chosen(threshold=2.5) == [0, 1, 1]


@pytest.mark.parametrize("scheme", ["iob2", "bioes"])
def test_easy_first_allows_just_the_labels_that_some_valid_output_has(scheme):
    names = [
        "O",
        *(f"{r}-{k}" for r in ("BI" if scheme == "iob2" else "BIES") for k in "ab"),
    ]
    task = tasks.easy_first(len(names), transitions=spans.transitions(names, scheme))
    spelled = {
        y: [names[i] for i in y] for y in itertools.product(range(len(names)), repeat=4)
    }
    valid = np.array(
        [y for y, words in spelled.items() if spans.repair(words, scheme) == words]
    )
    x, rng = toys.tokens([1, 1, 1, 1, 0]), np.random.default_rng(0)
    allows = jax.jit(lambda y: observe(task, x, y).allowed)
    for whole in valid[rng.integers(len(valid), size=30)]:
        y = np.where(rng.random(4) < 0.5, whole, -1)
        fits = valid[((valid == y) | (y < 0)).all(axis=1)]
        expected = np.eye(len(names), dtype=bool)[fits].any(axis=0) & (y < 0)[:, None]
        assert allows(np.append(y, -1)).tolist() == [
            *expected.ravel(),
            *[False] * len(names),
        ]


def test_easy_first_learns_to_start_where_the_evidence_is():
    # All of a sequence has one label, which only one token shows.
    rng = np.random.default_rng(0)
    labels = np.tile(rng.integers(K, size=(300, 1)), 6)
    shown = np.arange(6) == rng.integers(6, size=(300, 1))
    data = (
        hcjax.Tokens(labels >= 0, np.eye(K, dtype="f")[labels] * shown[..., None]),
        hcjax.Gold(labels, np.ones((300, 6), "f")),
    )

    def errors(task, module):
        recipe = hcjax.Recipe(task=task, policy=hcjax.Learner(module, epochs=15))
        return recipe.evaluate(recipe.train(jax.random.key(0), data), data)["loss"]

    assert errors(tasks.easy_first(K), models.EasyFirstPolicy(K)) == 0
    assert errors(tasks.sequence(K), models.SequencePolicy(K)) > 1


@pytest.mark.parametrize("name", ["grid", "graph", "sets"])
def test_an_untrained_stacked_ranker_agrees_with_the_policy(name):
    task, x, _, policy, ranker = CASES[name]
    policy = random_policy(task, x, policy)
    ranker = ranker.clone(alone=True, **({"ratio": False} if name == "sets" else {}))

    @jax.jit
    def search(x):
        x = hcjax.with_prior(task, policy, x)
        cost = hcjax.bind(ranker, ranker.init(jax.random.key(0), x, method="encode"))
        y = hcjax.decode(task, policy, x)
        space = hcjax.flipbit(
            task, policy, start=lambda x: jnp.where(task.flips(x, y).any(axis=1), 0, y)
        )
        return y, hcjax.search(
            x, space=space, heuristic=cost, cost=cost, strategy=hcjax.greedy(12)
        )

    y, result = search(x)
    assert result.output.tolist() == y.tolist() != result.initial.tolist()
