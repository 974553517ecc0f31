"""From words to a transformer's pieces, in windows that share rows."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io import padding
from hcjax._src.io.corpus import composed

if TYPE_CHECKING:
    import tokenizers

Text = Sequence[str]  # its words

_WIDTHS = np.array([64, 128, 512])  # pieces in a row


class Packed(NamedTuple):
    """Rows of one width. Each array is `[N, T]`.

    Attributes:
        pieces: their ids.
        windows: the number of each piece's window, or -1 at padding.
        words: the word that a piece speaks for, counted through all the texts; or -1.
    """

    pieces: np.ndarray
    windows: np.ndarray
    words: np.ndarray


class Splitter(NamedTuple):
    """A tokeniser, with the pieces that start and end a text, and stand for any."""

    tokenizer: "tokenizers.Tokenizer"
    start: int
    end: int
    unknown: int

    @classmethod
    def of(cls, tokenizer: "tokenizers.Tokenizer", size: int) -> Self:
        """For a model that has `size` pieces."""
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # a word `[SEP]` is only a word
        ends = tokenizer.encode("").ids
        unknown = {*map(tokenizer.token_to_id, ("[UNK]", "<unk>"))} - {None}
        if len(ends) != 2 or not unknown:
            raise InputError("its tokeniser lacks a start, an end or an unknown piece")
        if (count := tokenizer.get_vocab_size()) > size:
            raise InputError(f"its tokeniser has {count} pieces, and its model {size}")
        return cls(tokenizer, ends[0], ends[1], min(unknown))

    def split(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's pieces, as after a space. One that has none is unknown."""
        kinds = [*dict.fromkeys(words)]
        texts = [" " + composed(w).encode(errors="replace").decode() for w in kinds]
        found = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        pieces = {w: e.ids or [self.unknown] for w, e in zip(kinds, found, strict=True)}
        return [pieces[word] for word in words]

    def pack(self, texts: Sequence[Text], positions: int) -> list[Packed]:
        """All the pieces of some texts, in windows of at most so many `positions`."""
        split = self.split([*itertools.chain(*texts)])
        counts = np.array([*map(len, split)], int)
        pieces = np.fromiter(itertools.chain(*split), np.int32)
        words = np.repeat(np.arange(len(split)), counts)
        bounds = np.append(0, counts.cumsum())[np.cumsum([0, *map(len, texts)])]
        found = [
            window
            for start, end in itertools.pairwise(bounds.tolist())
            for window in windows(start, end, min(positions, _WIDTHS[-1]) - 2)
        ]
        lengths = np.array([2 + len(seen) for seen, _ in found], int)
        opened = _WIDTHS[_WIDTHS.searchsorted(lengths)]
        rows, offsets, widths = padding.best_fit(lengths, opened)
        table = np.full((3, len(widths), max(widths, default=0)), NONE, np.int32)
        table[0] = self.end
        for i, (seen, own) in enumerate(found):
            row, first = table[:, rows[i], offsets[i] :], 1 + own.start - seen.start
            row[0, : 1 + len(seen)] = self.start, *pieces[seen]
            row[1, : lengths[i]] = i
            row[2, first : first + len(own)] = words[own]
        return [Packed(*table[:, widths == n, :n]) for n in np.unique(widths)]


def windows(start: int, end: int, size: int) -> list[tuple[range, range]]:
    """The pieces that each window of a text sees, and those that it speaks for.

    Where a text is cut, a piece has an eighth of a window or more on each side.
    """
    if end - start <= size:
        return [(range(start, end),) * 2] * (end > start)
    count = 1 + -(-(end - start - size) // (size - 2 * (size // 8)))
    firsts = [start + (end - start - size) * i // (count - 1) for i in range(count)]
    cuts = [start, *((a + size + b) // 2 for a, b in itertools.pairwise(firsts)), end]
    pairs = zip(firsts, itertools.pairwise(cuts), strict=True)
    return [(range(first, first + size), range(*own)) for first, own in pairs]
