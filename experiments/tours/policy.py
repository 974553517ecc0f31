"""An attention policy for any number of cities, in any unit of length."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from experiments.tours.task import Standing, distances

_NEAR, _HEADS = 8, 4


class Encoded(NamedTuple):
    """What every step reads. D is the policy's `units`.

    Attributes:
        apart: `[N, N]` distances, in units of the usual one between near cities.
        links: `[N, N]`, the logit of each edge.
        shares: `[N, N]`, their softmax for each city.
        first, here, keys, values, pointers: `[N, D / 2]`.
    """

    apart: Array
    links: Array
    shares: Array
    first: Array
    here: Array
    keys: Array
    values: Array
    pointers: Array


class Layer(nn.Module):
    """Each city attends to its K nearest, through a state that each edge keeps."""

    @nn.compact
    def __call__(self, cities: Array, edges: Array, near: Array) -> tuple[Array, Array]:
        """Updates `[N, D]` cities and `[N, K, D / 2]` edges. `near` is `[N, K]`."""
        units, half = cities.shape[-1], edges.shape[-1]
        seen = nn.RMSNorm()(cities)
        both = nn.Dense(half)(seen)[:, None] + nn.Dense(half)(seen)[near]
        fresh = nn.relu(nn.Dense(half, use_bias=False)(edges) + both)
        # A softmax over the K, whose logits are bounded so that it needs no maximum.
        weights = jnp.exp(4 * jnp.tanh(nn.Dense(_HEADS, use_bias=False)(fresh) / 4))
        weights = jnp.repeat(
            weights / weights.sum(axis=1, keepdims=True), half // _HEADS, 2
        )
        heard = (weights * fresh).sum(axis=1)
        hidden = nn.relu(nn.Dense(units)(jnp.hstack([seen, heard])))
        return cities + nn.Dense(units)(hidden), edges + fresh / 2


class Attention(nn.Module):
    """Graph attention encodes the cities once, and a step attends to those left."""

    layers: int = 4
    units: int = 64

    def setup(self) -> None:
        self.city, self.edge = nn.Dense(self.units), nn.Dense(self.units // 2)
        self.stack = [Layer() for _ in range(self.layers)]
        self.norm = nn.RMSNorm()
        self.link = nn.Dense(1, kernel_init=nn.initializers.zeros)
        self.roles = nn.Dense(5 * self.units // 2)
        self.mix = self.param("mix", nn.initializers.normal(0.4), (12, 8))
        self.out = self.param("out", nn.initializers.normal(0.3), (12,))

    def encode(self, cities: Array) -> Encoded:
        every, apart = jnp.arange(len(cities))[:, None], distances(cities)
        others = jnp.where(every == every.T, -jnp.inf, -apart)
        near = jax.lax.top_k(others, min(_NEAR, len(cities) - 1))[1]
        unit = apart[every, near].mean() + 1e-12
        apart /= unit
        cities = (cities - cities.mean(axis=0)) / unit
        spans = apart[every, near]
        local = spans.mean(axis=1, keepdims=True) + 1e-3
        ranks = jnp.broadcast_to(1 / (1 + jnp.arange(near.shape[1])), near.shape)
        back = (apart[near] < spans[..., None]).sum(axis=-1)  # its rank from there
        said = [spans, spans / local, jnp.log(spans + 0.05), 2 * ranks, 2 / (1 + back)]
        edges = self.edge(jnp.dstack([cities[near] - cities[:, None], *said]))
        nodes = self.city(jnp.hstack([cities / (cities.std() + 1e-3), local]))
        for layer in self.stack:
            nodes, edges = layer(nodes, edges, near)

        links = jnp.zeros_like(apart).at[every, near].set(self.link(edges)[..., 0])
        links = links + links.T - 2 * apart
        shares = nn.softmax(links, where=every != every.T)
        roles = jnp.split(self.roles(self.norm(nodes)), 5, axis=1)
        return Encoded(apart, links, shares, *roles)

    def score(self, encoded: Encoded, standing: Standing) -> Array:
        first, here, left = standing
        query, scale = encoded.first[first] + encoded.here[here], 2 / self.units
        weights = nn.softmax(encoded.keys @ query * scale**0.5, where=left)
        pointed = encoded.pointers @ (query + weights @ encoded.values) * scale
        ones = jnp.ones(len(left))
        # A city whose likely neighbours are all taken is about to be stranded.
        free = encoded.shares @ (left | (jnp.arange(len(left)) == first))
        said = jnp.stack(
            [
                pointed,
                encoded.links[here] / 4,
                2 * free,
                jnp.log(free + 1e-3) / 2,
                jnp.log(encoded.apart[here] + 0.3),
                jnp.log(encoded.apart[first] + 0.3),
                ones * 2 * left.mean() ** 0.5,
                ones,
            ]
        )
        return -(
            encoded.links[here] + pointed + 3 * self.out @ nn.relu(self.mix @ said)
        )
