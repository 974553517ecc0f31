"""Rank-based search strategies (HC-Search §2.2.2 and §3.2.1)."""

import dataclasses

import jax
import jax.numpy as jnp

from hcjax._src.core import meshes
from hcjax._src.core.scorer import best
from hcjax._src.core.types import Array


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Strategy:
    """Each step expands the `select` best open nodes, then keeps the `keep` best.

    With a `shortlist`, the cost sees only so many of a step's outputs: the best by the
    heuristic. That makes a cost with no factors affordable.
    """

    steps: int
    select: int
    keep: int
    shortlist: int | None = None

    def __post_init__(self) -> None:
        if (
            self.steps < 0
            or self.keep < 1
            or (self.shortlist is not None and self.shortlist < 1)
        ):
            raise ValueError("search needs 0 or more steps and a width of 1 or more")

    def prune(
        self, scores: Array, keys: Array, valid: Array, size: int | None = None
    ) -> tuple[Array, Array]:
        """Finds the best distinct outputs of a pool. Ties go to the earlier one.

        Args:
            scores: `[P]`, of the heuristic or the loss.
            keys: `[P]`, equal for equal outputs.
            valid: `[P]`.
            size: how many to find, if not `keep`.

        Returns:
            `[keep]` indices, best first, and `[keep]` that is False where the pool
            had run out.
        """

        def pick(valid: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
            index = best(scores, valid)
            return valid & (keys != keys[index]), (index, valid[index])

        return meshes.scan(pick, jnp.asarray(valid), length=size or self.keep)[1]


def greedy(steps: int, *, shortlist: int | None = None) -> Strategy:
    """Moves to the best successor, `steps` times."""
    return Strategy(steps, 1, 1, shortlist)


def beam(steps: int, width: int, *, shortlist: int | None = None) -> Strategy:
    """Expands `width` nodes a step, and keeps the `width` best of their successors."""
    return Strategy(steps, width, width, shortlist)


def best_first(steps: int, width: int, *, shortlist: int | None = None) -> Strategy:
    """Expands the best open node, and keeps at most `width` nodes open."""
    return Strategy(steps, 1, width, shortlist)
