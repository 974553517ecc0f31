"""One sentence a call, as a service asks, without what many sequences need.

The general path takes a hundred small steps of NumPy, which cost more than the model.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core import steady
from hcjax._src.core.types import Sparse, Tokens
from hcjax._src.io import padding, surrogates
from hcjax._src.tasks.sequence.vocabulary import Vocabulary


class Shortcut(NamedTuple):
    """For a model that reads words alone. `labels` are those that users get."""

    vocabulary: Vocabulary
    labels: list[Any]

    def __call__(self, decode: Callable[[Tokens], np.ndarray], X: Any) -> Any:
        """As a warm `Estimator.predict`, if `X` is one short list of words; or None."""
        if type(X) is not list or len(X) != 1 or type(words := X[0]) is not list:
            return None
        if len(words) > padding.LONG or {*map(type, words)} != {str}:
            return None
        if surrogates.fault("".join(words)):  # the general path has the message
            return None
        rows, mask = self.vocabulary.of_sentence(words), _mask(len(words))
        ids: Any = np.zeros((*mask.shape, rows.shape[1]), rows.dtype)
        ids[0, : len(words)] = rows
        found = decode(Tokens(mask, None, Sparse(ids)))[0, : len(words)]
        return [[self.labels[k] for k in found.tolist()]]


@functools.cache
def _mask(length: int) -> Any:
    return np.arange(steady.rung(length))[None] < length
