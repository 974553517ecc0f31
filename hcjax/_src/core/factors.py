"""Scores that are sums of local terms, which some spaces add up incrementally."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp

from hcjax._src.core.types import NONE, Array


class Factor(NamedTuple):
    """A term for each window of adjacent labels that overlaps the sequence.

    Attributes:
        size: the number of labels in a window.
        score: maps the position where a window starts (from `1 - size`) and its
            `size` labels to the term. The arguments are arrays that broadcast, and
            a position outside the sequence has the label -1.
    """

    size: int
    score: Callable[[Array, Sequence[Array]], Array]

    def terms(self, y: Array) -> Array:
        """`[T + size - 1]`, the term of each window of `y`, by its last position."""
        y = jnp.pad(y, (0, self.size - 1), constant_values=NONE)
        labels = window(y, 1 - self.size, self.size)
        terms = self.score(jnp.arange(len(y)) + 1 - self.size, labels)
        return jnp.where(overlaps(labels), terms, 0)


def total(factors: Sequence[Factor], y: Array) -> Array:
    """The score of the labels `y` `[T]`, which are -1 at padding."""
    return jnp.stack([factor.terms(y).sum() for factor in factors]).sum()


def window(y: Array, start: int, size: int) -> list[Array]:
    """For every position `t` at once, the `size` labels from `t + start` on."""
    return [shift(y, start + j) for j in range(size)]


def overlaps(labels: Sequence[Array]) -> Array:
    """Whether windows hold any label of the sequence."""
    return (jnp.stack(labels) != NONE).any(axis=0)


def shift(rows: Array, offset: int, fill: int = NONE) -> Array:
    """Row `t + offset` for each `t`, and `fill` past either end."""
    widths = [(max(-offset, 0), max(offset, 0))] + [(0, 0)] * (rows.ndim - 1)
    padded = jnp.pad(rows, widths, constant_values=fill)
    return padded[max(offset, 0) :][: len(rows)]


def lookup(table: Array, columns: Array) -> Array:
    """`[T, J]`, the given columns of each row of a table."""
    rows = jnp.arange(len(table))[:, None] * table.shape[1]
    return table.ravel().take(rows + columns, mode="clip")  # faster flat on a CPU
