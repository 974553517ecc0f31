"""Terms that an output must hold, or must not, as limits on each next piece.

A required term is a run of pieces. A forbidden one is a run of letters that may start
no word, in any case and whatever pieces spell it.
"""

import bisect
import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.task import Owed
from hcjax._src.core.types import NONE, Array
from hcjax._src.io import padding
from hcjax._src.tasks.translate import overlap


class Terms(NamedTuple):
    """Those of one input. A row ends in -1, and one that is all -1 is padding.

    Attributes:
        required: `[R, L]` pieces.
        forbidden: `[F, M]` code points, `folded` and with a space first.
        endings: `[F, M, 2]`. For each place in such a term, the range of the `ranks` of
            the pieces that start with all the rest of it.
    """

    required: Array
    forbidden: Array
    endings: Array


class Lexis(NamedTuple):
    """The pieces, as a forbidden term meets them.

    Attributes:
        letters: `[A, P]`, their `folded` code points.
        ranks: `[A]`, their places in the order of those.
        spellings: in that order.
        end: the piece that ends a text.
    """

    letters: np.ndarray
    ranks: np.ndarray
    spellings: list[str]
    end: int

    @classmethod
    def of(cls, letters: np.ndarray, end: int) -> Self:
        """From the code points of each piece."""
        rows = letters.tolist()
        texts = [folded("".join(chr(c) for c in row if c != NONE)) for row in rows]
        order = sorted(range(len(texts)), key=texts.__getitem__)
        codes = padding.stack([[*map(ord, text)] for text in texts], letters.shape[1:])
        return cls(codes, np.argsort(order).astype(np.int32), sorted(texts), end)

    def ban(self, term: str) -> tuple[list[int], list[list[int]]]:
        """A row of `Terms.forbidden`, and of its `endings`."""
        text = " " + folded(term).strip()
        place = functools.partial(bisect.bisect_left, self.spellings)
        rests = [text[i:] for i in range(len(text))]
        return [*map(ord, text)], [[place(r), place(r + "\U0010ffff")] for r in rests]


def folded(text: str) -> str:
    """In lower case, with a space for all that parts words."""
    return "".join(c.lower()[0] if c.isalnum() else " " for c in text)


def allowed(lexis: Lexis, terms: Terms, pieces: Array, left: Array) -> Array:
    """`[A]`, the pieces that may follow, where there is room for `left` more.

    A text ends only once it holds every required term. If room runs short, it must
    write them.
    """
    actions, free = jnp.arange(len(lexis.ranks)), jnp.ones(len(lexis.ranks), bool)
    if len(terms.forbidden):
        free = ~_completes(lexis, terms, pieces)
    if not len(terms.required):
        return free
    lengths, begun, nexts = _progress(terms.required, pieces)
    due = nexts[jnp.where(lengths > 0, begun, NONE).argmax()]
    owing = jnp.where(
        left <= lengths.sum(), actions == due, free & (actions != lexis.end)
    )
    return jnp.where(lengths.any(), owing, free)


def owed(terms: Terms, pieces: Array) -> Owed:
    """The pieces that the required terms still need, and the next one of each."""
    lengths, begun, nexts = _progress(terms.required, pieces)
    return Owed((lengths - begun).sum(), nexts)


def _progress(required: Array, pieces: Array) -> tuple[Array, Array, Array]:
    """For each missing term its length, how much of it was just written, and the next.

    Any other term has 0, 0 and -1.
    """
    lengths = (required != NONE).sum(axis=1)
    runs = _runs(required, pieces)
    missing = (runs < lengths[:, None]).all(axis=1)
    begun = missing * _open(runs, (pieces != NONE).sum()).max(axis=1)
    nexts = required[jnp.arange(len(required)), begun]
    return missing * lengths, begun, jnp.where(missing, nexts, NONE)


def _completes(lexis: Lexis, terms: Terms, pieces: Array) -> Array:
    """`[A]`, True for the pieces that would spell the rest of a forbidden term."""
    text = jnp.append(ord(" "), overlap.spelled(lexis.letters, pieces))
    count, size = (text != NONE).sum(), terms.forbidden.shape[1]
    before = jnp.append(jnp.full(size, NONE), overlap.packed(text, text != NONE))
    runs = _runs(terms.forbidden, jax.lax.dynamic_slice_in_dim(before, count, size))
    begun = (_open(runs, size)[..., None] == jnp.arange(size)).any(axis=1)
    first, end = jnp.where(begun[..., None], terms.endings, 0).reshape(-1, 2).T
    ranks = lexis.ranks[:, None]
    return ((first <= ranks) & (ranks < end)).any(axis=1)


def _runs(terms: Array, text: Array) -> Array:
    """`[R, T]`, how many first symbols of each term stand at each place of a text."""
    size = terms.shape[1]
    padded = jnp.append(text, jnp.full(size, NONE))
    windows = padded[jnp.arange(len(text))[:, None] + jnp.arange(size)]
    same = (windows == terms[:, None]) & (windows != NONE)
    return same.cumprod(axis=2).sum(axis=2)


def _open(runs: Array, length: Array | int) -> Array:
    """Those runs that reach the end of a text of this length, and 0 for the others."""
    return jnp.where(jnp.arange(runs.shape[1]) + runs == length, runs, 0)
