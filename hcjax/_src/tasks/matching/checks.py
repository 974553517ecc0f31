"""What was understood of a file of sentence pairs, and whether that makes sense."""

from hcjax._src.io.records import Records
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Use
from hcjax._src.tasks.matching import bitexts
from hcjax._src.tasks.matching.bitexts import Bitext
from hcjax._src.tasks.matching.lexicon import Lexicon

_SIDES = ("first", "second")


def describe(data: Records[Bitext]) -> str:
    """The format, and the words that the first pair's links join."""
    pair = next(pair for pair in data if pair.links)
    bars = data.lines and bitexts.has_bars(data.lines[pair.line])
    mark, first = "|||" if bars else "tabs", pair.first
    sure, possible = sum(len(p.links) for p in data), sum(len(p.possible) for p in data)
    joined = (f"{pair.source[i]} = {pair.target[j]}" for i, j in sorted(pair.links))
    return doubts.summary(
        data,
        format=f"two sentences and their links, parted by {mark}",
        first=", ".join(joined),
        links=f"{sure:,} sure and {possible:,} possible, counted from {first}",
    )


def check(data: Records[Bitext], lexicon: Lexicon, use: Use) -> None:
    """Warns of links that seem to be shifted, and of words that are no such."""
    linked = [pair.links | pair.possible for pair in data if pair.links]
    shifted = [all(link[k] for own in linked for link in own) for k in (0, 1)]
    # On one side alone, a few sentences may well start with a word that has no match.
    if len(linked) >= (2 if all(shifted) else 20) and any(shifted):
        what = "a sentence" if all(shifted) else f"a {_SIDES[shifted[1]]} sentence"
        remedy = "if the links count from 1, pass --links_from=1"
        remedy *= not data.items[0].first
        doubts.warn(data.path, f"no link names the first word of {what}", remedy)

    sides = [pair.source for pair in data], [pair.target for pair in data]
    doubts.quoted(
        data.path, "the sentences", [" ".join(s) for own in sides for s in own]
    )
    for k, side in enumerate(sides):
        words = [word for sentence in side[:1000] for word in sentence]
        what = f"the words of the {_SIDES[k]} column"
        remedy = "a row must be two tokenised sentences and their links"
        if use == "train":
            doubts.numbers_or_ids(data.path, what, words, remedy)
        elif words:
            remedy = "check that the sentences are tokenised, and in training's order"
            doubts.unseen(data.path, what, words, lexicon.known(words, k), remedy, 0.7)
