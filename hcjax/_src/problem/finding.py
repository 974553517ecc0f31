"""A problem whose spans need not be given: a finder proposes them, as a first step."""

import functools
import logging
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from hcjax._src.core.types import Array
from hcjax._src.problem.data import Use
from hcjax._src.problem.finder import LONGEST, Finder, Found, Passage, Span, digest
from hcjax._src.problem.problem import replace
from hcjax._src.problem.stage import Progress, Staged
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.learner import Learner

Candidates = tuple[np.ndarray | None, list[Found]]


class Finding(Staged):
    """Under `--find_spans` its task may reject any of a text's candidates.

    Attributes:
        finder: a model lacks it if its spans are given.
    """

    finder: Finder
    _seen: frozenset[int] | None = None  # the finder's texts, if this run trained it
    _latest: tuple[Any, bool, Candidates] | None = None

    def passages(self, data: Any) -> list[Passage]:
        """The sentences of each example."""
        raise NotImplementedError

    def marked(self, data: Any) -> Sequence[Mapping[Span, int]]:
        """The true spans of each example with their types, or -1 if one is unknown."""
        raise NotImplementedError

    def fit_finder(self, data: Any, num_types: int) -> None:
        """Readies one, if the settings ask for it."""
        if not self.settings.find_spans:
            return
        lengths = [end - start for own in self.marked(data) for start, end in own]
        self.finder = Finder.of(self.passages(data), num_types, max(lengths))
        if long := sum(length > LONGEST for length in lengths):
            text = "%s: %d spans have over %d words, and no such span is ever found"
            logging.getLogger("hcjax").warning(text, data.path, long, LONGEST)

    def extend(self, data: Any) -> None:
        super().extend(data)
        self._seen = self._latest = None

    def primed(
        self, key: Array, data: Any, report: Progress, checkpoints: Checkpoints | None
    ) -> Self:
        """With its finder trained."""
        if not self.settings.find_spans or self._seen is not None:
            return self
        texts, dense = self.passages(data), self._dense(data, "train")
        how = functools.partial(
            Learner, report=report("finder"), checkpoints=checkpoints
        )
        finder = self.finder.trained(key, texts, dense, self.marked(data), how)
        seen = frozenset(map(digest, texts))
        return replace(self, finder=finder, _seen=seen, _latest=None)

    def candidates(self, data: Any, use: Use) -> Candidates:
        """Any `[words, D]` features from the stage, and each example's candidates.

        Until the finder is trained the true spans stand in, as an encoder is tuned on.
        """
        trains = use == "train"
        if trains and self._seen is None:
            return self._dense(data, use), [*map(self._unscored, self.marked(data))]
        # A view and the arrays ask for the same, and the encoder is slow.
        latest = self._latest  # another thread may replace it
        if not (latest and latest[0] is data and latest[1] == trains):
            texts, dense = self.passages(data), self._dense(data, use)
            seen = [trains and digest(text) in (self._seen or ()) for text in texts]
            latest = data, trains, (dense, self.finder(texts, dense, seen))
            self._latest = latest
        return latest[2]

    def _dense(self, data: Any, use: Use) -> np.ndarray | None:
        texts = [[w for words in text for w in words] for text in self.passages(data)]
        return self.with_words(None, [text for text in texts if text], use)

    def _unscored(self, spans: Mapping[Span, int]) -> Found:
        costs = np.zeros((len(spans), self.finder.num_types + 1), np.float32)
        return Found(sorted(spans), costs)
