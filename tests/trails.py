"""A made-up task with all that makes a beam hard, and its policy in plain NumPy.

No action may follow itself, a step whose input is -1 allows none, and one action ends
the output early. The policy has a carry.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

import hcjax

A, ENDING = 3, 2
X = np.array([1, 0, -1, 1, 0, 2])


def trail_task(reference=lambda gold, t, last: gold[t]):
    def step(x, state, predict):
        t, last, y = state
        allowed = (x[t] >= 0) & (jnp.arange(A) != last)
        action = predict(x[t], lambda gold: reference(gold, t, last), allowed)
        return t + 1, jnp.where(action < 0, last, action), y.at[t].set(action)

    return hcjax.Task(
        horizon=len,
        init=lambda x: (jnp.int32(0), jnp.int32(-1), jnp.full(len(x), -1, "i")),
        step=step,
        output=lambda x, state: state[2],
        loss=lambda x, y, gold: jnp.float32(y != gold).sum(),
        done=lambda x, state: (state[2] == ENDING).sum() == 2,
        slot=lambda x, state: state[0],
    )


class Remembers(nn.Module):
    def setup(self):
        self.table = self.param("table", nn.initializers.zeros, (3, A))
        self.after = self.param("after", nn.initializers.zeros, (A, A))

    def initial_carry(self, x):
        return jnp.zeros(A)

    def advance(self, x, carry, word, action):
        return carry / 2 + jnp.asarray(self.after)[action]

    def __call__(self, x, carry, word):
        return jnp.asarray(self.table)[word] + carry

    @staticmethod
    def random(seed):
        table, after = np.random.default_rng(seed).normal(size=(2, 3, A)).astype("f")
        return {"params": {"table": table, "after": after}}


def counts(x, y):
    """The score of a prefix is linear: these are its features, as `[2, 3, A]`."""
    found, earlier = np.zeros((2, 3, A)), np.zeros(A)
    for word, action in zip(x, y, strict=False):
        if action >= 0:
            found[0, word, action] += 1
            found[1, :, action] += earlier
            earlier = earlier / 2 + np.eye(A)[action]
    return found


def total(params, x, y):
    return (counts(x, y) * [params["params"][n] for n in ("table", "after")]).sum()


def children(params, x, y):
    """The actions that may follow a prefix, and what each adds to its score."""
    actions, last = [-1], [-1, *(a for a in y if a >= 0)][-1]
    if x[len(y)] >= 0 and y.count(ENDING) < 2:
        actions = [a for a in range(A) if a != last]
    after = np.array([total(params, x, (*y, a)) for a in actions])
    return actions, after - total(params, x, y)
