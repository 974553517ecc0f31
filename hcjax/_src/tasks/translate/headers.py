"""Rows that name two languages, above pairs of texts or of terms."""

import re
from collections.abc import Sequence

_LANGUAGE = re.compile(
    r"(?i)(ar|bg|cs|da|de|el|en|es|fa|fi|fr|he|hi|hu|id|it|ja|ko|nb|nl|pl|pt|ro|ru|sk|sv"
    r"|th|tr|uk|vi|zh|eng|deu|ger|fra|fre|ron|rum|spa|ita|por|nld|rus|jpn|zho|cmn"
    r"|english|german|french|romanian|spanish|italian|portuguese|dutch|polish|russian"
    r"|chinese|japanese|korean|arabic|deutsch|français|español)([-_][a-z]{2,4})?"
)


def are_languages(cells: Sequence[str]) -> bool:
    """Whether there are two, each the code or the name of another language."""
    named = all(_LANGUAGE.fullmatch(cell.strip()) for cell in cells)
    return named and len({cell.strip()[:2].lower() for cell in cells}) == 2
