"""Data that is made as training goes on."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeGuard

from hcjax._src.core.types import Array
from hcjax._src.training import batches
from hcjax._src.training.batches import Bucket, Data

# Each draw is a new data set: a generator's next, or a function's of a new key.
Fresh = Iterator[Data] | Callable[[Array], Data]


def is_fresh(data: Data | Fresh) -> TypeGuard[Fresh]:
    """Whether data is drawn anew, and not one data set."""
    return isinstance(data, Iterator) or callable(data)


class Draws:
    """Draws data sets.

    Attributes:
        first: the first of them, from which to initialise modules.
    """

    def __init__(self, key: Array, source: Fresh) -> None:
        if not isinstance(source, Iterator):
            rng = batches.generator(key).spawn(2)[1]  # no stream that a learner uses
            source = map(source, (batches.keys(rng, 1)[0] for _ in itertools.count()))
        self._source = source
        self.first = self._draw()
        self._unused = [self.first]

    def __call__(self) -> list[Bucket]:
        """The next data set."""
        return self._unused.pop() if self._unused else self._draw()

    def _draw(self) -> list[Bucket]:
        if (data := next(self._source, None)) is None:
            raise ValueError(
                "the generator of data has ended, and each epoch, round and fold takes"
                " a new data set from it; to go over the same batches in every epoch,"
                " give list(generator)"
            )
        if not (buckets := batches.merge(data)):
            raise ValueError("there are no training examples in a draw of the data")
        return buckets
