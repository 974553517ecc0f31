import functools

import jax
import numpy as np
import pytest

import hcjax
from hcjax import tasks
from tests import toys
from tests.tasks.labelling import (
    CASES,
    EDGES,
    GRAPH,
    NODES,
    WEIGHTS,
    K,
    gold,
    played,
    random_policy,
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
