"""A user's task, as the manual teaches one: the parity of each prefix of a word."""

import itertools

import jax.numpy as jnp

import hcjax


def step(bits, state, predict):
    t, y = state
    label = predict((bits[t], y[t - 1]), lambda gold: gold[t], jnp.ones(2, bool))
    return t + 1, y.at[t].set(label)


TASK = hcjax.Task(
    horizon=len,
    init=lambda bits: (0, jnp.zeros(len(bits), int)),
    step=step,
    output=lambda bits, state: state[1],
    loss=lambda bits, y, gold: (y != gold).mean(),
)


class Parity(hcjax.Problem):
    class Settings(hcjax.Settings):
        length: int = hcjax.option(4, "Letters in a word.", least=1)
        hidden = 4
        steps = 2

    def parts(self):
        return hcjax.Parts(TASK)

    def make(self):
        words = [*map("".join, itertools.product("ab", repeat=self.settings.length))]
        counts = [itertools.accumulate(c == "b" for c in word) for word in words]
        outputs = [[count % 2 for count in each] for each in counts]
        return hcjax.Examples(words * 2, outputs * 2), None, None

    def fit(self, data):
        self.letters = {c: i for i, c in enumerate(sorted({*"".join(data.inputs)}))}

    def encode(self, word):
        return [self.letters[c] for c in word]
