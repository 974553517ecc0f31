import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import hcjax
from hcjax._src.training.rank_losses import relax

PAIRWISE = {
    hcjax.softmax_loss: lambda d, gap: np.log1p(np.exp(d + np.sqrt(gap)).sum()),
    hcjax.hinge_loss: lambda d, gap: (d + np.sqrt(gap)).max(initial=0),
    hcjax.slack_hinge_loss: lambda d, gap: (gap * (d + 1)).max(initial=0),
}


@pytest.mark.parametrize("loss", PAIRWISE)
def test_each_loss_equals_its_form_over_all_pairs(loss):
    rng = np.random.default_rng(0)
    for _ in range(30):
        scores, true = 2 * rng.normal(size=8), rng.integers(4, size=8).astype("f")
        valid = rng.random(8) < 0.8
        better, worse = valid & (true == 0), valid & (true > 0)
        difference = scores[better, None] - scores[worse]
        expected = PAIRWISE[loss](
            difference, np.broadcast_to(true[worse], difference.shape)
        )
        np.testing.assert_allclose(
            jax.jit(loss)(scores, true, better, worse), expected, atol=1e-5
        )


@functools.cache
def value_and_grad(loss):
    return jax.jit(jax.value_and_grad(loss))


@pytest.mark.parametrize("loss", PAIRWISE)
@pytest.mark.parametrize(("better", "worse"), [(0, 0), (1, 0), (0, 1)])
def test_nothing_to_rank_gives_zero_and_a_zero_gradient(loss, better, worse):
    masks = jnp.full(3, better, bool), jnp.full(3, worse, bool)
    value, gradient = value_and_grad(loss)(
        jnp.array([1e4, 0, -1e4]), jnp.arange(3.0), *masks
    )
    assert value == 0
    assert (gradient == 0).all()


def test_the_relaxed_form_needs_one_best_output_ahead():
    scores, true = jnp.array([9.0, 0.0, 5.0]), jnp.array([0.0, 0.0, 1.0])
    assert jax.jit(hcjax.hinge_loss)(scores, true, true == 0, true > 0) == 5
    assert (
        jax.jit(hcjax.hinge_loss)(
            scores, true, jax.jit(relax)(scores, true == 0), true > 0
        )
        == 0
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def update(loss, optimizer, weights):
    features = jnp.array([[1.0, 2.0, 0.0], [2.0, 0.0, 2.0]])  # Φ(y₁), Φ(y₂)
    true = jnp.array([1.0, 5.0])
    objective = lambda w: loss(features @ w, true, true == 1, true > 1)  # noqa: E731
    value, gradient = jax.value_and_grad(objective)(weights)
    change, _ = optimizer.update(
        gradient, optimizer.init(weights), weights, value=value
    )
    return optax.apply_updates(weights, change)


def test_one_passive_aggressive_update_by_hand():
    # w·Φ₁ = 3, w·Φ₂ = 2 and √Δ = 2. Φ₂ - Φ₁ = (1, -2, 2), so τ = (3 - 2 + 2) / 9.
    after = update(hcjax.hinge_loss, hcjax.passive_aggressive(), jnp.array([1.0, 1, 0]))
    np.testing.assert_allclose(after, [4 / 3, 1 / 3, 2 / 3], rtol=1e-6)
    # The margin is now met, so the next update is passive.
    again = update(hcjax.hinge_loss, optax.chain(hcjax.passive_aggressive()), after)
    np.testing.assert_allclose(again, after, atol=1e-6)


@pytest.mark.parametrize(("limit", "step"), [(np.inf, 2 / 9), (0.01, 4 * 0.01)])
def test_slack_scaling_weighs_the_limit_by_delta(limit, step):
    weights = jnp.array([1.0, 1, 0])
    after = update(hcjax.slack_hinge_loss, hcjax.passive_aggressive(limit), weights)
    np.testing.assert_allclose(after, weights + step * jnp.array([1, -2, 2]), rtol=1e-5)


@pytest.mark.parametrize("loss", [*PAIRWISE, hcjax.risk_loss])
def test_shapes_that_would_broadcast_are_refused(loss):
    true = np.arange(3.0)
    with pytest.raises(AssertionError, match="rank"):
        loss(true[:, None], true, true == 0, true > 0)
    with pytest.raises(AssertionError, match="shapes"):
        loss(true, true[:1], true == 0, true > 0)
