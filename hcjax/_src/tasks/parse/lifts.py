"""Crossing arcs, by way of projective trees with marked labels.

This is the "head" scheme of Nivre and Nilsson (2005). An arc that crosses another is
lifted to a higher head, and its label notes that of the head that it had.
"""

from hcjax._src.tasks.parse.treebanks import Parsed

Arc = tuple[int, str]

MARK = "\t"  # which no label of a file holds


def lifted(sentence: Parsed) -> Parsed:
    """Projective, unless some heads are unknown."""
    if min(sentence.heads) < 0 or sentence.projective:
        return sentence
    heads, names = [0, *sentence.heads], ["", *sentence.labels]
    while crossing := _crossing(heads):
        for word, head in [(word, heads[heads[word]]) for word in crossing]:
            heads[word] = head
    labels = [
        name if new == old or name == "_" else name + MARK + _base(names[old])
        for name, old, new in zip(names[1:], sentence.heads, heads[1:], strict=True)
    ]
    return sentence._replace(heads=heads[1:], labels=labels)


def lowered(arcs: list[Arc]) -> list[Arc]:
    """Each marked arc goes to the nearest word below its head that has that label."""
    if not any(MARK in label for _, label in arcs):
        return arcs
    heads = [0, *(head for head, _ in arcs)]
    parts = [("", "", ""), *(label.partition(MARK) for _, label in arcs)]
    for word in _descendants(heads, 0):
        if wanted := parts[word][2]:
            head, heads[word] = heads[word], -1  # so that it makes no cycle
            found = _descendants(heads, head)
            heads[word] = next((w for w in found if _base(parts[w][0]) == wanted), head)
    return [(head, own[0]) for head, own in zip(heads[1:], parts[1:], strict=True)]


def plain(label: str) -> str:
    """Without any mark."""
    return label.partition(MARK)[0]


def _base(label: str) -> str:
    return label.partition(":")[0]


def _crossing(heads: list[int]) -> list[int]:
    """The words whose arc passes over one that is not below their head."""
    below = [{word} for word in range(len(heads))]
    for word in reversed(_descendants(heads, 0)):
        below[heads[word]] |= below[word]
    return [
        word
        for word, head in enumerate(heads)
        if not below[head].issuperset(range(1 + min(head, word), max(head, word)))
    ]


def _descendants(heads: list[int], word: int) -> list[int]:
    """Breadth first."""
    children: list[list[int]] = [[] for _ in heads]
    for child, head in enumerate(heads):
        if child and head >= 0:
            children[head].append(child)
    found = [*children[word]]
    for each in found:
        found.extend(children[each])
    return found
