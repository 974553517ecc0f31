"""Functions of one example inside a user's sharded program.

There an array's type says which devices it varies over, so a loop that starts from a
constant ends in another type. Off a mesh, nothing here does anything.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp

from hcjax._src.core.types import Array

_Carry = TypeVar("_Carry")
_Result = TypeVar("_Result")
_P = ParamSpec("_P")


def scan(
    step: Callable[[_Carry, Any], tuple[_Carry, _Result]],
    start: _Carry,
    rows: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[_Carry, _Result]:
    """`jax.lax.scan`, also under `jax.shard_map`."""

    def once(carry: _Carry) -> _Carry:
        row = jax.tree.map(lambda a: jnp.zeros_like(a, shape=a.shape[1:]), rows)
        return step(carry, row)[0]

    return jax.lax.scan(step, _varying(start, once), rows, length, reverse)


def fori_loop(
    first: Array | int,
    end: Array | int,
    step: Callable[[Array, _Carry], _Carry],
    start: _Carry,
) -> _Carry:
    """`jax.lax.fori_loop`, also under `jax.shard_map`."""
    start = _varying(start, lambda carry: (step(jnp.asarray(first), carry), end))
    return jax.lax.fori_loop(first, end, step, start)


def while_loop(
    going: Callable[[_Carry], Array], step: Callable[[_Carry], _Carry], start: _Carry
) -> _Carry:
    """`jax.lax.while_loop`, also under `jax.shard_map`."""
    start = _varying(start, lambda carry: (step(carry), going(carry)))
    return jax.lax.while_loop(going, step, start)


def _varying(start: _Carry, once: Callable[[_Carry], Any]) -> _Carry:
    """The same values, typed as varying wherever a step's results do."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return start
    types = (jnp.zeros_like(a, bool, ()) for a in jax.tree.leaves(once(start)))
    never = functools.reduce(jnp.logical_or, types, jnp.bool(False))
    return jax.tree.map(lambda a: jnp.where(never, a, a), start)


def auto_sharded(fn: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Leaves it to the compiler to shard a function's work on explicit mesh axes.

    `jax.vmap` over such an axis fails wherever a constant joins an example's arrays.
    """

    @functools.wraps(fn)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        leaves, tree = jax.tree.flatten((args, kwargs))
        arrays = {i: a for i, a in enumerate(leaves) if isinstance(a, jax.Array)}
        meshes = (jax.typeof(array).sharding.mesh for array in arrays.values())
        if (mesh := next((m for m in meshes if m.explicit_axes), None)) is None:
            return fn(*args, **kwargs)

        def call(arrays: dict[int, Array]) -> _Result:
            filled = [arrays.get(i, leaf) for i, leaf in enumerate(leaves)]
            args, kwargs = jax.tree.unflatten(tree, filled)
            return fn(*args, **kwargs)

        with contextlib.suppress(ValueError), jax.sharding.use_abstract_mesh(mesh):
            return jax.sharding.auto_axes(call, out_sharding=jax.P())(arrays)
        # A user's function closes over an array on those axes, or else raises again.
        return fn(*args, **kwargs)

    return wrapped
