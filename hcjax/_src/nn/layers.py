"""Neural layers that several modules share."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from hcjax._src.core import meshes
from hcjax._src.core.modules import is_training
from hcjax._src.core.types import Array


def drop(module: nn.Module, rate: float, values: Array) -> Array:
    """Dropout, where training has given `module` a key for it."""
    if not rate or not is_training(module):
        return values
    kept = jax.random.bernoulli(module.make_rng("dropout"), 1 - rate, values.shape)
    return jnp.where(kept, values / (1 - rate), 0.0)


class LstmLayers(nn.Module):
    """Maps `[T, D]` to `[T, 2 size]`. Padding parts one sequence from the next.

    Attributes:
        size: units in each direction.
        layers: how many are stacked.
        dropout: the share of each layer's inputs, and of the output, that is hidden.
    """

    size: int = 128
    layers: int = 2
    dropout: float = 0.0

    @nn.compact
    def __call__(self, values: Array, mask: Array) -> Array:
        initial = nn.initializers.normal(0.5 * self.size**-0.5)
        shape = (self.size, 4 * self.size)
        for layer in range(self.layers):
            values = drop(self, self.dropout, values)
            sweeps = []
            for reverse in (False, True):
                gates = nn.Dense(4 * self.size)(values)  # for all positions at once
                kernel = self.param(f"recurrent_{layer}_{reverse:d}", initial, shape)
                sweeps.append(_sweep(kernel, gates, mask, reverse))
            values = jnp.concatenate(sweeps, axis=-1)
        return drop(self, self.dropout, values)


def _sweep(kernel: Array, inputs: Array, mask: Array, reverse: bool) -> Array:
    def step(
        carry: tuple[Array, Array], row: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array], Array]:
        (hidden, cell), (gates, real) = carry, row
        write, keep, new, show = jnp.split(gates + hidden @ kernel, 4)
        cell = nn.sigmoid(keep + 1) * cell + nn.sigmoid(write) * jnp.tanh(new)
        cell = jnp.where(real, cell, 0.0)
        hidden = nn.sigmoid(show) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros(len(kernel))
    return meshes.scan(step, (zeros, zeros), (inputs, mask), reverse=reverse)[1]
