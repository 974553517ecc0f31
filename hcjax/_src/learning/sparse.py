"""Training only the rows of sparse tables that a batch names.

The batch's rows are gathered into small tables, with their optimiser state, and its
ids renumbered to match. After the step they are scattered back.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from hcjax._src.core.types import Array, Params, Sparse

_COLLECTION = jax.tree_util.DictKey("sparse")


def scratch(params: Params) -> Array | None:
    """The working space of `narrow`, or None for a module with no sparse table."""
    tables = jax.tree.leaves(params.get(_COLLECTION.key))
    return jnp.zeros(max(map(len, tables)), jnp.int32) if tables else None


def narrow(
    state: Any, batch: Any, places: Array | None
) -> tuple[Any, Any, Array | None, Callable[[Any], Any]]:
    """Cuts the tables of `state` down to a batch.

    Args:
        state: parameters, and optimiser state that mirrors them.
        batch: a pytree that holds `Sparse` features.
        places: from `scratch`. Its content doesn't matter.

    Returns:
        The small state, the renumbered batch, `places`, and a function that puts an
        updated small state back.
    """
    if places is None:
        return state, batch, None, lambda updated: updated

    leaves, shape = jax.tree.flatten(batch, lambda node: isinstance(node, Sparse))
    named = [leaf.ids.ravel() for leaf in leaves if isinstance(leaf, Sparse)]
    ids = jnp.concatenate([jnp.zeros(1, jnp.int32), *named])

    # One mention of each row stands for all, which finds the distinct rows with no
    # sort. Row 0 stays row 0.
    mentions = jnp.arange(len(ids))
    places = places.at[ids].set(mentions).at[0].set(0)
    targets = jnp.where(places[ids] == mentions, ids, len(places))
    leaves = [
        leaf._replace(ids=places[leaf.ids]) if isinstance(leaf, Sparse) else leaf
        for leaf in leaves
    ]

    def is_table(path: Any, array: Array) -> bool:
        return _COLLECTION in path and jnp.ndim(array) == 2

    def gather(path: Any, array: Array) -> Array:
        return array.take(ids, axis=0, mode="clip") if is_table(path, array) else array

    def scatter(path: Any, array: Array, rows: Array) -> Array:
        return (
            array.at[targets].set(rows, mode="drop") if is_table(path, array) else rows
        )

    def widen(updated: Any) -> Any:
        return jax.tree.map_with_path(scatter, state, updated)

    return (
        jax.tree.map_with_path(gather, state),
        jax.tree.unflatten(shape, leaves),
        places,
        widen,
    )
