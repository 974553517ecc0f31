"""Two tokenised sentences and their `i-j` links on each line."""

import re
from typing import NamedTuple

from hcjax._src.core.errors import LineError
from hcjax._src.io.records import rows

NOUN = "sentence pairs"
MOST_ITEMS = 512  # on a side, since each pair of them has features


class Bitext(NamedTuple):
    """A row. A link counts from 0, the first sentence first."""

    line: int
    source: list[str]
    target: list[str]
    links: set[tuple[int, int]]


def parse(lines: list[str], labelled: bool) -> list[Bitext]:
    """A row to predict for may end after its sentences."""
    pairs = []
    for i, cells in rows(lines):
        if any(cells[3:]) or len(cells) < 2 + labelled:
            cause = f"{len(cells)} tab-separated columns, not two sentences and links"
            raise LineError(i, cause)
        source, target = ([*filter(None, cell.split(" "))] for cell in cells[:2])
        for size in map(len, (source, target)):
            if not 0 < size <= MOST_ITEMS:
                raise LineError(i, f"a sentence of {size} words, not 1 to {MOST_ITEMS}")
        links = set()
        for link in cells[2].split() if labelled else []:
            if not (found := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", link)):
                raise LineError(i, f"{link!r} is not a link, such as 0-1")
            if int(found[1]) >= len(source) or int(found[2]) >= len(target):
                sizes = f"{len(source)} and {len(target)} words, counted from 0"
                raise LineError(i, f"the link {link} is outside sentences of {sizes}")
            links.add((int(found[1]), int(found[2])))
        pairs.append(Bitext(i, source, target, links))
    return pairs


def fill(lines: list[str], pair: Bitext, links: list[tuple[int, int]]) -> None:
    """The prediction takes the third column."""
    spelled = " ".join(f"{i}-{j}" for i, j in links)
    lines[pair.line] = "\t".join([*lines[pair.line].split("\t")[:2], spelled])
