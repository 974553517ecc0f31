"""A tagger from scratch: write the decoder, train it by LOLS, add HC-Search."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import hcjax

LENGTH, WORDS, TAGS = 6, 12, 3


def step(words, state, predict):
    t, tags = state
    features = jnp.array([words[t], WORDS + 1 + tags[t - 1]])  # the word, the last tag
    tag = predict(features, lambda gold: gold[t], jnp.ones(TAGS, bool))
    return t + 1, tags.at[t].set(tag)


task = hcjax.Task(
    horizon=len,
    init=lambda words: (0, jnp.full(len(words), -1)),
    step=step,
    output=lambda words, state: state[1],
    loss=lambda words, tags, gold: (tags != gold).sum(),
)


class Policy(nn.Module):
    @nn.compact
    def __call__(self, words, features):
        return nn.Embed(WORDS + 1 + TAGS, TAGS)(features).sum(axis=0)


class Ranker(nn.Module):
    @nn.compact
    def __call__(self, words, tags):
        pairs = nn.Embed(TAGS * TAGS, 1)(TAGS * tags[:-1] + tags[1:])
        return nn.Embed(WORDS * TAGS, 1)(TAGS * words + tags).sum() + pairs.sum()


def sentences(size, seed):
    """Made-up text. Tags mostly go round in a cycle, and half the words say nothing."""
    rng, shape = np.random.default_rng(seed), (size, LENGTH)
    moves = rng.choice(TAGS, shape, p=[0.03, 0.94, 0.03])
    tags = (rng.integers(TAGS, size=(size, 1)) + moves.cumsum(axis=1)) % TAGS
    vague = rng.integers(TAGS, WORDS, shape)
    return np.where(rng.random(shape) < 0.5, tags, vague), tags


ranker = hcjax.Learner(Ranker())
recipe = hcjax.Recipe(
    task=task,
    policy=hcjax.Learner(Policy()),
    algorithm=hcjax.algorithm("lols"),
    heuristic=ranker,
    cost=ranker,
    strategy=hcjax.greedy(3),
)
params = recipe.train(jax.random.key(0), sentences(1000, seed=0))
figures = recipe.evaluate(params, sentences(1000, seed=1))
print(f"Mistakes in a sentence, by LOLS: {figures['policy_loss']:.2f}")
print(f"After HC-Search over its policy: {figures['loss']:.2f}")
