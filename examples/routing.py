"""Travelling-salesman tours, as a task of your own.

    hcjax train   --task=routing.py:Routing --workdir=run
    hcjax predict --task=routing.py:Routing --model=run --input=berlin52.tsp

An input is `[N, 2]` cities, and an output the order in which they are visited.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

import hcjax

MOST_EXACT, MOST_CITIES = 14, 500


def length(cities, tour):
    """Of the closed tour. It takes NumPy's arrays as well as JAX's."""
    legs = cities[tour] - cities[tour[np.arange(len(tour)) - 1]]
    return ((legs**2).sum(axis=1) ** 0.5).sum()


def step(cities, state, predict):
    """Goes on to a city that is still free, and at last back to city 0."""
    t, here, tour = state
    numbers = jnp.arange(len(cities))
    free = (tour[:, None] != numbers).all(axis=0) & (numbers > 0)

    def reference(best):
        """The next free city along the shortest tour, in either direction."""
        places = jnp.argsort(best)
        ahead = (places - places[here]) % len(cities)
        gaps = jnp.where(free, jnp.minimum(ahead, len(cities) - ahead), len(cities))
        return gaps == gaps.min()

    city = predict((here, free), reference, jnp.where(free.any(), free, numbers == 0))
    return t + 1, city, tour.at[t].set(city)


TASK = hcjax.Task(
    horizon=len,
    init=lambda cities: (0, 0, jnp.full(len(cities), -1)),
    step=step,
    output=lambda cities, state: state[2],
    loss=lambda x, y, best: jnp.maximum(length(x, y) / length(x, best) - 1, 0),
    slot=lambda cities, state: state[1],  # a discrepancy is "from this city, go there"
)


class Policy(nn.Module):
    """Scores each city by where it lies among the free ones, so any N will do."""

    hidden: int

    def setup(self):
        layers = [nn.Dense(self.hidden), nn.relu, nn.Dense(self.hidden), nn.relu]
        self.network = nn.Sequential([*layers, nn.Dense(1)])

    def encode(self, cities):
        """`[N, N]` distances, in units of the usual gap between neighbours."""
        gaps = jnp.linalg.norm(cities[:, None] - cities, axis=-1)
        others = ~jnp.eye(len(cities), dtype=bool)
        return gaps / (gaps.min(axis=1, where=others, initial=1e9).mean() + 1e-9)

    def score(self, gaps, features):
        here, free = features
        others = free & ~jnp.eye(len(free), dtype=bool)
        nearest = gaps.min(axis=1, where=others, initial=10.0)
        spread = (gaps * others).sum(axis=1) / jnp.maximum(others.sum(axis=1), 1)
        closest = gaps[here].min(where=free, initial=1e9)
        columns = [gaps[here], jnp.maximum(gaps[here] - closest, 0), nearest]
        columns += [each - each[here] for each in (gaps[0], spread)]
        columns += [jnp.full(len(free), 4 / (1 + free.sum()))]
        return self.network(jnp.arcsinh(jnp.stack(columns, axis=1)))[:, 0]


def shortest(cities):
    """The exact optimum, by Held and Karp's dynamic programme over sets of cities."""
    gaps, n = np.linalg.norm(cities[:, None] - cities, axis=-1), len(cities) - 1
    sets, bits = np.arange(2**n), 1 << np.arange(n)
    least = np.full((2**n, n), np.inf)  # from city 0, through a set, to one of it
    least[bits, np.arange(n)] = gaps[0, 1:]
    for size in range(2, n + 1):
        own = sets[np.bitwise_count(sets) == size, None]
        ways = (least[own ^ bits] + gaps[1:, 1:]).min(axis=2)
        least[own[:, 0]] = np.where(own & bits, ways, np.inf)
    tour, left = [0], 2**n - 1
    while left:
        last = (least[left] + gaps[1:, tour[-1]]).argmin()
        tour, left = [*tour, 1 + int(last)], left ^ bits[last]
    return tour


class Routing(hcjax.Problem):
    class Settings(hcjax.Settings):
        cities: int = hcjax.option(
            12, "In each made-up tour.", least=3, most=MOST_EXACT, when="any"
        )
        tours: int = hcjax.option(
            3000, "To train on. A third as many test.", least=10, when="any"
        )
        policy_algorithm = "dagger"
        hidden = 32
        epochs = 10
        steps = 12

    titles = {"gap": "gap to the optimum"}  # noqa: RUF012

    def parts(self):
        # The length is known, so here H and C need no learning.
        return hcjax.Parts(TASK, Policy(self.settings.hidden), cost=length)

    def make(self):
        def tours(count, seed):
            shape = (count, self.settings.cities, 2)
            inputs = np.random.default_rng(seed).random(shape)
            return hcjax.Examples(inputs, [*map(shortest, inputs)])

        size = self.settings.tours
        return tours(size, 0), tours(size // 10, 1), tours(size // 3, 2)

    def read(self, path, labelled):
        """One instance of TSPLIB. If it is small, its optimum is worked out."""
        header, cities = {}, []
        for number, line in enumerate(map(str.strip, self.lines(path)), 1):
            if line[:1].isalpha():
                key, _, value = line.partition(":")
                header[key.strip()] = value.strip()
            elif line and "NODE_COORD_SECTION" in header:
                try:
                    name, x, y = map(float, line.split())
                except ValueError:
                    name = None
                if name != len(cities) + 1:
                    cause = f"expected city {len(cities) + 1} and its two coordinates"
                    raise hcjax.InputError(f"{path}:{number}: {cause}")
                cities.append((x, y))
        if header.get("EDGE_WEIGHT_TYPE") not in ("EUC_2D", "CEIL_2D", "ATT"):
            raise hcjax.InputError(f"{path}: not a TSPLIB file of cities in the plane")
        if header.get("DIMENSION") != str(len(cities)):
            raise hcjax.InputError(f"{path}: {len(cities)} cities, not its DIMENSION")
        if labelled and len(cities) > MOST_EXACT:
            raise hcjax.InputError(f"{path}: too many cities for an exact optimum")
        self.encode(cities := np.array(cities))
        return hcjax.Examples([cities], [shortest(cities)] if labelled else None)

    def encode(self, cities):
        """Moved into the unit square, where single precision is ample."""
        cities = np.asarray(cities, float)
        if cities.shape[1:] != (2,) or not 3 <= len(cities) <= MOST_CITIES:
            raise hcjax.InputError(f"a tour needs 3 to {MOST_CITIES} pairs of numbers")
        return (cities - cities.min(axis=0)) / (np.ptp(cities, axis=0).max() or 1)

    def decode(self, cities, tour):
        return np.roll(tour, 1).tolist()  # from city 0 on

    def metrics(self, data, tours):
        ratios = [
            length(np.asarray(x), np.array(tour))
            / length(np.asarray(x), np.array(best))
            for x, tour, best in zip(data.inputs, tours, data.outputs, strict=True)
        ]
        return {"gap": 100 * (np.mean(ratios) - 1)}

    def text(self, data, tours):
        """TSPLIB's format for a tour, which counts from 1."""
        (cities,), (tour,) = data.inputs, tours
        lines = [f"COMMENT : Euclidean length {length(cities, np.array(tour)):.1f}"]
        lines += ["TYPE : TOUR", f"DIMENSION : {len(tour)}", "TOUR_SECTION"]
        return "\n".join([*lines, *(str(1 + city) for city in tour), "-1", "EOF", ""])
