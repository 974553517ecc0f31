"""Keeping the memory of a vectorised function within a limit."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from hcjax._src.core.types import Array

_FEW = 64  # so many are not worth measuring
_MOST_BYTES = 2**24  # of any one array, for one example


def tabulate(fn: Callable[[Array], Any], size: int) -> Any:
    """`fn` of 0 to `size - 1`: side by side, or in chunks if that wouldn't fit."""
    indices = jnp.arange(size)
    if size <= _FEW:
        return jax.vmap(fn)(indices)
    whole = jax.jit(jax.vmap(fn))
    chunk = fitting(whole.trace(indices).jaxpr, size, _MOST_BYTES)
    if chunk == size:
        return whole(indices)
    # The gradient works each chunk out again, so as not to keep them all.
    return jax.lax.map(jax.checkpoint(fn), indices, batch_size=chunk)


@functools.lru_cache(256)
def fitting(jaxpr: Any, size: int, limit: int) -> int:
    """`size`, or a power of two at which no array with that axis is over `limit`."""
    sizes = [a.size * a.dtype.itemsize for a in _arrays(jaxpr) if size in a.shape]
    if (largest := max(sizes, default=0)) <= limit:
        return size
    return 1 << max((size * limit // largest).bit_length() - 1, 0)


def equations(jaxpr: Any) -> Iterator[Any]:
    """Every operation of a traced program, those in its loops and calls too."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.tree.leaves(equation.params):
            if hasattr(inner, "eqns"):
                yield from equations(inner)


def _arrays(jaxpr: Any) -> Iterator[Any]:
    made = (v.aval for equation in equations(jaxpr) for v in equation.outvars)
    return (array for array in made if hasattr(array, "dtype"))
