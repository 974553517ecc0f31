"""Narrowing what a task may decide, for one input."""

import dataclasses
from typing import Any

import jax.numpy as jnp

from hcjax._src.core.task import Predict, Reference, Task, observe
from hcjax._src.core.types import Array, Input, Output, State


def constrain(task: Task, x: Input, allowed: Array) -> Task:
    """The task for one input, in which only some actions may be taken.

    The policy's output and every space of the new task obey. But a step may be left
    with no action, and then `predict` gives -1: where no output obeys, or where the
    task lacks a `look_ahead` and an earlier action ruled the rest out.

    Args:
        task: one that has `slot`.
        x: the input.
        allowed: `[T, A]` booleans, by slot. A row with one True fixes its variable.
    """
    slot, flips, look_ahead = task.slot, task.flips, task.look_ahead
    if slot is None:
        raise ValueError("constraints need a task that has `slot`")
    if getattr(allowed, "ndim", 0) != 2 or allowed.dtype != bool:
        raise ValueError("allowed must be an array of `[T, A]` booleans")
    viable = jnp.asarray(allowed if look_ahead is None else look_ahead(x, allowed))

    def step(x: Input, state: State, predict: Predict) -> State:
        def narrowed(features: Any, reference: Reference | None, allowed: Array) -> Any:
            if viable.shape[1:] != (actions := jnp.shape(allowed)):
                raise ValueError(f"allowed must be [T, {actions[0]}]: {viable.shape}")
            return predict(features, reference, allowed & viable[slot(x, state)])

        return task.step(x, state, narrowed)

    def fewer_flips(x: Input, y: Output) -> Array:
        assert flips is not None
        return flips(x, y) & viable

    def further(x: Input, allowed: Array) -> Array:
        both = allowed & viable
        return both if look_ahead is None else look_ahead(x, both)

    def dead_end(x: Input, state: State) -> Array:
        before = observe(task, x, state).allowed
        ruled_out = before.any() & ~(before & viable[slot(x, state)]).any()
        return ruled_out | (task.dead_end(x, state) if task.dead_end else False)

    return dataclasses.replace(
        task,
        step=step,
        flips=flips and fewer_flips,
        look_ahead=further,
        dead_end=dead_end,
    )
