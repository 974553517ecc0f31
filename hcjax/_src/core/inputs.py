"""The inputs, beside `Tokens`, that encoders read."""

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
