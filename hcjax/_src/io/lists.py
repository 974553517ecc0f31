"""Checks of the lists of lists that Python code passes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import InputError


def aligned(
    name: str, values: Sequence[Any], lengths: np.ndarray, of: str = "X"
) -> None:
    """Raises unless there is a value for each token."""
    if len(own := lengths_of(name, values)) != len(lengths):
        raise InputError(
            f"{name} has {len(own)} sequences, and {of} has {len(lengths)}"
        )
    for i in np.flatnonzero(own != lengths)[:1]:
        raise InputError(
            f"{name}[{i}] has {own[i]} items, and {of}[{i}] has {lengths[i]}"
        )


def lengths_of(name: str, sequences: Sequence[Any]) -> np.ndarray:
    """Raises unless each is a sequence, and no mere string."""
    for i, sequence in enumerate(sequences):
        if isinstance(sequence, str | Mapping) or not hasattr(sequence, "__len__"):
            kind = type(sequence).__name__
            raise InputError(
                f"{name} must be a list of lists, and {name}[{i}] is {kind}"
            )
    return np.array([*map(len, sequences)], int)
