"""A small example of each task that labels variables, with its modules."""

import jax
import jax.numpy as jnp
import numpy as np

import hcjax
from hcjax import models, tasks
from hcjax._src.core.task import observe, run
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
