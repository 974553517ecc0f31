"""The flipbit space: a successor changes one label (HC-Search §2.2.1)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp

from hcjax._src.core.closure import closure
from hcjax._src.core.factors import Factor, total, window
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Node, Space
from hcjax._src.core.task import Decision, Task, act, run
from hcjax._src.core.types import Array, Input, State
from hcjax._src.spaces.menu import Menu, offer


def flipbit(task: Task, policy: Scorer, *, top_k: int | None = None) -> Space:
    """Starts from the policy's output, and changes one label at a time.

    Args:
        task: one that has `flips`.
        policy: gives the initial output.
        top_k: offers only so many other labels for each variable: those that the
            policy liked best when it decided that variable (§4.10).
    """
    if task.flips is None:
        raise ValueError("the flipbit space needs a task that has `flips`")
    return Space(
        _init, closure(_expand, task, top_k=top_k), closure(_run, task, policy)
    )


class Flips(NamedTuple):
    """The outputs that differ from `y` `[T]` by one move."""

    y: Array
    menu: Menu

    @property
    def valid(self) -> Array:
        return self.menu.offered.ravel()

    def node(self, index: Array) -> Node:
        position, label = self.menu.move(index)
        return Node(jnp.where(jnp.arange(len(self.y)) == position, label, self.y))

    def sum_factors(self, factors: Sequence[Factor]) -> Array:
        """Trades the terms that touch the changed label for their new values."""
        positions = jnp.arange(len(self.y))[:, None]
        scores = jnp.full(self.menu.offered.shape, total(factors, self.y))
        for size, score in factors:
            for back in range(size):
                old = window(self.y[:, None], -back, size)
                new = [*old[:back], self.menu.new_labels(), *old[back + 1 :]]
                scores += score(positions - back, new) - score(positions - back, old)
        return scores.ravel()


def _run(task: Task, policy: Scorer, x: Input) -> tuple[Input, Array, Array]:
    """The input, the policy's output `[T]`, and its last scores of each variable."""
    encoded = policy.encode(x)

    def choose(t: Array, _: State, decision: Decision) -> tuple[Array, Any]:
        scores = policy.score(encoded, decision.features)
        slot = t if decision.slot is None else decision.slot
        return act(scores, decision.allowed), (slot, decision.allowed.any(), scores)

    y, (slots, decided, scores) = run(task, x, choose)
    steps = jnp.where(decided, jnp.arange(len(slots)), 0)
    return x, y, scores[jnp.zeros(len(y), int).at[slots].max(steps, mode="drop")]


def _init(context: tuple[Input, Array, Array]) -> Node:
    return Node(context[1])


def _expand(task: Task, context: Any, node: Node, *, top_k: int | None) -> Flips:
    assert task.flips is not None
    x, _, scores = context
    y = node.output
    return Flips(y, offer(scores, task.flips(x, y), y, top_k))
