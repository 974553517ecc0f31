"""A transformer decoder with a cache, trained in a loop of our own on three seeds.

It reverses strings of digits. The policy is never told its position, so it must count
the entries of its cache. Each step of training makes its own data.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import hcjax

LENGTH, DIGITS, WIDTH = 5, 4, 16
SEEDS, STEPS, BATCH = 3, 150, 16


def step(digits, state, predict):
    t, written = state
    digit = predict(None, lambda gold: gold[t], jnp.ones(DIGITS, bool))
    return t + 1, written.at[t].set(digit)


task = hcjax.Task(
    horizon=len,
    init=lambda digits: (0, jnp.zeros_like(digits)),
    step=step,
    output=lambda digits, state: state[1],
    loss=lambda digits, written, gold: (written != gold).sum(),
)


class Decoder(nn.Module):
    """One layer of one head, which attends to the input and to what it has written."""

    def setup(self):
        self.digits = nn.Embed(DIGITS + 1, WIDTH)  # the last starts the output
        self.places = nn.Embed(2 * LENGTH + 1, WIDTH)
        self.query, self.key_value = nn.Dense(WIDTH), nn.DenseGeneral((2, WIDTH))
        self.norm, self.head = nn.LayerNorm(), nn.Dense(DIGITS)

    def embed(self, digit, place):
        return self.norm(self.digits(digit) + self.places(place))

    def encode(self, digits):
        return self.key_value(self.embed(digits, jnp.arange(LENGTH)))

    def initial_carry(self, encoded):
        cache = jnp.pad(encoded, ((0, LENGTH + 1), (0, 0), (0, 0)))
        return self.advance(encoded, (cache, LENGTH, None), None, jnp.int32(DIGITS))

    def advance(self, encoded, carry, features, action):
        cache, size, _ = carry
        units = self.embed(action, jnp.int32(size))
        return cache.at[size].set(self.key_value(units)), size + 1, units

    def score(self, encoded, carry, features):
        cache, size, units = carry
        logits = cache[:, 0] @ self.query(units) / WIDTH**0.5
        weights = nn.softmax(logits, where=jnp.arange(len(cache)) < size)
        return self.head(units + weights @ cache[:, 1])


def strings(key, size):
    digits = jax.random.randint(key, (size, LENGTH), 0, DIGITS)
    return digits, digits[:, ::-1]


module, optimizer = Decoder(), optax.adam(0.02)
recipe = hcjax.Recipe(task=task, policy=hcjax.Learner(module))
algorithm = hcjax.algorithm("dagger", roll_in="mixed", mixing="state")


def batch_loss(params, key, beta):
    policy, (data_key, key) = hcjax.bind(module, params), jax.random.split(key)

    def loss(key, x, gold):
        examples = hcjax.policy_examples(
            key, x, gold, task=task, policy=policy, algorithm=algorithm, beta=beta
        )
        return hcjax.policy_loss(policy, x, examples)

    keys = jax.random.split(key, BATCH)
    return jax.vmap(loss)(keys, *strings(data_key, BATCH)).mean()


def update(state, key_and_beta):
    params, moments = state
    loss, gradient = jax.value_and_grad(batch_loss)(params, *key_and_beta)
    updates, moments = optimizer.update(gradient, moments, params)
    return (optax.apply_updates(params, updates), moments), loss


def run(key):
    """A whole training, which follows the reference less and less, and its test."""
    keys = jax.random.split(key, 2 + STEPS)
    x, gold = strings(keys[0], 200)
    params = recipe.init(keys[1], x[0])["policy"]
    schedule = keys[2:], jnp.linspace(1, 0, STEPS)
    (params, _), curve = jax.lax.scan(
        update, (params, optimizer.init(params)), schedule
    )
    y = jax.vmap(lambda x: hcjax.decode(task, hcjax.bind(module, params), x))(x)
    return curve, (y == gold).all(axis=1).mean()


curves, right = jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0), SEEDS))
for seed, (curve, share) in enumerate(
    zip(curves.tolist(), right.tolist(), strict=True)
):
    print(f"Seed {seed}: loss {curve[0]:.2f} to {curve[-1]:.3f}, {share:.0%} reversed")
