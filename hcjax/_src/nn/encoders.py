"""Neural encoders. Each maps an input to `[T, D]`, for a module's `encoder`."""

import flax.linen as nn
import jax.numpy as jnp

from hcjax._src.core.factors import shift
from hcjax._src.core.inputs import Graph, Grid
from hcjax._src.core.types import Array, Tokens
from hcjax._src.nn.graphs import spread
from hcjax._src.nn.layers import LstmLayers, drop
from hcjax._src.nn.tokens import TokenLinear, tokens_of


class _Encoder(nn.Module):
    num_features: int = 0
    hidden: int = 128
    layers: int = 2
    dropout: float = 0.0

    def embed(self, x: Tokens | Grid | Graph) -> Array:
        """`[T, hidden]`. A word is the sum of its features, its affixes among them."""
        tokens = tokens_of(x)
        width = 100 if tokens.dense is None else max(tokens.dense.shape[-1], 100)
        layer = TokenLinear(self.hidden, self.num_features, self.dropout, width**-0.5)
        return layer(tokens)

    def activate(self, values: Array) -> Array:
        return drop(self, self.dropout, nn.relu(values))


class Mlp(_Encoder):
    """Hidden layers over each token, patch or node alone.

    Attributes:
        num_features: the largest id of a sparse feature.
        hidden: units in a layer.
        layers: how many.
        dropout: the share of the features and of the units that training hides.
    """

    @nn.compact
    def __call__(self, x: Tokens | Grid | Graph) -> Array:
        values = self.activate(self.embed(x))
        for _ in range(self.layers - 1):
            values = self.activate(nn.Dense(self.hidden)(values))
        return values


class Convolution(_Encoder):
    """Residual layers that each see one token, or one patch, further on every side.

    On a grid the reach doubles with each layer. Its attributes are those of `Mlp`.
    """

    @nn.compact
    def __call__(self, x: Tokens | Grid) -> Array:
        values, mask = self.embed(x), tokens_of(x).mask[:, None]
        for layer in range(self.layers):
            units = jnp.where(mask, self.activate(nn.LayerNorm()(values)), 0.0)
            if isinstance(x, Grid):
                around = _around(units.reshape(*x.patches.shape[:2], -1), 2**layer)
            else:
                around = [shift(units, offset, 0) for offset in (-1, 0, 1)]
            values += nn.Dense(self.hidden)(jnp.hstack(around))
        return self.activate(nn.LayerNorm()(values))


def _around(units: Array, reach: int) -> list[Array]:
    """For each patch, `[R C, D]`: itself, and those so far away on its four sides."""
    turned = units.swapaxes(0, 1)
    planes = [units, *(shift(units, side * reach, 0) for side in (-1, 1))]
    planes += [shift(turned, side * reach, 0).swapaxes(0, 1) for side in (-1, 1)]
    return [plane.reshape(-1, units.shape[-1]) for plane in planes]


class BiLstm(_Encoder):
    """LSTMs in both directions of a sequence. Its attributes are those of `Mlp`."""

    @nn.compact
    def __call__(self, x: Tokens) -> Array:
        values = self.embed(x) if x.dense is None else nn.relu(self.embed(x))
        return LstmLayers(self.hidden, self.layers, self.dropout)(values, x.mask)


class MessagePassing(_Encoder):
    """Each layer averages the nodes' units along the edges, and then maps them.

    Attributes:
        hops: how far a layer's messages go. The others are those of `Mlp`.
    """

    hops: int = 1

    @nn.compact
    def __call__(self, x: Graph) -> Array:
        values = self.activate(self.embed(x))
        for _ in range(self.layers - 1):
            values = self.activate(nn.Dense(self.hidden)(spread(x, values, self.hops)))
        return spread(x, values, self.hops)


KINDS = {"mlp": Mlp, "conv": Convolution, "bilstm": BiLstm, "messages": MessagePassing}
