"""Words that a model must know again, but that its file should not hold."""

from collections.abc import Mapping
from typing import TypeVar

import xxhash

_T = TypeVar("_T")


def hidden(word: str) -> str:
    """What stands for a word. Whoever guesses the word can confirm it."""
    return "#" + xxhash.xxh64_hexdigest(word.encode(errors="surrogatepass"))


def look_up(table: Mapping[str, _T], word: str, default: _T) -> _T:
    """A word's entry, whether the table keeps the word or hides it."""
    return table[word] if word in table else table.get(hidden(word), default)
