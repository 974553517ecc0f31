"""The one training loop."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from hcjax._src.core.closure import as_closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Array, Params
from hcjax._src.training import batches, devices, digests, epochs, maps, update
from hcjax._src.training.learner import Learner, Metrics
from hcjax._src.training.update import Objective

_AHEAD = 2**26  # bytes of batches that may wait for the device
_Data = batches.Data | Callable[[Params], batches.Data]
_Validate = Callable[[Params], float] | None


@dataclasses.dataclass
class _Progress:
    """How far training has come. A checkpoint holds this."""

    params: Params  # the best so far
    state: update.State | None  # None once training has ended
    fingerprint: dict[str, str]  # a digest of each thing that the training depends on
    done: int = 0  # batches
    epochs: list[Metrics] = dataclasses.field(default_factory=list)
    starts: list[Params] = dataclasses.field(default_factory=list)  # of those epochs

    def snapshot(self) -> dict[str, Any]:
        leaves = devices.fetch(jax.tree.leaves(self.state))
        return nn.meta.unbox({**vars(self), "state": leaves})

    @classmethod
    def of(
        cls, learner: Learner, params: Params, fingerprint: dict[str, str]
    ) -> "_Progress":
        """At the start, or else as far as a checkpoint came."""
        if learner.initial is not None:
            params = _shaped_as(params, learner.initial, "the initial parameters")
        if not learner.checkpoints or not (saved := learner.checkpoints.begin()):
            state = update.start(learner.optimizer, devices.put(params))
            return cls(params, state, fingerprint)

        best, *starts = (
            _shaped_as(params, each, "the checkpoints")
            for each in (saved["params"], *saved["starts"])
        )
        was = saved.get("fingerprint", {})  # version 0.1 kept none
        if other := [n for n, now in fingerprint.items() if was.get(n, now) != now]:
            raise InputError(
                f"{learner.checkpoints.folder} holds another run, which differs in its"
                f" {other[0]}; choose another folder, or if that doesn't matter pass"
                " check=False"
            )
        state = None
        if leaves := saved["state"]:
            shapes = update.start.eval_shape(learner.optimizer, params)
            wanted, tree = jax.tree.flatten(shapes)
            norms = [np.float32(0)] * (len(wanted) - len(leaves))  # nor these
            state = devices.put(jax.tree.unflatten(tree, leaves + norms))
        return cls(best, state, fingerprint, saved["done"], saved["epochs"], starts)


def _shaped_as(wanted: Params, params: Params, whose: str) -> Params:
    """Files keep the arrays, and not the boxes of `nn.with_partitioning`."""
    plain, params = nn.meta.unbox((wanted, params))
    if jax.tree.map(np.shape, params) != jax.tree.map(np.shape, plain):
        raise InputError(f"{whose} are of another module")
    return nn.meta.replace_boxed(wanted, params)


def fit(
    key: Array,
    learner: Learner,
    params: Params,
    objective: Objective,
    data: _Data,
    validate: _Validate = None,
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
    maps.make_room()
    validate = validate if learner.epochs > learner.patience else None
    fingerprint = _fingerprint(key, learner, objective, data, validate)
    progress = _Progress.of(learner, params, fingerprint)
    if learner.report is not None:
        for metrics in progress.epochs:
            learner.report(metrics)
    if progress.state:
        _run_epochs(key, learner, as_closure(objective), data, validate, progress)
        progress.state, progress.starts = None, []
        if learner.checkpoints:
            learner.checkpoints.keep(progress.snapshot)
    return jax.device_put(progress.params)


def _fingerprint(
    key: Array, learner: Learner, objective: Objective, data: _Data, validate: _Validate
) -> dict[str, str]:
    if not learner.checkpoints or not learner.checkpoints.check:
        return {}
    ignored = ("report", "checkpoints")
    parts = {
        "random key": key,
        **{name: value for name, value in vars(learner).items() if name not in ignored},
        "task or algorithm": objective,
        "training examples": data,
        "development data": validate,
    }
    return {name: digests.on_all_hosts(part) for name, part in parts.items()}


def _run_epochs(
    key: Array,
    learner: Learner,
    objective: Objective,
    data: _Data,
    validate: _Validate,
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
        size, runs, waiting = batches.count(examples), 0, 0
        steps = sum(math.ceil(batches.size(b) / learner.batch_size) for b in examples)
        total = seen + (learner.epochs - epoch) * steps
        for run in shuffle(examples):
            clock = update.Clock(seed, seen, total, learner.l2 / size)
            seen, runs = seen + run.length, runs + 1
            if seen > progress.done:
                run = epochs.Run(*devices.put(run[:2], 1), *devices.put(run[2:]))
                waiting += sum(array.nbytes for array in jax.tree.leaves(run.examples))
                if waiting > _AHEAD:
                    progress.state, waiting = jax.block_until_ready(progress.state), 0
                progress.state = update.train(
                    *code, objective, progress.state, run, devices.put(clock)
                )
                progress.done = seen
                if learner.checkpoints:
                    learner.checkpoints.keep(progress.snapshot)
        if epoch == len(progress.epochs):
            latest = _finish_epoch(learner, validate, progress, size, runs)
            if progress.epochs[-1]["fraction"] == 1:
                return


def _finish_epoch(
    learner: Learner, validate: _Validate, progress: _Progress, size: int, runs: int
) -> Params:
    """Reports, and keeps the parameters if they are the best. Returns them."""
    assert progress.state is not None
    params, _, loss, norms = devices.fetch(progress.state._replace(moments=None))
    progress.state = update.State(
        *progress.state[:2], *devices.put([*np.zeros(2, "f")])
    )
    if not math.isfinite(loss):
        raise FloatingPointError("the training loss is not finite")
    epoch = len(progress.epochs) + 1
    metrics = {
        "epoch": epoch,
        "fraction": epoch / learner.epochs,
        "step": progress.done,
        "loss": float(loss) / size,
        "gradient_norm": float(norms) / runs,
    }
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
