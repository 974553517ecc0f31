"""Graphs from Python: those of NetworkX, or features of nodes with pairs of them."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io import frames
from hcjax._src.io.roles import Roles
from hcjax._src.io.tables import Table
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.graph import graphs
from hcjax._src.tasks.graph.graphs import Graphs, Scalers


class _Graph(NamedTuple):
    ids: Sequence[Any]
    nodes: Any  # a frame
    edges: Sequence[Any]
    links: Any  # a frame


def read(examples: Examples, like: Scalers, roles: Roles) -> Graphs:
    """As tables of nodes and of edges. With no `y`, an attribute may be the label."""
    found = [_graph(f"X[{i}]", graph) for i, graph in enumerate(examples.inputs)]
    nodes = {"graph": [i for i, g in enumerate(found) for _ in g.ids]}
    nodes["id"] = [name for g in found for name in g.ids]
    if examples.outputs is not None:
        examples.check_labelled()
        nodes[roles.label or "label"] = labels(examples, found)
    edges = {"graph": [i for i, g in enumerate(found) for _ in g.edges]}
    for j, end in enumerate(("source", "target")):
        edges[end] = [edge[j] for g in found for edge in g.edges]

    def table(name: str, side: int, more: Mapping[str, Any]) -> Table:
        names = scaler.columns if (scaler := like[side]) else []
        own = [(g.nodes, g.links)[side] for g in found]
        joined = frames.table(f"the {name} of X", own, names, more)
        return dataclasses.replace(joined, lines=more["graph"])  # for messages

    return graphs.of_tables(
        table("nodes", 0, nodes), table("edges", 1, edges), like, roles
    )


def labels(examples: Examples, found: Sequence[_Graph] = ()) -> list[Any]:
    """Of all the nodes, from a list or a dict by id for each graph."""
    found = found or [_graph("X", graph) for graph in examples.inputs]
    flat: list[Any] = []
    assert examples.outputs is not None
    for i, (graph, own) in enumerate(zip(found, examples.outputs, strict=True)):
        if isinstance(own, Mapping):
            for name in own.keys() - set(graph.ids):
                raise InputError(f"y[{i}] names {name!r}, which is no node of X[{i}]")
            own = [own.get(name) for name in graph.ids]
        if (
            isinstance(own, str)
            or not isinstance(own, Collection)
            or len(own) != len(graph.ids)
        ):
            raise InputError(
                f"y[{i}] must have a label for each of the {len(graph.ids)} nodes"
            )
        flat += [label if frames.cell(label) else None for label in own]
    return flat


def _graph(name: str, graph: Any) -> _Graph:
    if callable(getattr(graph, "edges", None)):
        nodes, edges = dict(graph.nodes(data=True)), list(graph.edges(data=True))
        return _Graph([*nodes], [*nodes.values()], edges, [edge[2] for edge in edges])
    if isinstance(graph, tuple | list) and len(graph) in (2, 3):
        graph = dict(zip(("nodes", "edges", "edge_features"), graph, strict=False))
    if not isinstance(graph, Mapping) or not {"nodes", "edges"} <= graph.keys():
        raise InputError(
            f"X must be a list of graphs, even of one, and {name} is no graph: give"
            " those of NetworkX, or pairs of the nodes' features and the edges"
        )
    size, pairs = frames.size(graph["nodes"]), np.asarray(graph["edges"])
    if pairs.size and (
        pairs.shape[1:] != (2,)
        or pairs.dtype.kind not in "iu"
        or not 0 <= pairs.min() <= pairs.max() < size
    ):
        raise InputError(
            f"the edges of {name} must be pairs of nodes from 0 to {size - 1}"
        )
    links = graph.get("edge_features")
    if frames.size(links := [{}] * len(pairs) if links is None else links) != len(
        pairs
    ):
        raise InputError(f"{name} must have a row of edge_features for each edge")
    return _Graph(range(size), graph["nodes"], pairs.tolist(), links)
