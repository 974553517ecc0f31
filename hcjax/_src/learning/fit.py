"""The one training loop."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from hcjax._src.core.closure import as_closure
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import take
from hcjax._src.core.types import Array, Params
from hcjax._src.learning import batches, sparse
from hcjax._src.learning.rank_losses import RankLoss, softmax_loss
from hcjax._src.scoring.scorers import Module, bind

_RUN, _RUN_BYTES = 8, 2**24  # the most batches, and data, in one compiled call
_ADAM = optax.adam(0.03)

# Maps the scorer being trained, a random key and one example to a scalar.
Objective = Callable[[Scorer, Array, Any], Array]


@dataclasses.dataclass(frozen=True)
class Learner:
    """A module, and how to train it.

    Attributes:
        module: a policy or a ranker; see `bind`.
        optimizer: gets each batch's mean loss as its `value` argument.
        loss: a rank loss.
        epochs: passes over the examples.
        batch_size: examples in a batch.
        l2: adds `l2 / 2` times the squared parameters to the loss of the whole set.
            A row of a sparse table is charged only in the batches that name it.
        decay: whether updates shrink linearly to nothing as training goes on.
        patience: with development data, training stops after so many epochs that are
            no better there than an earlier one, and keeps the best. Training of no
            more epochs than this can't stop early, and is not watched.
        report: called after each epoch with the fraction done and the mean loss.
    """

    module: Module
    optimizer: optax.GradientTransformation = _ADAM
    loss: RankLoss = softmax_loss
    epochs: int = 10
    batch_size: int = 32
    l2: float = 0.0
    decay: bool = True
    patience: int = 5
    report: Callable[[float, float], None] | None = dataclasses.field(
        default=None, compare=False
    )


class _Run(NamedTuple):
    examples: Any  # [batches, batch size, ...]
    weights: np.ndarray  # [batches, batch size], 0 at padding
    length: int  # the number of real batches
    rows: np.ndarray | None  # [batches, R] of the sparse tables


class _Clock(NamedTuple):
    key: Array
    done: int  # batches
    total: int
    l2: float  # for one example


def fit(
    key: Array,
    learner: Learner,
    params: Params,
    objective: Objective,
    data: batches.Data | Callable[[Params], batches.Data],
    validate: Callable[[Params], float] | None = None,
) -> Params:
    """Minimises the sum of `objective` over the data.

    Args:
        key: a random key.
        learner: the module and the settings.
        params: where to start.
        objective: the loss of one example.
        data: the examples, or a function from the parameters to an epoch's examples.
        validate: maps parameters to their loss on development data.
    """
    rng = batches.generator(key)
    validate = validate if learner.epochs > learner.patience else None
    fixed = None if callable(data) else batches.merge(data)
    code = (learner.module, learner.optimizer, learner.decay)
    state = _start(learner.optimizer, params)
    renumber = sparse.Renumberer(params)
    done, waited, least = 0, 0, math.inf
    for epoch in range(learner.epochs):
        examples = batches.merge(data(state[0])) if callable(data) else fixed
        if not examples:
            break
        size, losses = batches.count(examples), []
        steps = sum(math.ceil(batches.size(b) / learner.batch_size) for b in examples)
        for run in _shuffle(rng, examples, learner.batch_size, renumber):
            clock = _Clock(key, done, learner.epochs * steps, learner.l2 / size)
            state, loss = _train(*code, as_closure(objective), state, run, clock)
            done += run.length
            losses.append(loss)

        mean = float(np.sum(jax.device_get(losses))) / size
        if not math.isfinite(mean):
            raise FloatingPointError("the training loss is not finite")
        held_out = math.inf if validate is None else validate(state[0])
        waited = 0 if held_out <= least else waited + 1
        if not waited:  # a copy, since the next step reuses the state's memory
            params, least = jax.tree.map(np.array, state[0]), held_out
        stop = waited > 0 and waited >= learner.patience
        if learner.report is not None:
            learner.report(1.0 if stop else (epoch + 1) / learner.epochs, mean)
        if stop:
            break
    return jax.device_put(params)


def _shuffle(
    rng: np.random.Generator, data: list[Any], batch: int, renumber: sparse.Renumberer
) -> Iterator[_Run]:
    """One epoch. The shapes of a run don't depend on the amount of data."""
    runs = []
    for bucket in data:
        order = rng.permutation(batches.size(bucket))
        length = min(
            max(_RUN_BYTES // (batch * batches.example_bytes(bucket)), 1), _RUN
        )
        starts = range(0, len(order), length * batch)
        runs += [(bucket, length, order[i : i + length * batch]) for i in starts]
    for i in rng.permutation(len(runs)):
        bucket, length, rows = runs[i]
        real = np.arange(length * batch).reshape(length, batch) < len(rows)
        examples, named = renumber(take(bucket, np.resize(rows, real.shape)))
        yield _Run(examples, real.astype("f"), math.ceil(len(rows) / batch), named)


@functools.partial(jax.jit, static_argnums=0)
def _start(optimizer: optax.GradientTransformation, params: Params) -> Any:
    params = jax.tree.map(jnp.copy, params)
    return params, optimizer.init(params)


@functools.partial(jax.jit, static_argnums=(0, 1, 2), donate_argnames="state")
def _train(
    module: Module,
    optimizer: optax.GradientTransformation,
    decay: bool,
    objective: Objective,
    state: Any,
    run: _Run,
    clock: _Clock,
) -> tuple[Any, Array]:
    """Takes a step for each batch of a run. Returns the sum of the losses too."""
    update = optax.with_extra_args_support(optimizer).update

    def step(i: Array, carry: Any) -> Any:
        state, losses = carry
        batch, weights, rows = take((run.examples, run.weights, run.rows), i)
        (params, moments), widen = sparse.narrow(state, rows)
        key = jax.random.fold_in(clock.key, clock.done + i)
        keys = jax.random.split(key, (len(weights), 2))

        def mean_loss(params: Params) -> Array:
            def loss(keys: Array, example: Any) -> Array:
                return objective(bind(module, params, keys[0]), keys[1], example)

            return jnp.mean(weights * jax.vmap(loss)(keys, batch))

        value, gradient = jax.value_and_grad(mean_loss)(params)
        gradient = optax.tree.add_scale(gradient, clock.l2 * weights.mean(), params)
        updates, moments = update(gradient, moments, params, value=value)
        rate = 1 - (clock.done + i) / clock.total if decay else 1
        state = widen((optax.tree.add_scale(params, rate, updates), moments))
        return state, losses + value * len(weights)

    return jax.lax.fori_loop(0, run.length, step, (state, jnp.float32(0)))
