"""The article's rank learner (HC-Search §3.4; Crammer et al. 2006)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax

from hcjax._src.core.types import Array


def passive_aggressive(max_step: float = math.inf) -> optax.GradientTransformation:
    """The least change of a linear ranker that takes a hinge loss to zero.

    The update is -τ g, with τ = min(max_step, loss / ‖g‖²). `update` needs the loss
    as its `value` argument. With `hinge_loss` on one pair this is the article's
    margin-scaled update. With `slack_hinge_loss`, Δ scales the limit on the step.

    Args:
        max_step: the limit on τ, which makes it the PA-I of Crammer et al.
    """

    def update(
        gradient: Any, state: Any, params: Any = None, *, value: Array, **_: Any
    ) -> tuple[Any, Any]:
        del params
        norm = optax.tree.norm(gradient, squared=True)
        step = jnp.where(norm > 0, jnp.minimum(max_step, value / norm), 0.0)
        return jax.tree.map(lambda g: -step * g, gradient), state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)
