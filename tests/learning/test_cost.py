import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import hcjax
from tests import toys

SPACE = toys.graph_space({1: [2, 3], 2: [4, 5]})
LOSS = toys.by_node({1: 3, 2: 2, 3: 1, 4: 1, 5: 4})
GUIDE = hcjax.Scorer(toys.by_node({2: -1}))


def test_no_heuristic_searches_an_example_that_it_was_trained_on():
    """A heuristic leads the inputs that it knows to 2 and 4, and others to 3 and 5."""
    space = toys.graph_space({1: [2, 3], 2: [4], 3: [5]})
    folds = [hcjax.Fold((np.full(2, i), np.zeros(2)), space) for i in range(3)]
    trained_on = []

    def remembers(known, x, y):
        return jnp.where(known[x], 1.0, -1.0) * y

    def heuristic(training):
        trained_on.append({fold.data[0][0] for fold in training})
        known = np.isin(range(3), [*trained_on[-1]])
        return hcjax.Scorer(jax.tree_util.Partial(remembers, known))

    params = hcjax.learn_cost(
        jax.random.key(0),
        folds,
        heuristic=heuristic,
        learner=hcjax.Learner(toys.Table(), optax.sgd(0.1), epochs=1),
        loss=LOSS,
        strategy=hcjax.greedy(2),
    )
    assert np.flatnonzero(params["params"]["table"]).tolist() == [1, 2, 3, 5]
    assert trained_on == [{1, 2}, {0, 2}, {0, 1}]


@pytest.fixture(scope="module")
def examples():
    search = functools.partial(hcjax.ranking_examples, loss=LOSS)
    return jax.jit(search)(0, 0, space=SPACE, heuristic=GUIDE, strategy=hcjax.greedy(2))


@pytest.mark.parametrize(("relaxed", "tops"), [(False, [3, 4]), (True, [4])])
def test_the_best_outputs_of_all_steps_rank_ahead_of_all_the_rest(
    examples, relaxed, tops
):
    def rank_loss(scores, losses, better, worse):
        """The nodes of each set, as bits."""
        return jnp.where(jnp.stack([better, worse]), 2**-scores, 0).sum(axis=1)

    loss = functools.partial(hcjax.cost_loss, rank_loss=rank_loss, relaxed=relaxed)
    cost = hcjax.Scorer(lambda x, y: -1.0 * y)
    found = jax.jit(loss)(cost, 0, examples._replace(importance=3))
    assert found.tolist() == [3 * sum(2**n for n in each) for each in (tops, [1, 2, 5])]


def test_a_heuristic_refuses_searches_that_a_shortlist_cut(examples):
    cut = examples._replace(strategy=hcjax.greedy(2, shortlist=1))
    with pytest.raises(ValueError, match="no shortlist"):
        hcjax.heuristic_loss(GUIDE, 0, cut)


def test_the_parts_of_equation_4_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    graphs = rng.integers(12, size=(60, 12, 2))  # node 0 is no node
    heuristics, costs, losses = np.float32(rng.random((3, 60, 12)))

    def run(graph, heuristic, cost, loss):
        return hcjax.diagnose(
            graph,
            loss,
            loss=lambda x, y, gold: gold[y],
            space=toys.GRAPH_IN_INPUT,
            heuristic=hcjax.Scorer(lambda x, y: heuristic[y]),
            cost=hcjax.Scorer(lambda x, y: cost[y]),
            strategy=hcjax.greedy(3),
        )

    found = jax.device_get(jax.jit(jax.vmap(run))(graphs, heuristics, costs, losses))
    for i, graph in enumerate(graphs):
        path, generated = [1], [1]
        for _ in range(3):
            if new := [child for child in graph[path[-1]] if child not in (0, *path)]:
                generated += new
                path.append(min(new, key=heuristics[i].__getitem__))
        answer, lowest = (
            min(generated, key=costs[i].__getitem__),
            min(losses[i, generated]),
        )
        total = losses[i, answer]
        wanted = [answer, 1, total, losses[i, 1], lowest, total - lowest]
        assert [part[i] for part in found] == wanted
    assert (
        found.generation_loss < found.policy_loss
    ).any() and found.selection_loss.any()
