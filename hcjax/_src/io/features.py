"""Hashed sparse features: made once for each word type, and windowed by indexing."""

import dataclasses
import functools
import itertools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash

from hcjax._src.io.corpus import Cell, Corpus, composed
from hcjax._src.io.padding import padded

_ANY_LENGTH = 2**30
_REPEAT = re.compile(r"(.)(?=\1)")


class Template(NamedTuple):
    """One view of a field's features, taken at some offsets from each token.

    Attributes:
        field: the column or namespace.
        view: `form`, `lower`, `shape`, or a prefix or suffix such as `+2` or `-3`.
        offsets: the tokens to look at, counted from this one.
    """

    field: str
    view: str
    offsets: tuple[int, ...]


def templates(
    corpus: Corpus, window: int | None, affixes: int | None, shape: bool | None
) -> tuple[Template, ...]:
    """The templates of a training corpus.

    A setting of None gives words a window of 2, and the first field of words affixes
    up to 4 and shape. Bags of features are then taken as they are.
    """
    chosen: list[Template] = []
    first = True
    for field, cells in corpus.fields.items():
        words = all(isinstance(cell, str) or not cell for cell in set(cells))
        main, first = words and first, first and not words
        reach = 2 * words if window is None else window
        longest = 4 * main if affixes is None else affixes
        around = tuple(range(-reach, reach + 1))
        if main if shape is None else shape:
            near = tuple(offset for offset in around if abs(offset) <= 1)
            chosen += [Template(field, "form", (0,)), Template(field, "shape", near)]
            chosen += [Template(field, "lower", around)]
        else:
            chosen += [Template(field, "form", around)]
        for length, sign in itertools.product(range(1, longest + 1), "+-"):
            chosen += [Template(field, f"{sign}{length}", (0,))]
    return tuple(chosen)


@dataclasses.dataclass(frozen=True)
class Featurizer:
    """Gives each token the table rows of its features.

    Attributes:
        templates: the features to make.
        bits: the size of a hash.
        hashes: those that training saw. Row `i + 1` belongs to
            `hashes[i]`, and row 0 to no feature, so a table has no unused row.
    """

    templates: tuple[Template, ...]
    bits: int
    hashes: np.ndarray

    @classmethod
    def fit(
        cls, corpus: Corpus, templates: tuple[Template, ...], bits: int = 24
    ) -> "Featurizer":
        """Gives a row to each feature of a training corpus."""
        seen = [np.zeros(0, np.uint32)]
        for hashes, values, types in _blocks(corpus, templates, bits):
            used = np.bincount(types, minlength=len(hashes)) > 0
            seen.append(hashes[used][values[used] != 0])
        return cls(templates, bits, np.unique(np.concatenate(seen)))

    def extended(self, corpus: Corpus, more: tuple[Template, ...]) -> "Featurizer":
        """With `more` templates, and at the end rows for another corpus's features."""
        fresh = self.fit(corpus, self.templates + more, self.bits)
        hashes = np.append(self.hashes, np.setdiff1d(fresh.hashes, self.hashes))
        return dataclasses.replace(fresh, hashes=hashes)

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for the model file."""
        chosen = [[*t[:2], list(t.offsets)] for t in self.templates]
        return {"templates": chosen, "hash_bits": self.bits, "hashes": self.hashes}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Featurizer":
        """The inverse of `to_dict`."""
        chosen = [Template(f, view, tuple(at)) for f, view, at in saved["templates"]]
        return cls(tuple(chosen), saved["hash_bits"], saved["hashes"])

    def __call__(self, corpus: Corpus) -> tuple[np.ndarray | None, np.ndarray | None]:
        """`[tokens, F]` rows, and as many values unless all are 1."""
        if not len(self.hashes):
            return None, None
        blocks = list(_blocks(corpus, self.templates, self.bits))
        ids = np.hstack([self._rows(h, v)[types] for h, v, types in blocks])
        # Bags have any width, and each shape costs a compilation.
        bags = any(hashes.shape[1] > 1 for hashes, _, _ in blocks)
        more = ((0, 0), (0, bags * int(padded(np.array(ids.shape[1])) - ids.shape[1])))
        ids = np.pad(ids, more) if bags else ids
        if all(((values == 0) | (values == 1)).all() for _, values, _ in blocks):
            return ids, None
        return ids, np.pad(np.hstack([v[types] for _, v, types in blocks]), more)

    def seen(self, field: str, names: Sequence[str], view: str = "form") -> set[str]:
        """Those of some words or features that training saw in a field."""
        if not (kinds := [*dict.fromkeys(names)]):
            return set()
        corpus = Corpus(np.array([len(kinds)]), kinds, {field: kinds})
        hashes, values, _ = next(
            _blocks(corpus, [Template(field, view, (0,))], self.bits)
        )
        return set(itertools.compress(kinds, self._rows(hashes, values)[:, 0]))

    @functools.cached_property
    def _table(self) -> np.ndarray:
        # Only the pages that are written to take memory.
        table = np.zeros(2**self.bits, np.int32)
        table[self.hashes] = np.arange(1, len(self.hashes) + 1)
        return table

    def _rows(self, hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(values != 0, self._table[hashes], 0)


def _blocks(
    corpus: Corpus, templates: Sequence[Template], bits: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each template and offset: hashes and values by type, and tokens' types."""
    count = len(corpus.labels)
    before = np.arange(count) - np.repeat(corpus.starts, corpus.lengths)
    after = np.repeat(corpus.lengths, corpus.lengths) - before - 1
    for field, group in itertools.groupby(templates, lambda template: template.field):
        names, slots, values, types = _types(corpus.fields.get(field, [()] * count))
        lowered = list(map(str.lower, names))
        lengths = np.array([*map(len, lowered), _ANY_LENGTH])
        for _, view, offsets in group:
            texts, least = _view(view, names, lowered)
            seed = xxhash.xxh32_intdigest(f"{field} {view}".encode())
            hashes = _hash([*texts, "\n"], seed)[slots]  # no name holds a newline
            present = values * (lengths >= least)[slots]
            for offset in offsets:
                inside = (-offset <= before) & (offset <= after)
                moved = np.where(inside, np.roll(types, -offset), len(slots) - 1)
                yield _mix(hashes, offset, bits), present, moved


def _types(
    cells: Sequence[Cell],
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The names; `[types, F]` indices into them and values; and each token's type.

    One more name and one more type stand for a position outside the sequence.
    """
    index = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
    types = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    if set(map(type, index)) == {str}:
        names: Any = index
        slots = np.arange(len(index) + 1)[:, None]
        values = np.ones(slots.shape, np.float32)
    else:
        bags = [((cell, 1.0),) if isinstance(cell, str) else cell for cell in index]
        names = {}
        flat = [names.setdefault(name, len(names)) for bag in bags for name, _ in bag]
        sizes = np.array([*map(len, bags), 1])
        filled = np.arange(sizes.max()) < sizes[:, None]
        slots, values = np.zeros(filled.shape, int), np.zeros(filled.shape, np.float32)
        slots[filled] = [*flat, len(names)]
        values[filled] = [*(value for bag in bags for _, value in bag), 1.0]
    return [composed(name).replace("\n", " ") for name in names], slots, values, types


def _view(view: str, names: list[str], lowered: list[str]) -> tuple[Iterable[str], int]:
    """The feature of each name, and the length that a name needs to have one."""
    if view == "shape":
        return shapes(names), 0
    if view in ("form", "lower"):
        return names if view == "form" else lowered, 0
    length = abs(int(view))
    part = slice(length) if view[0] == "+" else slice(-length, None)
    return map(operator.itemgetter(part), lowered), length


def shapes(words: Sequence[str]) -> list[str]:
    """`McDonald's` is `XxXx'x`, and `B-52` is `X-0`."""
    text = "".join(word + "\n" for word in words)
    classes = {
        ord(c): "X" if c.isupper() else "x" if c.isalpha() else "0"
        for c in set(text)
        if c.isalnum()
    }
    return _REPEAT.sub("", text.translate(classes)).split("\n")[:-1]


def _hash(texts: list[str], seed: int) -> np.ndarray:
    digests = map(
        xxhash.xxh64_intdigest, map(str.encode, texts), itertools.repeat(seed)
    )
    return np.fromiter(digests, np.uint64, len(texts))


def _mix(hashes: np.ndarray, offset: int, bits: int) -> np.ndarray:
    """Multiplicative hashing, with an odd multiplier for each offset."""
    multiplier = np.uint64(xxhash.xxh64_intdigest(str(offset).encode()) | 1)
    return ((hashes * multiplier) >> np.uint64(64 - bits)).astype(np.uint32)
