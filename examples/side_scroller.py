"""A tiny game in which plain imitation gets stuck at a pipe, and DAgger recovers.

A jump from just before a pipe clears it. A player who runs on instead bumps into the
pipe, and can then only climb. The expert always jumps in time, so imitation never
sees a bump. But the learner's view is hazy, and now and then it misses a pipe.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import hcjax

RUN, JUMP, CLIMB = range(3)
WIDTH, FRAMES = 24, 30


def step(level, state, predict):
    pipes, seen = level
    position, bumped = state
    pipe_ahead = pipes[position + 1]
    view = jnp.array([seen[position + 1], bumped], float)
    expert = jnp.where(bumped, CLIMB, jnp.where(pipe_ahead, JUMP, RUN))
    action = predict(view, lambda gold: expert, jnp.ones(3, bool))
    passes = jnp.where(bumped, action == CLIMB, action == JUMP)
    moves = jnp.where(pipe_ahead, 2 * passes, action == RUN)
    return position + moves, pipe_ahead & (moves == 0)


game = hcjax.Task(
    horizon=lambda level: FRAMES,
    init=lambda level: (jnp.int32(0), jnp.bool(False)),
    step=step,
    done=lambda level, state: state[0] >= WIDTH - 1,
    output=lambda level, state: state[0],
    loss=lambda level, position, gold: jnp.float32(position < WIDTH - 1),
)


class Player(nn.Module):
    @nn.compact
    def __call__(self, level, view):
        return nn.Dense(3, kernel_init=nn.initializers.zeros)(view)


def levels(size, seed):
    """Pipes, and those of them that show. The game needs no gold output."""
    rng = np.random.default_rng(seed)
    pipes = (np.arange(WIDTH + 1) % 4 == 2) & (rng.random((size, WIDTH + 1)) < 0.6)
    return (pipes, pipes & (rng.random(pipes.shape) < 0.8)), None


stuck = {}
for name in ("recurrent", "dagger"):
    player = hcjax.Learner(Player(), epochs=20)
    recipe = hcjax.Recipe(task=game, policy=player, algorithm=hcjax.algorithm(name))
    params = recipe.train(jax.random.key(0), levels(500, seed=0))
    stuck[name] = recipe.evaluate(params, levels(500, seed=1))["loss"]
    print(f"{name}: stuck in {stuck[name]:.0%} of the levels")
