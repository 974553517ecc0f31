"""Rank-based search strategies (HC-Search §2.2.2 and §3.2.1)."""

import dataclasses

import jax
import jax.numpy as jnp

from hcjax._src.core.scorer import best
from hcjax._src.core.types import Array


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Strategy:
    """Each step expands the `select` best open nodes, then keeps the `keep` best."""

    steps: int
    select: int
    keep: int

    def __post_init__(self) -> None:
        if self.steps < 0 or self.keep < 1:
            raise ValueError("search needs 0 or more steps and a width of 1 or more")

    def prune(self, scores: Array, keys: Array, valid: Array) -> tuple[Array, Array]:
        """Finds the best distinct outputs of a pool. Ties go to the earlier one.

        Args:
            scores: `[P]`, of the heuristic or the loss.
            keys: `[P]`, equal for equal outputs.
            valid: `[P]`.

        Returns:
            `[keep]` indices, best first, and `[keep]` that is False where the pool
            had run out.
        """

        def pick(valid: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
            index = best(scores, valid)
            return valid & (keys != keys[index]), (index, valid[index])

        return jax.lax.scan(pick, jnp.asarray(valid), length=self.keep)[1]


def greedy(steps: int) -> Strategy:
    """Moves to the best successor, `steps` times."""
    return Strategy(steps, select=1, keep=1)


def beam(steps: int, width: int) -> Strategy:
    """Expands `width` nodes a step, and keeps the `width` best of their successors."""
    return Strategy(steps, select=width, keep=width)


def best_first(steps: int, width: int) -> Strategy:
    """Expands the best open node, and keeps at most `width` nodes open."""
    return Strategy(steps, select=1, keep=width)
