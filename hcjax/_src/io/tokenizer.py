"""The tokens of plain text, by spaCy's rules for a language, and where each lies."""

import functools
import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from hcjax._src.core.errors import InputError

# spaCy's time is quadratic in a run without white space, so a long one is cut, after
# punctuation if it has any. Its Japanese tokenizer takes no more than 49 kB at a time.
_RUN = re.compile(r"\S{1,500}(?!\S)|\S{0,499}[^\w\s]|\S{500}")
_PIECE = re.compile(r".{1,10000}(?: |$)")
_LINE, _INK = re.compile(r"[^\r\n]+"), re.compile(r"\S")
_LOCK = threading.Lock()
_MOST_KNOWN = 200_000  # words that spaCy may remember


class Token(NamedTuple):
    """Attributes:
    start, end: its first character, and the one after its last.
    punctuation: whether it is no more than that.
    final: whether it is a mark that ends sentences, such as a full stop.
    common: whether it is a stop word, such as "the", and so no name.
    """

    start: int
    end: int
    punctuation: bool
    final: bool
    common: bool


def lines(text: str, language: str) -> list[list[Token]]:
    """The tokens of each line that has any."""
    with _LOCK:
        if len((rules := _rules(language)).vocab) > _MOST_KNOWN:
            _rules.cache_clear()
        found = ([*_tokens(line, rules)] for line in _LINE.finditer(text))
        return [tokens for tokens in found if tokens]


def _tokens(line: re.Match[str], rules: Any) -> Iterator[Token]:
    """Tokenizers do as they like with white space, so places come from the rest."""
    ink = [found.start() for found in _INK.finditer(line.string, *line.span())]
    runs, finals = _RUN.findall(line[0]), rules.get_pipe("sentencizer").punct_chars
    pieces = _PIECE.findall(" ".join(runs))
    tokens = [t for piece in pieces for t in rules.tokenizer(piece) if t.text.strip()]
    words = ["".join(token.text.split()) for token in tokens]
    if "".join(words) != "".join(runs):
        raise InputError(
            f"spaCy's tokenizer for {rules.lang!r} drops or changes characters of the"
            f" line that begins {line[0][:40]!r}"
        )
    done = 0
    for token, word in zip(tokens, words, strict=True):
        start, end = ink[done], ink[done + len(word) - 1] + 1
        yield Token(start, end, token.is_punct, word in finals, token.is_stop)
        done += len(word)


@functools.lru_cache(8)
def _rules(language: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise InputError("plain text needs spaCy: install hcjax[text]") from None
    try:
        rules = spacy.blank(language)
        rules.tokenizer("a")  # some load their dictionary only now
    except ImportError as error:  # no such language, or it needs another package
        raise InputError(
            f"spaCy has no tokenizer for the language {language!r} here; give a code"
            f" such as en, or xx for any ({error})"
        ) from None
    rules.add_pipe("sentencizer")  # for its marks alone
    return rules
