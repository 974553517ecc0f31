"""Training only the rows of sparse tables that a batch names.

The host finds each batch's distinct rows, and renumbers its ids to match. The device
gathers those rows with their optimiser state, takes its step, and scatters them back.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hcjax._src.core.types import Array, Params, Sparse
from hcjax._src.training import hosts

_COLLECTION = jax.tree_util.DictKey("sparse")


class Renumberer:
    """Renumbers the `Sparse` features of batches for one module's tables."""

    def __init__(self, params: Params) -> None:
        tables = jax.tree.leaves(params.get(_COLLECTION.key))
        self._places = np.zeros(max(map(len, tables), default=0), np.int32)
        # Rows, for each shape of batch. They only grow: each size costs a compilation.
        self._rooms: dict[tuple[int, ...], int] = {}

    def __call__(self, batches: Any) -> tuple[Any, np.ndarray | None]:
        """Takes stacked batches, and gives them back with each one's rows `[N, R]`."""
        leaves, tree = jax.tree.flatten(batches, _is_sparse)
        features = {i: leaf for i, leaf in enumerate(leaves) if _is_sparse(leaf)}
        places = self._places
        if not features or not len(places):
            return batches, None

        # Every host needs the rows of the whole batch, numbered alike.
        local = {
            i: np.array(hosts.from_each(leaf.ids).swapaxes(0, 1), np.int32)
            for i, leaf in features.items()
        }
        distinct = []
        for views in zip(*local.values(), strict=True):
            ids = np.concatenate([view.ravel() for view in views]).astype(np.intp)
            if not 0 <= ids.min() <= ids.max() < len(places):
                raise ValueError(f"sparse ids must be from 0 to {len(places) - 1}")
            # One mention of a row stands for all, which needs no sort. Row 0 stays 0.
            mentions = np.arange(len(ids), dtype=np.int32)
            places[ids] = mentions
            rows = np.append(0, ids[(places.take(ids) == mentions) & (ids > 0)])
            places[rows] = np.arange(len(rows))
            distinct.append(rows)
            for view in views:
                view[...] = places.take(view)

        most, shape = max(map(len, distinct)), next(iter(local.values())).shape
        if most > self._rooms.get(shape, 0):
            unit = 1 << max(most.bit_length() - 2, 0)
            self._rooms[shape] = min(-(-most * 9 // (8 * unit)) * unit, len(places))
        padded = np.full((len(distinct), self._rooms[shape]), len(places), np.int32)
        for into, rows in zip(padded, distinct, strict=True):
            into[: len(rows)] = rows
        for i, leaf in features.items():
            leaves[i] = leaf._replace(ids=local[i][:, jax.process_index()])
        return jax.tree.unflatten(tree, leaves), padded


def blank(bucket: Any) -> Any:
    """The same examples, naming no rows."""

    def cleared(node: Any) -> Any:
        return node._replace(ids=0 * node.ids) if _is_sparse(node) else node

    return jax.tree.map(cleared, bucket, is_leaf=_is_sparse)


def _is_sparse(node: Any) -> bool:
    return isinstance(node, Sparse)


def narrow(state: Any, rows: Array | None) -> tuple[Any, Callable[[Any], Any]]:
    """Cuts the tables of parameters and optimiser state down to some rows.

    Returns:
        The small state, and a function that puts an updated one back.
    """

    def is_table(path: Any, array: Array) -> bool:
        return rows is not None and _COLLECTION in path and np.ndim(array) == 2

    def gather(path: Any, array: Array) -> Array:
        return array.at[rows].get(mode="clip") if is_table(path, array) else array

    def scatter(path: Any, array: Array, new: Array) -> Array:
        return array.at[rows].set(new, mode="drop") if is_table(path, array) else new

    def widen(updated: Any) -> Any:
        return jax.tree.map_with_path(scatter, state, updated)

    return jax.tree.map_with_path(gather, state), widen
