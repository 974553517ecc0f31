"""Ways to a tour that need no learning: the nearest neighbour, and plain 2-opt."""

import jax
import jax.numpy as jnp
from jax import Array

import hcjax
from experiments.tours.task import LENGTH, TASK, Tour, distances


def _relative(cities: Array) -> Array:
    """Distances, in units of the gap between cities that are spread evenly."""
    table = distances(cities)
    return table * len(cities) ** 0.5 / table.max()


NEAREST = hcjax.Scorer(lambda table, standing: table[standing.here], encode=_relative)


def two_opt(table: Array, order: Array) -> Array:
    """Turns round the stretch that gains most, until none gains."""
    places = jnp.arange(len(order))

    def improve(state: tuple[Array, Array]) -> tuple[Array, Array]:
        order = state[0]
        ring = jnp.append(order, order[0])
        apart = table[ring].T[ring]
        legs = jnp.diagonal(apart, 1)
        gains = legs[:, None] + legs - apart[:-1, :-1] - apart[1:, 1:]
        gains = jnp.where(places[:, None] < places, gains, 0)
        j = gains[i := gains.max(axis=1).argmax()].argmax()
        inside = (i < places) & (places <= j)
        return order[jnp.where(inside, i + 1 + j - places, places)], gains[i, j]

    least = 1e-6 * table.max()  # less may be rounding, which could go on for ever
    return jax.lax.while_loop(lambda s: s[1] > least, improve, (order, jnp.inf))[0]


def restarted_two_opt(cities: Array, restarts: int, temperature: Array) -> Tour:
    """The best of 2-opt from the nearest-neighbour tours of different first cities.

    All but the first are sampled, so that there can be more of them than cities.
    """
    table, size = distances(cities), len(cities)

    def restart(i: Array) -> Array:
        rolled, heat = jnp.roll(cities, -i, axis=0), temperature * (i > 0)
        key = jax.random.key(i)
        found = hcjax.sample_decode(key, TASK, NEAREST, rolled, 1, temperature=heat)
        return (found.outputs.order[0] + i) % size

    starts = jax.vmap(restart)(jnp.arange(restarts))
    tours = Tour(jax.lax.map(lambda order: two_opt(table, order), starts))
    lengths = jax.vmap(lambda tour: LENGTH.score(table, tour))(tours)
    return Tour(tours.order[lengths.argmin()])
