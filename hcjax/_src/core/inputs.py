"""The inputs and outputs that built-in tasks share with built-in modules."""

from typing import NamedTuple

from hcjax._src.core.types import Array, Tokens


class Grid(NamedTuple):
    """An image cut into R by C patches, numbered in raster order.

    Attributes:
        patches: `[R, C, D]` features.
        borders: `[R, C, 2, F]` features of the borders with the patch to the left and
            with the one above. Those at the image's edge are not read.
        prior: `[R C, K]`, as in `Tokens`.
    """

    patches: Array
    borders: Array
    prior: Array | None = None


class Graph(NamedTuple):
    """N nodes and E directed edges. `hcjax.tasks.make_graph` fills in the rest.

    Attributes:
        nodes: their features, with a mask that is False at padding.
        edges: `[E, 2]`, the source and the target; -1 at padding.
        edge_features: `[E, F]`, of which the first is 1.
        known: `[N]`, the labels that are given, and -1 for those to predict.
        order: `[N]`, the nodes in breadth-first order.
        ends: `[2 E]` indices into the flattened `edges`, sorted by the node there.
        offsets: `[N + 1]`, where each node's `ends` start.
        prior: `[N, K]`, as in `Tokens`.
    """

    nodes: Tokens
    edges: Array
    edge_features: Array
    known: Array
    order: Array
    ends: Array
    offsets: Array
    prior: Array | None = None


class Sentence(NamedTuple):
    """The words to parse, with any padding last.

    Attributes:
        tokens: their features, which a neural encoder embeds.
        forms: `[T, 2]`, any codes of each word and of its ending.
        tags: `[T]` parts of speech, from 1, and 0 where there is none.
    """

    tokens: Tokens
    forms: Array
    tags: Array


class Tree(NamedTuple):
    """A dependency tree. Both arrays are -1 at padding.

    Attributes:
        heads: `[T]`, counted from 1 as in CoNLL-U, with 0 for the root.
        labels: `[T]`.
    """

    heads: Array
    labels: Array


class Configuration(NamedTuple):
    """What a parser's policy sees. Words count from 1, 0 is the root, and -1 is none.

    Attributes:
        words: `[6]`, the top three of the stack, then the first three of the buffer.
        children: `[3, 4]`. For the top two of the stack and the first of the buffer:
            the two outermost on the left, then the two outermost on the right.
        labels: `[3, 4]`, of those children.
        valences: `[3, 2]`, the numbers of children on the left and on the right.
    """

    words: Array
    children: Array
    labels: Array
    valences: Array


class String(NamedTuple):
    """A transducer's output. Both arrays are -1 past its end.

    Attributes:
        symbols: `[U]`.
        sources: `[U]`, the position in the input at which each was written. In a gold
            output they are a hint, and may be None.
    """

    symbols: Array
    sources: Array | None = None

    @property
    def identity(self) -> Array:
        """Two derivations of one string are one output."""
        return self.symbols


class Mentions(NamedTuple):
    """E entities, in the order of their text, with any padding last.

    Attributes:
        entities: their features, `[E, ...]`.
        pairs: those of each ordered pair, `[E E, ...]`, by head and then by tail.
    """

    entities: Tokens
    pairs: Tokens


class Pairs(NamedTuple):
    """R items to match with C others, with any padding last.

    Attributes:
        rows: `[R]`, False at padding.
        columns: `[C]`, False at padding.
        features: `[R, C, D]`.
    """

    rows: Array
    columns: Array
    features: Array
