"""A space of tours, whose moves exchange two or three edges for ones a policy likes.

A move is two steps of Lin and Kernighan's kind. Cut an edge, which leaves a path with
the places 0 to N - 1. Join place 0 to a city that it likes, at place p, and cut an edge
of that city. Join the loose end to a city that it likes, at place q, cut an edge there
too, and close the tour. So 2-opt and Or-opt moves are among them.

A walk of such moves soon stays near one local optimum. So after some moves it goes on
from the policy's tour from another first city. A node's state counts the moves.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import hcjax
from experiments.tours.task import Standing, Tour, edge, set_out


class Exchanges(NamedTuple):
    """The W = M x J moves from one tour: M first steps, each with J second ones.

    Attributes:
        tour: the parent.
        cities: six that broadcast to `[J, M]`. The edges 0-1, 2-3 and 4-5 go, and 1-2,
            3-4 and 5-0 come.
        valid: `[W]`.
        count: the state of every successor.
    """

    tour: Tour
    cities: tuple[Array, ...]
    valid: Array
    count: Array

    def node(self, index: Array) -> hcjax.Node:
        """Builds one tour, in O(N)."""
        order, places = self.tour.order, jnp.arange(size := len(self.tour.order))
        cities = (c.ravel()[index] for c in jnp.broadcast_arrays(*self.cities))
        end, start, *rest = ((order == city).argmax() for city in cities)
        way = jnp.where((start - end) % size == 1, 1, -1)
        p, loose, q, last = (way * (place - start) % size for place in rest)

        # A cut before p turns the path's head round, and one after makes it a loop.
        def turned(places: Array) -> Array:
            return jnp.where((loose < p) & (places < p), loose - places, places)

        q, last = turned(q), turned(last)
        head = jnp.where(loose < p, q, p + 1)
        onward = jnp.where((loose > p) & (last == q + 1), 1, -1)
        places = jnp.where(places < head, (last + onward * places) % head, places)
        return hcjax.Node(
            Tour(order[(start + way * turned(places)) % size]), self.count
        )

    def sum_factors(self, factors: Sequence[hcjax.Factor]) -> Array | None:
        """`[W]` scores in O(1) each, from terms for the edges of `Tour.identity`."""
        if any(not isinstance(f, hcjax.Factor) or f.size > 1 for f in factors):
            return None

        def terms(edges: Array) -> Array:
            return sum(f.score(edges, [jnp.zeros_like(edges)]) for f in factors)

        total = terms(self.tour.edges).sum()
        for i, city in enumerate(self.cities):
            term = terms(edge(city, self.cities[(i + 1) % 6], len(self.tour.order)))
            total = total + term if i % 2 else total - term
        return total.ravel()


class _Opinion(NamedTuple):
    orders: Array  # [starts, N], the policy's own tours
    scores: Array  # [N, N], low for the edges that it likes
    liked: Array  # [N, top_k + 2], each city's best


def exchanges(
    task: hcjax.Task,
    policy: hcjax.Scorer,
    *,
    top_k: int,
    width: int,
    depth: int,
    starts: int,
) -> hcjax.Space:
    """Starts from the policy's tour, and offers `width * (3 * top_k + 1)` moves.

    Args:
        task: `TASK`.
        policy: it is asked once where it would go first from each city.
        top_k: new edges that each city offers.
        width: first steps, those in which the policy most prefers the new edge to the
            one that is cut.
        depth: the moves from each of the policy's tours but the last.
        starts: how many of those there are, at most one for each city.
    """

    def encode(cities: Array) -> _Opinion:
        encoded, every = policy.encode(cities), jnp.arange(len(cities))

        def ask(city: Array) -> Array:
            scores = policy.score(encoded, Standing(city, city, left := every != city))
            return jax.nn.log_softmax(-scores, where=left)

        def decode(first: Array) -> Array:
            own = dataclasses.replace(
                task, init=functools.partial(set_out, first=first)
            )
            known = dataclasses.replace(policy, encode=lambda _: encoded)
            return hcjax.decode(own, known, cities).order

        count = min(starts, len(cities))
        orders = jax.vmap(decode)(every[:count] * len(cities) // count)
        chances = jax.vmap(ask)(every)
        chances = jnp.logaddexp(chances, chances.T)
        liked = jax.lax.top_k(chances, min(top_k + 2, len(cities) - 1))[1]
        return _Opinion(orders, -chances, liked)

    def init(opinion: _Opinion) -> hcjax.Node:
        return hcjax.Node(Tour(opinion.orders[0]), jnp.int32(0))

    def expand(opinion: _Opinion, node: hcjax.Node) -> Exchanges:
        start, moves = jnp.divmod(node.state, depth)
        afresh = (moves == 0) & (start < len(opinion.orders))
        tour = Tour(jnp.where(afresh, opinion.orders[start], node.output.order))
        return Exchanges(tour, *_moves(opinion, tour, width), node.state + 1)

    return hcjax.Space(init, expand, encode)


def _moves(
    opinion: _Opinion, tour: Tour, width: int
) -> tuple[tuple[Array, ...], Array]:
    """The `cities` and `valid` of `Exchanges`."""
    order, every = tour.order, jnp.arange(size := len(tour.order))
    place = jnp.zeros_like(order).at[order].set(every)
    beside = jnp.stack([jnp.roll(order, 1)[place], jnp.roll(order, -1)[place]])
    liked = opinion.liked
    for neighbour in beside:  # those edges are there already
        passed = (liked == neighbour[:, None]).cumsum(axis=1)[:, :-1] > 0
        liked = jnp.where(passed, liked[:, 1:], liked[:, :-1])

    # First steps, [M]. The path runs from `start`, away from its neighbour on `side`.
    scores = opinion.scores
    gains = scores[every, beside][..., None] - scores[every[:, None], liked]
    chosen = jax.lax.top_k(gains.ravel(), min(width, gains.size))[1]
    side, start, k = jnp.unravel_index(chosen, gains.shape)
    end, joined = beside[side, start], liked[start, k]

    def along(city: Array) -> Array:
        steps = (1 - 2 * side) * (place[city] - place[start])
        return jnp.where(steps < 0, steps + size, steps)

    def before(city: Array) -> Array:
        return beside[side, city]

    def after(city: Array) -> Array:
        return beside[1 - side, city]

    # Second steps, [J, M]. A cut before `joined` leaves a path, with one way on.
    loose, p = before(joined), along(joined)
    to = jnp.vstack([end, liked[loose].T])  # to join `end` is 2-opt
    last = jnp.where(along(to) < p, after(to), before(to))
    steps = [(loose, to, last, True)]
    # A cut after it leaves a loop, which must be opened, on either side of some city.
    to = liked[loose := after(joined)].T
    for last in (after(to), jnp.where(to == start, joined, before(to))):
        steps.append((loose, to, last, along(to) < p))
    *rest, valid = map(
        jnp.vstack, zip(*(jnp.broadcast_arrays(*step) for step in steps), strict=True)
    )
    return (end, start, joined, *rest), valid.ravel()
