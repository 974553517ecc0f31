"""Some rows of an array, which are not copied until a batch needs them.

Folds, and the searches made from them, would otherwise each hold the inputs again.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from hcjax._src.training import hosts


@dataclasses.dataclass(frozen=True, eq=False)
class Picked:
    """Stands for `source[rows]`. As in NumPy, a slice is a view, and indices copy."""

    source: np.ndarray
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.source.shape[1:])

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Picked(self.source, self.rows[index])
        return self.source[self.rows[index]]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.source[self.rows], dtype)


def pick(bucket: Any, rows: np.ndarray) -> Any:
    """As `take`, by indices. A host's share is copied, as it is only a part."""

    def of(array: Any) -> Any:
        if isinstance(array, Picked):
            return Picked(array.source, array.rows[rows])
        return Picked(array, rows) if isinstance(array, np.ndarray) else array[rows]

    return jax.tree.map(of, bucket)


def copied(tree: Any) -> Any:
    """With arrays in place of what was picked."""
    return jax.tree.map(lambda a: np.asarray(a) if isinstance(a, Picked) else a, tree)


def concatenate(arrays: Sequence[Any]) -> Any:
    """As NumPy's. What was picked from one source stays so."""
    if all(isinstance(a, Picked) and a.source is arrays[0].source for a in arrays):
        return Picked(arrays[0].source, np.concatenate([a.rows for a in arrays]))
    return hosts.concatenate(arrays)
