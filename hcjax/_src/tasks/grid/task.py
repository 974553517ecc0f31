"""Scene labelling: the patches of an image, in raster order (HC-Search §4.1)."""

import math

import jax.numpy as jnp

from hcjax._src.core.inputs import Grid
from hcjax._src.core.losses import hamming, label_advice
from hcjax._src.core.task import Predict, Task
from hcjax._src.core.types import NONE, Array, Gold, Loss


def grid_task(num_labels: int, *, loss: Loss = hamming) -> Task:
    """Gives each patch a label. The output is `[R C]`, in raster order.

    The input is a `Grid` and the gold output is `Gold`. A decision's features are its
    patch, and the labels to the left and above, which are -1 past the edge.

    Args:
        num_labels: K.
        loss: any function of the input, an output and the gold output.
    """

    def step(
        x: Grid, state: tuple[Array, Array], predict: Predict
    ) -> tuple[Array, Array]:
        (t, y), columns = state, x.patches.shape[1]
        left = jnp.where(t % columns > 0, y[t - 1], NONE)
        above = jnp.where(t >= columns, y[t - columns], NONE)

        def reference(gold: Gold) -> Array:
            return label_advice(loss, gold, t, num_labels)

        features = (t, jnp.stack([left, above]))
        label = predict(features, reference, jnp.ones(num_labels, bool))
        return t + 1, y.at[t].set(label)

    return Task(
        horizon=_size,
        init=lambda x: (jnp.int32(0), jnp.full(_size(x), NONE, jnp.int32)),
        step=step,
        output=lambda x, state: state[1],
        loss=loss,
        slot=lambda x, state: state[0],
        flips=lambda x, y: jnp.ones((len(y), num_labels), bool),
    )


def _size(x: Grid) -> int:
    return math.prod(x.patches.shape[:2])
