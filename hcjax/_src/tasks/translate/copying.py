"""Search may not lose a name, a number or a symbol that the policy copied.

The counts know only the training pairs, and would trade a new name for a usual word.
"""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Nodes, Space
from hcjax._src.core.task import Task
from hcjax._src.core.types import NONE, Array
from hcjax._src.spaces.steered import steered_space
from hcjax._src.tasks.translate import overlap
from hcjax._src.tasks.translate.scripts import GAP, is_symbol
from hcjax._src.tasks.translate.task import Source


def copies(sentence: str) -> list[int]:
    """The code points of the words that are more than small letters."""
    words = "".join(map(_in_word, sentence)).split()
    kept = (w for w in words if re.search(rf"[\W\d{GAP}]", w) or not w.islower())
    return [*map(ord, " ".join(kept))]


def space(letters: np.ndarray, **sizes: Any) -> Callable[[Task, Scorer], Space]:
    """`steered_space`, less the outputs that lack `copies` which the greedy one has."""
    codes, places = np.unique(letters, return_inverse=True)
    kept = [c if c == NONE else ord(_in_word(chr(c))) for c in codes.tolist()]
    table = np.array(kept, np.int32)[places].reshape(letters.shape)
    return functools.partial(_space, table, **sizes)


def _in_word(character: str) -> str:
    return character if character.isalnum() or is_symbol(character) else " "


def _space(letters: np.ndarray, task: Task, policy: Scorer, **sizes: int) -> Space:
    whole = steered_space(task, policy, **sizes)
    return dataclasses.replace(whole, guided=closure(_guided, letters, whole.guided))


def _guided(letters: Array, guided: Callable[[Scorer], Space], by: Scorer) -> Space:
    whole = guided(by)
    return dataclasses.replace(whole, encode=closure(_kept, letters, whole.encode))


def _kept(letters: Array, listed: Callable[[Source], Nodes], x: Source) -> Nodes:
    found = listed(x)
    if x.copies is None:
        return found
    wanted = overlap.words(x.copies)[: len(x.pieces), None]

    def counts(y: Array) -> Array:
        words = overlap.words(overlap.spelled(letters, y))[: 2 * len(y)]
        return ((wanted == words) & (words != NONE)).sum(axis=1)

    written = jax.vmap(counts)(found.nodes.output)
    least = written[0].clip(max=(wanted == wanted.T).sum(axis=1))
    return found._replace(valid=found.valid & (written >= least).all(axis=1))
