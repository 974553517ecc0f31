"""Learns what terrain costs from a walker's routes, and plans on new maps.

The walker crosses each map from west to east, and leaves nothing but its routes. A
policy that imitates them must learn to look ahead. A planner learns only four costs.

    python examples/terrain.py [PICTURE]
"""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy import ndimage

import hcjax

SIZE, SIGHT = 20, 4
NAMES, HIDDEN = ["road", "grass", "forest", "marsh"], np.array([1.0, 2.0, 4.0, 8.0])
TURNS = np.array([-1, 0, 1])  # a step goes east, and up, straight or down

rows, columns = np.divmod(np.arange(SIZE**2), SIZE)
goals, beside = columns == SIZE - 1, rows[:, None] + TURNS
successors = np.where(
    (beside >= 0) & (beside < SIZE) & ~goals[:, None],
    beside * SIZE + columns[:, None] + 1,
    -1,
)


class Terrain(nn.Module):
    """A step costs what the land that it enters does."""

    @nn.compact
    def __call__(self, world, state):
        prices = self.param("prices", nn.initializers.zeros, (len(NAMES),))
        return prices[world.features[world.successors[state]]]


class Imitator(nn.Module):
    """Sees the land ahead, and picks a step."""

    @nn.compact
    def __call__(self, world, state):
        land = jnp.pad(world.features.reshape(SIZE, SIZE), SIGHT, constant_values=-1)
        corner = state // SIZE, state % SIZE + SIGHT + 1
        seen = jax.lax.dynamic_slice(land, corner, (2 * SIGHT + 1, SIGHT))
        looks = self.param("looks", nn.initializers.normal(), (len(NAMES) + 1,))
        return nn.Dense(3)(nn.relu(nn.Dense(64)(looks[seen].ravel())))


def step(world, state, predict):
    place, route = state
    t, allowed = place % SIZE, world.successors[place] >= 0
    action = predict(place, lambda expert: expert[t], allowed)
    return world.successors[place, action], route.at[t].set(action)


walking = hcjax.Task(
    horizon=lambda world: SIZE - 1,
    init=lambda world: (world.start, jnp.zeros(SIZE - 1, int)),
    step=step,
    output=lambda world, state: state[1],
    loss=lambda world, route, expert: jnp.float32(route != expert).sum(),
)
planners = {
    name: hcjax.Planner(
        cost=hcjax.Learner(Terrain(), optax.adam(1.0), epochs=10),
        horizon=SIZE - 1,
        objective=name,
    )
    for name in ("max_margin", "max_entropy")
}


def demonstrations(count, seed):
    """Maps, and the cheapest route over each."""
    rng = np.random.default_rng(seed)
    heights = ndimage.gaussian_filter(rng.normal(size=(count, SIZE, SIZE)), (0, 1, 1))
    land = np.digitize(heights, np.quantile(heights, [0.2, 0.5, 0.8]))
    land, starts = land.reshape(count, -1), SIZE * rng.integers(SIZE, size=count)
    same = (np.stack([each] * count) for each in (successors, goals))
    worlds = hcjax.World(land, next(same), starts, next(same))
    plan = jax.vmap(planners["max_margin"].plan)
    return worlds, np.asarray(plan(HIDDEN[land[:, successors]], worlds))


def rows_of(worlds, routes):
    turns = np.pad(TURNS[routes], ((0, 0), (1, 0)))
    return worlds.start[:, None] // SIZE + turns.cumsum(axis=1)


def true_cost(worlds, routes):
    places = (SIZE * rows_of(worlds, routes) + np.arange(SIZE))[:, 1:]
    return HIDDEN[np.take_along_axis(worlds.features, places, axis=1)].sum(axis=1)


key, train = jax.random.key(0), demonstrations(200, seed=0)
maps, best = demonstrations(200, seed=1)
routes, prices = {"the walker": best}, {"the walker": HIDDEN}

imitator = hcjax.Recipe(task=walking, policy=hcjax.Learner(Imitator(), epochs=30))
params = imitator.train(key, train)
routes["imitation"] = jax.vmap(imitator.predict, (None, 0))(params, maps)

for name, planner in planners.items():
    params = planner.train(key, train)
    costs = jax.vmap(planner.costs, (None, 0))(params, maps)
    routes[name] = jax.vmap(planner.plan)(costs, maps)
    # Routes of one length tell the prices only up to a shift and a scale.
    learned = np.asarray(params["params"]["prices"])
    prices[name] = np.polyval(np.polyfit(learned, HIDDEN, 1), learned)
    print(f"{name} finds the prices {prices[name].round(1)}, which are {HIDDEN}")

least = true_cost(maps, best).sum()
regrets = {name: true_cost(maps, own).sum() / least - 1 for name, own in routes.items()}
for name in [*routes][1:]:
    print(f"{name}: its routes on new maps cost {regrets[name]:.1%} more than the best")

if __name__ == "__main__" and sys.argv[1:]:
    from matplotlib import pyplot as plt

    figure, (bars, *panels) = plt.subplots(1, 4, figsize=(13, 3.4), layout="tight")
    styles = dict(zip(routes, ["k-", "C3-", "C0--", "C1:"], strict=True))
    for i, (name, own) in enumerate(prices.items()):
        bars.bar(np.arange(4) + (i - 1) / 4, own, 1 / 4, color=styles[name].strip("-:"))
    bars.set(xticks=range(4), xticklabels=NAMES, title="Costs, hidden and recovered")
    for i, panel in enumerate(panels):
        land = HIDDEN[maps.features[i]].reshape(SIZE, SIZE)
        panel.imshow(land, cmap="Greens", vmin=0, vmax=11)
        for name, own in routes.items():
            panel.plot(rows_of(maps, own)[i], styles[name], lw=2, label=name)
        panel.set(xticks=[], yticks=[], title=f"New map {i + 1}")
    bars.legend(*panels[0].get_legend_handles_labels())
    figure.savefig(sys.argv[1], dpi=80)
