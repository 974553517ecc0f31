"""The one training loop."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from hcjax._src.core.closure import as_closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.modules import Module, bind, check_module
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import take
from hcjax._src.core.types import Array, Params
from hcjax._src.training import batches, devices, epochs, sparse
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.rank_losses import RankLoss, softmax_loss

_ADAM = optax.adam(0.03)

# Maps the scorer being trained, a random key and one example to a scalar.
Objective = Callable[[Scorer, Array, Any], Array]
Metrics = dict[str, float]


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
        report: called after each epoch with a dict: the `epoch` from 1, the `fraction`
            done, the mean `loss`, and if it is watched the `dev_loss` in all.
        checkpoints: a `Checkpoints`, from which interrupted training goes on.
        initial: the parameters to start from, if not fresh ones: a warm start.
    """

    module: Module
    optimizer: optax.GradientTransformation = _ADAM
    loss: RankLoss = softmax_loss
    epochs: int = 10
    batch_size: int = 32
    l2: float = 0.0
    decay: bool = True
    patience: int = 5
    report: Callable[[Metrics], None] | None = dataclasses.field(
        default=None, compare=False
    )
    checkpoints: Checkpoints | None = dataclasses.field(default=None, compare=False)
    initial: Params = dataclasses.field(default=None, compare=False, repr=False)


def check_learner(learner: object, name: str = "learner") -> None:
    """Names the mistake, where an argument is not a `Learner` of a Linen module."""
    if not isinstance(learner, Learner):
        hint = "; wrap it as Learner(module)" if isinstance(learner, nn.Module) else ""
        raise TypeError(
            f"{name} must be a Learner, which holds a module and how to train it, not"
            f" a {type(learner).__name__}{hint}"
        )
    check_module(learner.module)


@dataclasses.dataclass
class _Progress:
    """How far training has come. A checkpoint holds this."""

    params: Params  # the best so far
    state: Any  # the latest parameters, the optimiser's state and the epoch's loss
    done: int = 0  # batches
    epochs: list[Metrics] = dataclasses.field(default_factory=list)
    starts: list[Params] = dataclasses.field(default_factory=list)  # of those epochs

    def snapshot(self) -> dict[str, Any]:
        return {**vars(self), "state": devices.fetch(jax.tree.leaves(self.state))}

    @classmethod
    def of(cls, learner: Learner, params: Params) -> "_Progress":
        """At the start, or else as far as a checkpoint came."""
        if learner.initial is not None:
            params = _shaped_as(params, learner.initial, "the initial parameters")
        saved = learner.checkpoints and learner.checkpoints.begin()
        if not saved:
            return cls(params, _start(learner.optimizer, devices.put(params)))
        _shaped_as(params, saved["params"], "the checkpoints")
        if saved["state"]:
            tree = jax.tree.structure(_start.eval_shape(learner.optimizer, params))
            saved["state"] = devices.put(jax.tree.unflatten(tree, saved["state"]))
        return cls(**saved)


def _shaped_as(wanted: Params, params: Params, whose: str) -> Params:
    if jax.tree.map(np.shape, params) != jax.tree.map(np.shape, wanted):
        raise InputError(f"{whose} are of another module")
    return params


class _Clock(NamedTuple):
    seed: Array  # the data of a key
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
    progress, checkpoints = _Progress.of(learner, params), learner.checkpoints
    if learner.report is not None:
        for metrics in progress.epochs:
            learner.report(metrics)
    if progress.state:
        validate = validate if learner.epochs > learner.patience else None
        _run_epochs(key, learner, as_closure(objective), data, validate, progress)
        progress.state, progress.starts = (), []
        if checkpoints:
            checkpoints.keep(progress.snapshot)
    return jax.device_put(progress.params)


def _run_epochs(
    key: Array,
    learner: Learner,
    objective: Objective,
    data: Any,
    validate: Callable[[Params], float] | None,
    progress: _Progress,
) -> None:
    """After a checkpoint, the batches that are done are dealt again, and skipped."""
    rng = batches.generator(key)
    shuffle = epochs.Shuffler(rng, learner.batch_size, progress.params)
    code = (learner.module, learner.optimizer, learner.decay, learner.batch_size)
    examples = None if callable(data) else batches.merge(data)
    seed = jax.device_get(jax.random.key_data(key))[-2:]
    seen, latest = 0, progress.params
    for epoch in range(learner.epochs):
        if callable(data):
            if epoch < len(progress.starts):
                latest = progress.starts[epoch]
            elif learner.checkpoints:
                progress.starts.append(latest)
            examples = batches.merge(data(latest))
        if not examples:
            return
        size = batches.count(examples)
        steps = sum(math.ceil(batches.size(b) / learner.batch_size) for b in examples)
        for run in shuffle(examples):
            clock = _Clock(seed, seen, learner.epochs * steps, learner.l2 / size)
            if (seen := seen + run.length) > progress.done:
                sent = (*devices.put(run[:2], 1), *devices.put((*run[2:], clock)))
                progress.state = _train(*code, objective, progress.state, *sent)
                progress.done = seen
                if learner.checkpoints:
                    learner.checkpoints.keep(progress.snapshot)
        if epoch == len(progress.epochs):
            latest = _finish_epoch(learner, validate, progress, size)
            if progress.epochs[-1]["fraction"] == 1:
                return


def _finish_epoch(
    learner: Learner,
    validate: Callable[[Params], float] | None,
    progress: _Progress,
    size: int,
) -> Params:
    """Reports, and keeps the parameters if they are the best. Returns them."""
    params, moments, loss = progress.state
    progress.state = (params, moments, devices.put(np.float32(0)))
    params, loss = devices.fetch((params, loss))
    if not math.isfinite(loss):
        raise FloatingPointError("the training loss is not finite")
    epoch = len(progress.epochs) + 1
    metrics = {"epoch": epoch, "fraction": epoch / learner.epochs}
    metrics["loss"] = float(loss) / size
    if validate is not None:
        metrics["dev_loss"] = validate(params)
    progress.epochs.append(metrics)

    waited = np.argmin([each.get("dev_loss", 0) for each in progress.epochs[::-1]])
    if not waited:
        progress.params = params
    elif waited >= learner.patience:
        metrics["fraction"] = 1.0
    if learner.report is not None:
        learner.report(metrics)
    return params


@functools.partial(jax.jit, static_argnums=0)
def _start(optimizer: optax.GradientTransformation, params: Params) -> Any:
    state = (jax.tree.map(jnp.copy, params), optimizer.init(params), jnp.float32(0))
    return jax.lax.with_sharding_constraint(state, devices.sharding())


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3), donate_argnames="state")
def _train(
    module: Module,
    optimizer: optax.GradientTransformation,
    decay: bool,
    size: int,
    objective: Objective,
    state: Any,
    *sent: Any,
) -> Any:
    """Takes a step for each batch of an `epochs.Run`, which is sent with a clock."""
    *run, length, clock = sent
    update = optax.with_extra_args_support(optimizer).update

    def step(i: Array, state: Any) -> Any:
        batch, places, rows = take(run, i)
        (params, moments), widen = sparse.narrow(state[:2], rows)
        key = jax.random.fold_in(
            jax.random.wrap_key_data(clock.seed, impl="threefry2x32"), clock.done + i
        )
        keys, weights = jax.random.split(key, (size, 2))[places], (places >= 0) / size

        def mean_loss(params: Params) -> Array:
            def loss(keys: Array, example: Any) -> Array:
                return objective(bind(module, params, keys[0]), keys[1], example)

            return jnp.sum(weights * jax.vmap(loss)(keys, batch))

        value, gradient = jax.value_and_grad(mean_loss)(params)
        gradient = optax.tree.add_scale(gradient, clock.l2 * weights.sum(), params)
        updates, moments = update(gradient, moments, params, value=value)
        rate = 1 - (clock.done + i) / clock.total if decay else 1
        params = optax.tree.add_scale(params, rate, updates)
        return *widen((params, moments)), state[2] + value * size

    state = jax.lax.fori_loop(0, length, step, state)
    return jax.lax.with_sharding_constraint(state, devices.sharding())
