"""Loops that end once every example of a batch has finished.

Under `jax.vmap` a loop with a condition of each example's own copies all its state at
every step, to hold the finished ones still. These are for steps that change nothing
once an example has finished, so one condition serves them all.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp

from hcjax._src.core import meshes
from hcjax._src.core.types import Array

_Carry = TypeVar("_Carry")


@jax.custom_batching.custom_vmap
def _anywhere(flags: Array) -> Array:
    """Whether any is True, in any example of any `jax.vmap` around the call."""
    return flags.any()


@_anywhere.def_vmap
def _anywhere_in_batch(size: int, _: object, flags: Array) -> tuple[Array, bool]:
    return _anywhere(flags), False


def until(
    finished: Callable[[_Carry], Array],
    first: Array | int,
    end: int,
    step: Callable[[Array, _Carry], _Carry],
    start: _Carry,
) -> tuple[Array, _Carry]:
    """As `fori_loop`, but it stops where all of `finished(carry)` holds.

    Returns:
        The number of the first step that it did not take, and the carry.
    """

    def going(both: tuple[Array, _Carry]) -> Array:
        return _anywhere((both[0] < end) & ~finished(both[1]))

    def onward(both: tuple[Array, _Carry]) -> tuple[Array, _Carry]:
        return both[0] + 1, step(*both)

    return meshes.while_loop(going, onward, (jnp.int32(first), start))
