"""Letters that a T5 has no pieces for. It reads and writes a gap, as in `Dvoǂák`.

A gap is filled by the letters around it: from the source, or from the training targets.
Of those only a hash of each context is kept, with the one letter that it had.
"""

import collections
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping

from hcjax._src.tasks.translate.scripts import GAP
from hcjax._src.tasks.translate.vocabulary import Vocabulary

Spellings = Mapping[str, str]  # the letters that a context had, the commonest first

# Contexts: so many letters before a gap and after it, with a space at a word's ends.
_COPIED = ((20, 20), (3, 4), (3, 2), (2, 1))
_SURE, _GUESSED = (3, 4), ((1, 2), (1, 1), (0, 1), (1, 0))


def learned(vocabulary: Vocabulary, texts: Iterable[str], old: Spellings) -> Spellings:
    """Those of some targets, after any `old` ones."""
    counts: dict[str, collections.Counter[str]] = {}
    for text in texts:
        for gapped, place, letters in _gaps(vocabulary, text):
            for size in (_SURE, *_GUESSED) if len(letters) == 1 else ():
                key = _key(gapped, place, size)
                counts.setdefault(key, collections.Counter())[letters] += 1
    found = dict(old)
    for key, own in sorted(counts.items()):
        letters = old.get(key, "") + "".join(c for c, _ in own.most_common())
        found[key] = "".join(dict.fromkeys(letters))
    return found


def filled(
    vocabulary: Vocabulary, text: str, sources: Iterable[str], spellings: Spellings
) -> tuple[str, list[str]]:
    """A translation with no gaps, and the words where one was guessed or left out."""
    if GAP not in text:
        return text, []
    copies = collections.defaultdict(list)
    for source in sources:
        for gapped, place, letters in _gaps(vocabulary, source):
            for size in _COPIED:
                copies[_key(gapped, place, size)].append(letters)

    found, unsure = list(text), []
    for place in (gap.start() for gap in re.finditer(GAP, text)):
        copied = (copies[_key(text, place, size)] for size in _COPIED)
        if own := next(filter(None, copied), None):
            found[place] = own.pop(0) if len(own) > 1 else own[0]
            continue
        seen = [spellings.get(_key(text, place, n), "") for n in (_SURE, *_GUESSED)]
        found[place] = "".join(seen)[:1]
        if len(seen[0]) != 1:
            unsure.append(place)
    words = (w.span() for w in re.finditer(r"\w+", text))
    doubted = [found[a:b] for a, b in words if any(a <= i < b for i in unsure)]
    return "".join(found).strip(), ["".join(c or "?" for c in w) for w in doubted]


def _gaps(vocabulary: Vocabulary, text: str) -> Iterator[tuple[str, int, str]]:
    """For each gap: the text as the T5 has it, the place, and what stood there."""
    gapped, runs = vocabulary.gapped(text)
    for gap, letters in zip(re.finditer(GAP, gapped), runs, strict=True):
        yield gapped, gap.start(), letters


def _key(text: str, place: int, size: tuple[int, int]) -> str:
    before = re.split(r"\W", text[max(place - size[0], 0) : place])[-1]
    after = re.split(r"\W", text[place + 1 : place + 1 + size[1]])[0]
    context = f"{before:>{size[0]}}{GAP}{after:<{size[1]}}"
    return f"{zlib.crc32(context.encode()):08x}"
