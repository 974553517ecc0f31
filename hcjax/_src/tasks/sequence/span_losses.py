"""Losses over labels that mark spans."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from hcjax._src.core.factors import Factor, shift, total
from hcjax._src.core.types import NONE, Array, Gold, Input


class _Marks(NamedTuple):
    kind: Array  # the type of the token's span, or -1 outside all
    joined: Array  # whether it goes on with the span of the token before

    @property
    def first(self) -> Array:
        return (self.kind != NONE) & ~self.joined

    def differ(self, other: "_Marks") -> Array:
        return (self.kind != other.kind) | (self.joined != other.joined)


class Scheme(NamedTuple):
    """What each label means: its role, one of `BIESO`, and a number for its type."""

    roles: str
    kinds: tuple[int, ...]

    def marks(self, before: Array, labels: Array) -> _Marks:
        """Reads labels as conlleval does. One that is out of range is outside."""

        def kind(labels: Array, roles: str) -> Array:
            pairs = zip(self.roles, self.kinds, strict=True)
            table = [NONE, *(k if role in roles else NONE for role, k in pairs), NONE]
            return jnp.array(table).take(1 + labels, mode="clip")

        going_on = kind(labels, "IE")
        joined = (going_on != NONE) & (going_on == kind(before, "BI"))
        return _Marks(kind(labels, "BIES"), joined)


@dataclasses.dataclass(frozen=True)
class SpanF1:
    """One less the span F1 of an example. Spans count by their last token's weight."""

    scheme: Scheme

    def __call__(self, x: Input, y: Array, gold: Gold) -> Array:
        found, true = (self.scheme.marks(shift(z, -1), z) for z in (y, gold.labels))
        found_last, true_last = (
            (marks.kind != NONE) & ~shift(marks.joined, 1, False)
            for marks in (found, true)
        )
        # A span is right if the marks agree from its first token to its last.
        positions = jnp.arange(len(y))
        opened = jax.lax.cummax(jnp.where(true.first, positions, NONE))
        differed = jax.lax.cummax(jnp.where(found.differ(true), positions, NONE))
        right = (gold.weights * (true_last & found_last & (differed < opened))).sum()
        spans = (gold.weights * found_last + gold.weights * true_last).sum()
        return jnp.where(spans > 0, 1 - 2 * right / spans, 0.0)


@dataclasses.dataclass(frozen=True)
class SpanErrors:
    """Charges 1 for each wrong span, and `miss` for each true span that is not found.

    F1 is f or more exactly where (2 - f) misses + f wrong spans stay under a bound.
    So `miss = (2 - f) / f` aims at the F1 of a whole corpus, where f is the best in
    reach. To factor, it charges a true span once for each separate place where it is
    broken, so a span that is broken in two places counts twice.
    """

    scheme: Scheme
    miss: float = 1.0

    def __call__(self, x: Input, y: Array, gold: Gold) -> Array:
        return total(self.factors(x, gold), y)

    def factors(self, x: Input, gold: Gold) -> list[Factor]:
        """The loss as a sum of terms, each over a label and the two before it."""
        truth = jnp.pad(gold.labels, 2, constant_values=NONE)
        weights = jnp.pad(gold.weights, (0, 2))

        def term(start: Array, labels: Sequence[Array]) -> Array:
            a, b, c = (truth[start + 2 + j] for j in range(3))
            true_before, true = self.scheme.marks(a, b), self.scheme.marks(b, c)
            before, now = self.scheme.marks(*labels[:2]), self.scheme.marks(*labels[1:])
            intact = (true_before.kind != NONE) & ~before.differ(true_before)
            broken = now.differ(true) & jnp.where(true.joined, intact, true.first)
            overrun = intact & now.joined & ~true.joined
            # Wrong spans are those found, less the true ones, plus the missed ones.
            missed = 1.0 * broken + overrun
            errors = 1.0 * now.first - true.first + (1 + self.miss) * missed
            return weights[start + 2] * errors

        return [Factor(3, term)]
