"""From each token's features to its scores."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from hcjax._src.core.inputs import Graph, Grid
from hcjax._src.core.modules import is_training
from hcjax._src.core.types import Array, Sparse, Tokens


def tokens_of(x: Tokens | Grid | Graph, encoder: nn.Module | None = None) -> Tokens:
    """The tokens, patches or nodes of an input. An encoder replaces their features."""
    if isinstance(x, Grid):
        features = x.patches.reshape(-1, x.patches.shape[-1])
        tokens = Tokens(jnp.ones(len(features), bool), features)
    else:
        tokens = x.nodes if isinstance(x, Graph) else x
    return tokens if encoder is None else Tokens(tokens.mask, encoder(x))


def token_layer(
    size: int, num_features: int, hidden: int, dropout: float, shared: bool = True
) -> nn.Module:
    """A map from `Tokens` to `[T, size]`: linear, or with `hidden` units."""
    if hidden:
        return TokenNetwork(size, hidden, shared, num_features, dropout)
    return TokenLinear(size, num_features, dropout)


class StackedLayer(nn.Module):
    """A ranker's `[T, K]` terms: of the features, and of the policy's scores if given.

    It starts out agreeing with the policy, and the L2 penalty pulls it back there.

    Attributes:
        num_labels, num_features, hidden, dropout: as for `token_layer`.
        alone: whether the policy's scores stand in for the features.
    """

    num_labels: int
    num_features: int = 0
    hidden: int = 0
    dropout: float = 0.0
    alone: bool = False

    @nn.compact
    def __call__(self, x: Tokens, prior: Array | None) -> Array:
        x = Tokens(x.mask) if self.alone else x
        hidden = 0 if self.alone else self.hidden
        terms = token_layer(self.num_labels, self.num_features, hidden, self.dropout)(x)
        if prior is None:
            return terms
        trust = self.param("trust", nn.initializers.zeros_init(), ())
        return terms + (1 + trust) * prior


class TokenLinear(nn.Module):
    """An affine map of dense and sparse features, which gives `[T, size]`.

    Attributes:
        size: outputs for each token.
        num_features: the largest id of a sparse feature.
        dropout: the share of the features that training hides.
        stddev: of the initial weights.
    """

    size: int
    num_features: int = 0
    dropout: float = 0.0
    stddev: float = 0.0

    @nn.compact
    def __call__(self, x: Tokens) -> Array:
        drop = nn.Dropout(self.dropout, deterministic=not is_training(self))
        zeros = nn.initializers.zeros_init()
        initial = nn.initializers.normal(self.stddev) if self.stddev else zeros
        out = jnp.tile(self.param("bias", zeros, (self.size,)), (len(x.mask), 1))
        if x.dense is not None:
            kernel = self.param("kernel", initial, (x.dense.shape[-1], self.size))
            out += drop(jnp.asarray(x.dense, jnp.float32)) @ kernel
        if x.sparse is not None:
            shape = (1 + self.num_features, self.size)
            table = self.variable(
                "sparse", "table", lambda: initial(self.make_rng("params"), shape)
            )
            out += _sum_rows(table.value, x.sparse.ids, drop(_values(x.sparse)))
        return out


def _values(features: Sparse) -> Array:
    values = 1.0 if features.values is None else features.values
    return jnp.where(features.ids > 0, values, 0.0)


def _sum_rows(table: Array, ids: Array, values: Array) -> Array:
    return (jnp.take(table, ids, axis=0, mode="clip") * values[..., None]).sum(axis=-2)


class TokenNetwork(nn.Module):
    """One hidden layer between a token's features and its `[T, K]` scores.

    Attributes:
        num_labels: K.
        hidden: units in the layer.
        shared: whether all the labels share one layer, or each has its own.
        num_features: the largest id of a sparse feature.
        dropout: the share of the features that training hides.
    """

    num_labels: int
    hidden: int
    shared: bool = True
    num_features: int = 0
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Tokens) -> Array:
        layers = 1 if self.shared else self.num_labels
        layer = TokenLinear(layers * self.hidden, self.num_features, self.dropout, 0.1)
        units = jax.nn.relu(layer(x)).reshape(-1, layers, self.hidden)
        if self.shared:
            return nn.Dense(self.num_labels)(units[:, 0])
        initial = nn.initializers.normal(self.hidden**-0.5)
        heads = self.param("heads", initial, (layers, self.hidden))
        bias = self.param("bias", nn.initializers.zeros_init(), (layers,))
        return (units * heads).sum(axis=-1) + bias
