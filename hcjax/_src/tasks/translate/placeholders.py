"""Symbols, tags and paths that a T5 has no pieces for. It copies `X1` instead."""

import itertools
import re
from typing import NamedTuple

_NAME = re.compile(r"(?<![A-Z])X\d+")
_WHOLE = (
    r"</?[A-Za-z][^<>]*>",  # a tag
    r"[$%]?\{+ ?[^\s{}]* ?\}+",  # a field of a template
    r"`[^`]+`",  # code
    r"""(?<![^\s("“])[^\s("“]*(?:[\\^]|://|~/)\S*(?<![.,;:!?)"”])""",  # a path
)


class Placeholder(NamedTuple):
    """Attributes:
    name: what the T5 reads.
    text: what that stands for.
    spaced: whether a space was put before the name, and after it.
    """

    name: str
    text: str
    spaced: tuple[bool, bool]


def put(text: str, unknown: set[str]) -> tuple[str, list[Placeholder]]:
    """Replaces all that has `unknown` characters, but for letters among known ones."""
    if not unknown:
        return text, []
    taken, found = {*_NAME.findall(text)}, []
    names = (f"X{n}" for n in itertools.count(1) if f"X{n}" not in taken)
    spans = [m.span() for m in _pattern(unknown).finditer(text) if unknown & {*m[0]}]
    starts, parts, last = {start for start, _ in spans}, [], 0
    for start, end in spans:
        before = start > last and text[start - 1].isalnum()
        after = text[end : end + 1].isalnum() or end in starts
        found.append(Placeholder(next(names), text[start:end], (before, after)))
        parts += [text[last:start], _spaced(found[-1])]
        last = end
    return "".join([*parts, text[last:]]), found


def put_alike(translation: str, placeholders: list[Placeholder]) -> str:
    """Gives a true translation the placeholders of its source."""
    for each in placeholders:
        translation = translation.replace(each.text, _spaced(each), 1)
    return " ".join(translation.split())


def restored(translation: str, placeholders: list[Placeholder]) -> str:
    """The inverse of `put`, for those that a translation has."""
    for each in placeholders:
        before, after = (" ?" if spaced else "" for spaced in each.spaced)
        name = rf"{before}(?<![A-Z]){each.name}(?!\d){after}"
        translation = re.sub(name, f"\0{each.name}\0", translation)
    texts = {f"\0{each.name}\0": each.text for each in placeholders}
    return re.sub("\0X\\d+\0", lambda name: texts[name[0]], translation)


def _spaced(placeholder: Placeholder) -> str:
    before, after = (" " if spaced else "" for spaced in placeholder.spaced)
    return before + placeholder.name + after


def _pattern(unknown: set[str]) -> re.Pattern[str]:
    def among(characters: set[str]) -> str:
        return f"[\\0{re.escape(''.join(sorted(characters)))}]"

    letters = {*filter(str.isalpha, unknown)}
    numbers = {*filter(str.isnumeric, unknown)} - letters
    symbols = among(unknown - letters)
    own = (
        rf"\b\w*{among(numbers)}\w*",  # as m³
        rf"\b{among(letters)}+\b",  # a word of another script
        rf"{symbols}(?:{symbols}|[\u200d=])*",  # U+200D joins emoji
    )
    return re.compile("|".join([*_WHOLE, *own]))
