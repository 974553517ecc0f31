"""A glossary's file, and which of its entries bear on a text."""

from collections.abc import Sequence
from typing import NamedTuple

from hcjax._src.core.errors import LineError, located
from hcjax._src.io import files, records
from hcjax._src.tasks.translate.glossary import folded

_KINDS = {"": False, "required": False, "forbidden": True}
_LONGEST = 100  # characters of a term


class Entry(NamedTuple):
    """Wherever a source holds the words `source`, its translation holds `target`.

    Or it doesn't, if that is `forbidden`. An empty `source` is in every text.
    """

    line: int
    source: str
    target: str
    forbidden: bool


def read(path: str, encoding: str) -> list[Entry]:
    """Rows of a source term, a target term and any kind, under any header."""
    found: list[Entry] = []
    with located(path):
        for i, cells in records.rows(files.read_lines(path, encoding)):
            source, target, kind, *more = (*cells, "", "")
            if not found and words(f"{source} {target}") == " source target ":
                continue
            if not words(target).strip() or kind.lower() not in _KINDS or any(more):
                cause = "expected a source term, a target term and any word `forbidden`"
                raise LineError(i, f"{cause}, parted by tabs and with no quotes")
            if len(target) > _LONGEST:
                raise LineError(i, f"a term may have {_LONGEST} characters")
            target = " ".join(target.split())
            found.append(Entry(i, words(source), target, _KINDS[kind.lower()]))
    return found


def words(text: str) -> str:
    """In lower case, with one space before and after each."""
    return " ".join(["", *folded(text).split(), ""])


def bearing(entries: Sequence[Entry], source: str) -> list[Entry]:
    """Those whose source term is in a text, in any case.

    A required one gives way to a longer one, as "dog" does within "hot dog".
    """
    text = words(source)
    found = [entry for entry in entries if entry.source in text]
    longer = {entry.source for entry in found if not entry.forbidden}

    def stands(entry: Entry) -> bool:
        rest = text
        for other in longer - {entry.source}:
            while entry.source in other and other in rest:
                rest = rest.replace(other, " | ")
        return entry.source in rest

    kept = (entry for entry in found if entry.forbidden or stands(entry))
    return [*{entry[2:]: entry for entry in kept}.values()]


def holds(entry: Entry, translation: str) -> bool:
    """Whether a text has an entry's target term, as its kind counts that."""
    if entry.forbidden:
        return f" {folded(entry.target).strip()}" in f" {folded(translation)}"
    return entry.target in translation
