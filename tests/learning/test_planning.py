import itertools

import flax.linen as nn
import jax
import numpy as np
import pytest

import hcjax

STATES, ACTIONS, HORIZON = 5, 3, 4


class Table(nn.Module):
    @nn.compact
    def __call__(self, world, state):
        return self.param("costs", nn.initializers.zeros, (STATES, ACTIONS))[state]


def planner(**settings):
    return hcjax.Planner(cost=hcjax.Learner(Table()), horizon=HORIZON, **settings)


def world_of(rng):
    """It has cycles, missing actions and two goals."""
    successors = rng.integers(-1, STATES, size=(STATES, ACTIONS))
    successors[0, :2], successors[1, :2] = (1, 2), (0, 3)
    return hcjax.World((), successors, np.array(0), np.arange(STATES) >= 3)


def every_route(world):
    """Each, padded, and how often it takes each action."""
    for size in range(HORIZON + 1):
        for route in itertools.product(range(ACTIONS), repeat=size):
            state, counts = world.start, np.zeros((STATES, ACTIONS))
            for action in route:
                if state < 0 or world.goals[state]:
                    break
                counts[state, action] += 1
                state = world.successors[state, action]
            if state >= 0 and world.goals[state] and counts.sum() == size:
                yield [*route, *[-1] * (HORIZON - size)], counts


@pytest.mark.parametrize("seed", range(5))
def test_plans_losses_and_gradients_are_those_of_enumeration(seed):
    rng = np.random.default_rng(seed)
    world, costs = world_of(rng), rng.normal(size=(STATES, ACTIONS))
    routes, counts = map(np.array, zip(*every_route(world), strict=True))
    totals = (counts * costs).sum(axis=(1, 2))
    planned = (routes == np.asarray(planner().plan(costs, world))).all(axis=1)
    assert totals[planned] == pytest.approx([totals.min()])

    expert = rng.integers(len(routes))
    chances = np.exp(-totals) / np.exp(-totals).sum()
    raised = totals - 0.7 * (counts * (counts[expert] == 0)).sum(axis=(1, 2))
    truths = {
        "max_entropy": (-np.log(chances[expert]), np.tensordot(chances, counts, 1)),
        "max_margin": (totals[expert] - raised.min(), counts[raised.argmin()]),
    }
    for objective, (value, visits) in truths.items():
        loss = jax.value_and_grad(planner(objective=objective, margin=0.7).loss)
        found, gradient = loss(costs, world, routes[expert])
        assert found == pytest.approx(value, abs=1e-5)
        np.testing.assert_allclose(gradient, counts[expert] - visits, atol=1e-5)


def test_there_is_no_route_where_no_goal_is_in_reach():
    world = world_of(np.random.default_rng(0))._replace(goals=np.zeros(STATES, bool))
    assert planner().plan(np.ones((STATES, ACTIONS)), world).tolist() == [-1] * HORIZON


def test_only_routes_are_learned_from(tmp_path):
    world = world_of(np.random.default_rng(0))
    good = [[0, 1, -1, -1, -1, -1], [0, 0, 0, 1, -1, -1]]
    bad = [[0, -1, -1, -1, -1, -1], [0, 1, 0, -1, -1, -1], [0, 0, 0, 0, 0, 1]]
    bad += [[0, -1, 1, -1, -1, -1], [0, 7, -1, -1, -1, -1], [0, -2, -1, -1, -1, -1]]

    def data(routes):
        worlds = jax.tree.map(lambda a: np.stack([a] * len(routes)), world)
        return worlds, np.array(routes)

    with pytest.raises(ValueError, match="in dev, 6 of the routes don't lead"):
        planner().train(jax.random.key(0), data(good), data(good + bad))
    params = planner().train(jax.random.key(0), data(good[:1]), data(good[:1]))
    hcjax.save(tmp_path / "costs", params)
    params = hcjax.load(tmp_path / "costs", planner(), world)
    assert planner().plan(planner().costs(params, world), world).tolist() == good[0][:4]
