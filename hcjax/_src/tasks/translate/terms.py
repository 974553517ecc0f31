"""A glossary, as the task takes it for each text of some data."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io import padding
from hcjax._src.io.records import Records
from hcjax._src.tasks.translate import entries
from hcjax._src.tasks.translate.entries import Entry
from hcjax._src.tasks.translate.glossary import Lexis, Terms
from hcjax._src.tasks.translate.pairs import Pair
from hcjax._src.tasks.translate.vocabulary import Vocabulary

_MOST = 32  # for one text


def stacked(
    path: str, encoding: str, data: Records[Pair], vocabulary: Vocabulary, lexis: Lexis
) -> Terms:
    """The `Terms` of every text. It raises where no translation could obey them."""
    every = entries.read(path, encoding)
    pieces = dict(zip(every, vocabulary.split([e.target for e in every]), strict=True))
    for entry in every:
        if not (entry.forbidden or vocabulary.can_spell(pieces[entry])):
            cause = f"the model has no pieces that spell {entry.target!r}"
            raise LineError(entry.line, cause, path)

    ban = functools.cache(lexis.ban)
    rows: list[Any] = []
    for i, pair in enumerate(data):
        own = entries.bearing(every, pair.source)
        if len(own) > _MOST:
            cause = f"{len(own)} terms of {path} bear on it, and the most is {_MOST}"
            raise data.error(i, cause)
        required, forbidden = ([e for e in own if e.forbidden == f] for f in (0, 1))
        if conflict := _conflict(path, required, forbidden):
            raise data.error(i, conflict)
        bans = [ban(entry.target) for entry in forbidden]
        rows.append(
            ([*map(pieces.get, required)], *([b[k] for b in bans] for k in (0, 1)))
        )
    runs, letters, endings = zip(*rows, strict=True)
    return Terms(_padded(runs), _padded(letters), _padded(endings, 2))


def _conflict(path: str, required: list[Entry], forbidden: list[Entry]) -> str | None:
    for one in required:
        for other in forbidden:
            if entries.holds(other, one.target):
                return (
                    f"{path}:{one.line + 1} requires {one.target!r} here, and line"
                    f" {other.line + 1} forbids {other.target!r}"
                )
    return None


def _padded(texts: Sequence[Sequence[Any]], *inner: int) -> Any:
    """`[N, R, L, *inner]`, from the R terms of each text."""
    longest = max((len(term) for terms in texts for term in terms), default=1)
    shape = (longest, *inner)
    found = [padding.stack(terms, shape) for terms in texts]
    return padding.stack(found, (max(map(len, found)), *shape), dtype=np.int32)
