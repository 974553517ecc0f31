"""The sentences of a text. A T5 that is given several translates only the first."""

import itertools
import re
from collections.abc import Sequence

from hcjax._src.tasks.translate.scripts import UNSPACED

_CLOSING = r"""(?:["'”“’»«)\]」』]|</\w+>)*"""  # noqa: RUF001
_END = re.compile(rf"(?<![.!?…])[.!?…]+(?: »)?{_CLOSING} |[。！？]+{_CLOSING} ?")  # noqa: RUF001
_FIRST_WORD = re.compile(r"(?:<[^<>]*>|\W)*(\w*)")
TITLE = re.compile(  # a name or a number follows
    r"\b(Mrs?|Ms|Mx|Messrs|Mme|Mlle|Hr|Fr|Dr|Prof|Rev|Hon|Gen|Col|Capt|Lt|Sgt|Sen|Rep"
    r"|Gov|Pres|Mt|Ft|Nr|[Ff]igs?|[Vv]ol|Eq|Ch|Sec|pp|vs?|cf|ca|approx|bzw|vgl|e\.g"
    r"|i\.e|z\. ?B|d\. ?h)$"
)
_SHORTENED = re.compile(  # a sentence may end with one of these, but seldom does
    r"\b([^\W\d]|Ph\.D|Sts?|Jr|Sr|Inc|Ltd|Co|Corp|Bros|Ave|Blvd|Rd|Dept|Univ|No|Art|etc"
    r"|al|usw|Mio|Mrd|Chr|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec"
    r"|([AaIi]m|[Dd](er|ie|as|em|en|es)|[Zz]u[mr]|[Vv]om|[Ss]eit|bis) \d\d?)$"
)
_OPENER = re.compile(
    r"The|This|That|These|There|Then|He|She|It|We|They|You|I|My|Our|Your|His|Her|But"
    r"|And|If|In|Please|Do|What|Why|How|When|Der|Die|Das|Er|Sie|Es|Wir|Ich|Les?|Il"
)
_NEAR = 30  # characters before an end that are looked at


def split(text: str) -> list[str]:
    """Of a text with single spaces. There is at least one."""
    cuts, cased = [0], not text.islower()
    for end in _END.finditer(text):
        before = text[max(cuts[-1], end.start() - _NEAR) : end.start()]
        after = text[end.end() : end.end() + 10 * _NEAR]
        if _parts(before, end[0], after, cased):
            cuts.append(end.end())
    return _cut(text, cuts)


def split_like(text: str, others: Sequence[str]) -> list[str]:
    """A translation, in a part for each sentence of its source."""
    if len(others) == 1:
        return [text]
    if len(own := split(text)) == len(others):
        return own
    ends = [*itertools.accumulate(map(len, others))]
    spaces = [m.end() for m in re.finditer(f"[ {UNSPACED}]|$", text)]
    stops, cuts = {m.end() for m in _END.finditer(text)}, [0]
    for end in ends[:-1]:
        place = len(text) * end / ends[-1]
        fits = ((abs(i - place) - _NEAR * (i in stops), i) for i in spaces)
        cuts.append(max(min(fits)[1], cuts[-1]))
    return _cut(text, cuts)


def joined(sentences: Sequence[str]) -> str:
    """On one line."""
    spaced = (s if re.search(f"[{UNSPACED}]$", s) else f"{s} " for s in sentences if s)
    return "".join(spaced).strip()


def _parts(before: str, end: str, after: str, cased: bool) -> bool:
    """Whether a mark ends a sentence, and another follows."""
    word = _FIRST_WORD.match(after)[1]  # type: ignore[index]
    if not word or not any(map(str.isalpha, before)):  # as in "1. Open it"
        return False
    if cased and word.islower() and after[0] != "{":
        return False
    if end != ". ":
        return True
    if _SHORTENED.search(before):
        return not TITLE.search(before) and bool(_OPENER.fullmatch(word))
    return not TITLE.search(before)


def _cut(text: str, starts: list[int]) -> list[str]:
    return [text[a:b].strip() for a, b in itertools.pairwise([*starts, len(text)])]
