"""A glossary, as the task takes it for each sentence."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io import padding
from hcjax._src.tasks.translate import entries
from hcjax._src.tasks.translate.entries import Entry
from hcjax._src.tasks.translate.glossary import Lexis, Terms
from hcjax._src.tasks.translate.scripts import GAP
from hcjax._src.tasks.translate.vocabulary import Vocabulary

_MOST = 32  # for one sentence


def read(path: str, encoding: str, vocabulary: Vocabulary) -> list[Entry]:
    """The entries of a file. A term may have unknown letters only among known ones."""
    every = entries.read(path, encoding)
    for entry in every:
        gapped, runs = vocabulary.gapped(entry.target)
        spelled = all(map(str.isalpha, runs)) and GAP not in gapped.split()
        if not (entry.forbidden or spelled):
            cause = f"the model has no pieces that spell {entry.target!r}"
            raise LineError(entry.line, cause, path)
    return every


def obeyable(path: str, bearing: list[Entry], line: int) -> list[Entry]:
    """Those that bear on a line, less any form that another forbids; or it raises."""
    if len(bearing) > _MOST:
        cause = f"{len(bearing)} terms of {path} bear on it, and the most is {_MOST}"
        raise LineError(line, cause)
    forbidden = [entry for entry in bearing if entry.forbidden]
    for forms in entries.required(bearing):
        bans = {
            e: ban for e in forms for ban in forbidden if entries.holds(ban, e.target)
        }
        if len(bans) == len(forms):
            one, other = forms[0], bans[forms[0]]
            raise LineError(
                line,
                f"{path}:{one.line + 1} requires {one.target!r} here, and line"
                f" {other.line + 1} forbids {other.target!r}",
            )
        bearing = [entry for entry in bearing if entry not in bans]
    return bearing


def stacked(
    bearing: Sequence[Sequence[Entry]], vocabulary: Vocabulary, lexis: Lexis
) -> Terms:
    """The `Terms` of some sentences. Each has a row of `required`, if only padding."""
    ban, required, bans = functools.cache(lexis.ban), [], []
    for own in bearing:
        forms = ([entry.target for entry in each] for each in entries.required(own))
        required.append([_padded(vocabulary.split(each), 1) for each in forms])
        texts = {text for e in own if e.forbidden for text in _spellings(vocabulary, e)}
        bans.append([*map(ban, sorted(texts))])
    letters, endings = ([[each[k] for each in own] for own in bans] for k in (0, 1))
    return Terms(
        _padded([_padded(own or [[[-1]]], 2) for own in required], 3),
        _padded([_padded(own, 1) for own in letters], 2),
        _padded([_padded(own, 2) for own in endings], 3),
    )


def _spellings(vocabulary: Vocabulary, entry: Entry) -> set[str]:
    """A T5 may have a piece for ö, and write a gap for Ö."""
    cases = entry.target.lower(), entry.target.capitalize(), entry.target
    return {vocabulary.gapped(text)[0].lower() for text in cases}


def _padded(arrays: Sequence[Any], axes: int) -> Any:
    """Stacks arrays of so many axes."""
    shapes = [np.shape(array) for array in arrays] or [(0,) * axes]
    return padding.stack(arrays, np.max(shapes, axis=0))
