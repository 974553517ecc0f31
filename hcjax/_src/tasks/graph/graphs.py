"""Graph files: LINQS's `.content` and `.cites`, or CSV tables of nodes and edges."""

import dataclasses
import logging
import pathlib
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError, LineError
from hcjax._src.io import files, matrices, spaced, tables
from hcjax._src.io.corpus import composed
from hcjax._src.io.matrices import Matrix, Scaler
from hcjax._src.io.tables import MISSING, Column, Table

_ID, _LABEL = ("id", "node", "node_id"), ("label", "class")
_GRAPH = ("graph", "graph_id")
_SOURCE, _TARGET = ("source", "src", "from"), ("target", "dst", "to")
_CONTENT = re.compile(r"\.content(\.gz)?$", re.IGNORECASE)


class Scalers(NamedTuple):
    """Of a model's node features and edge features."""

    nodes: Scaler | None = None
    edges: Scaler | None = None


@dataclasses.dataclass(frozen=True)
class Graphs:
    """The nodes of one or more graphs, laid end to end.

    What is dealt into training and development data is whole graphs or, where there
    is only one, its labelled nodes.

    Attributes:
        path: of the file or the folder.
        tables: the files of nodes.
        ids: of the nodes.
        graph: the number of each node's graph, or -1 if that is left out.
        labels: None where there is none.
        nodes: their features.
        edges: `[E, 2]`, the source and the target.
        links: the features of the edges.
    """

    path: str
    tables: list[Table]
    ids: list[str]
    graph: np.ndarray
    labels: Sequence[str | None]
    nodes: Matrix
    edges: np.ndarray
    links: Matrix

    @property
    def numbers(self) -> np.ndarray:
        """Of the graphs."""
        return np.unique(self.graph[self.graph >= 0])

    @property
    def labelled(self) -> np.ndarray:
        """The nodes that have a label."""
        return np.flatnonzero([label is not None for label in self.labels])

    def __len__(self) -> int:
        return len(self.labelled if len(self.numbers) == 1 else self.numbers)

    def __str__(self) -> str:
        return f"{len(self.labelled)} labelled nodes in {len(self.numbers)} graphs"

    def select(self, chosen: np.ndarray) -> "Graphs":
        if len(self.numbers) == 1:
            return self.labelling(self.labelled[chosen])
        graph = np.where(np.isin(self.graph, self.numbers[chosen]), self.graph, -1)
        return dataclasses.replace(self, graph=graph).labelling(
            np.flatnonzero(graph >= 0)
        )

    def labelling(self, nodes: Sequence[int] | np.ndarray) -> "Graphs":
        """The same graphs, with the labels of these nodes alone."""
        kept = set(nodes)
        labels = [label if i in kept else None for i, label in enumerate(self.labels)]
        return dataclasses.replace(self, labels=labels)

    def check_labelled(self) -> None:
        if not self.ids:
            raise InputError(f"{self.path}: the file holds no nodes")
        if not len(self.labelled):
            raise InputError(f"{self.path}: no node has a label, in a column `label`")

    def filled(self, labels: Sequence[str]) -> str:
        """The files of nodes, with a column of predictions."""
        ends = np.cumsum([len(table.lines) for table in self.tables]).tolist()
        texts = [
            table.filled({"prediction": labels[end - len(table.lines) : end]})
            for table, end in zip(self.tables, ends, strict=True)
        ]
        return "".join(texts)


def read(path: str, edges: str | None, encoding: str, like: Scalers) -> Graphs:
    """Reads a file of nodes with its edges, or a folder of `.content` files."""
    if not pathlib.Path(path).is_dir():
        return _read_one(path, edges, encoding, like)
    found = sorted(
        str(p) for p in pathlib.Path(path).iterdir() if _CONTENT.search(p.name)
    )
    if not found or edges:
        raise InputError(
            f"{path}: a folder must hold .content files, each with its .cites"
        )
    return join(path, [_read_one(file, None, encoding, like) for file in found])


def sources(path: str, edges: str | None) -> list[str]:
    """The files that `read` opens."""
    if not (folder := pathlib.Path(path)).is_dir():
        return [path, *filter(None, [edges or edges_beside(path)])]
    nodes = [str(p) for p in folder.iterdir() if _CONTENT.search(p.name)]
    return [source for each in nodes for source in sources(each, None)]


def join(path: str, parts: Sequence[Graphs]) -> Graphs:
    """Several files' graphs as one set."""
    for part in parts:
        if set(part.nodes.kinds) != set(parts[0].nodes.kinds):
            raise InputError(
                f"{part.path}: its features are not those of {parts[0].path}"
            )
    nodes = np.cumsum([0, *(len(part.ids) for part in parts)])
    graphs = np.cumsum([0, *(len(part.numbers) for part in parts)])
    return Graphs(
        path,
        [table for part in parts for table in part.tables],
        [name for part in parts for name in part.ids],
        np.concatenate([part.graph + graphs[i] for i, part in enumerate(parts)]),
        [label for part in parts for label in part.labels],
        matrices.stack([part.nodes for part in parts]),
        np.concatenate([part.edges + nodes[i] for i, part in enumerate(parts)]),
        matrices.stack([part.links for part in parts]),
    )


def _read_one(path: str, edge_path: str | None, encoding: str, like: Scalers) -> Graphs:
    if _CONTENT.search(path):
        nodes = _read_content(path, encoding, like.nodes)
    else:
        nodes = tables.read(path, encoding)
    edges = Table(path, [], [], nodes.filled)
    if nodes.lines:
        edge_path = edge_path or edges_beside(path)
        if edge_path is None:
            raise InputError(
                f"{path}: there is no file of edges beside it; name it with --edges"
            )
        is_cites = re.search(r"\.cites(\.gz)?$", edge_path, re.IGNORECASE)
        edges = (_read_cites if is_cites else tables.read)(edge_path, encoding)

    in_graphs = nodes.find(*_GRAPH) is not None
    index: dict[tuple[str, str], int] = {}
    for i, name in enumerate(_names(nodes, _ID, in_graphs)):
        if index.setdefault(name, i) != i or not name[1]:
            raise nodes.error(i, f"the node {name[1]!r} needs an id of its own")
    ends = [
        [index.get(name, -1) for name in _names(edges, end, in_graphs)]
        for end in (_SOURCE, _TARGET)
    ]
    pairs = np.array(ends, int).T
    label = nodes.find(*_LABEL)
    cells = label.cells if label else [""] * len(index)
    numbers = {graph: i for i, graph in enumerate(dict.fromkeys(g for g, _ in index))}
    links = _features(edges, [_SOURCE, _TARGET], like.edges)
    kept = _usable(edges, pairs, links)
    return Graphs(
        path,
        [nodes],
        [name for _, name in index],
        np.array([numbers[graph] for graph, _ in index], int),
        [None if cell in MISSING else composed(cell) for cell in cells],
        _features(nodes, [_LABEL, ["prediction"]], like.nodes),
        pairs[kept],
        links.select(kept),
    )


def _names(
    table: Table, choices: Sequence[str], in_graphs: bool
) -> list[tuple[str, str]]:
    """The graph and the node that each row names."""

    def cells(choices: Sequence[str]) -> list[str]:
        if (column := table.find(*choices)) is None and table.columns:
            raise InputError(f"{table.path}: the header needs a column `{choices[0]}`")
        return [composed(c) for c in column.cells] if column else []

    nodes = cells(choices)
    return list(
        zip(cells(_GRAPH) if in_graphs else [""] * len(nodes), nodes, strict=True)
    )


def _features(
    table: Table, roles: Sequence[Sequence[str]], like: Scaler | None
) -> Matrix:
    used = [table.find(*names) for names in (_ID, _GRAPH, *roles)]
    return matrices.from_table(table, used, like)


def _usable(table: Table, pairs: np.ndarray, links: Matrix) -> np.ndarray:
    """The rows whose nodes are there. A link that has no features counts only once."""
    missing = np.flatnonzero((pairs < 0).any(axis=1))
    if len(missing) == len(pairs) > 0:
        raise table.error(0, "no link joins two of the nodes")
    if len(missing):
        cause = f"{len(missing)} links name a node that is missing, and are left out"
        logging.getLogger("hcjax").warning("%s", table.error(missing[0], cause))
    rows = np.arange(len(pairs))
    if not links.names:
        rows = np.unique(pairs, axis=0, return_index=True)[1]
    return np.setdiff1d(rows, missing)


def edges_beside(path: str) -> str | None:
    """`NAME.cites` for `NAME.content`, or else the file with `edges` for `nodes`."""
    file = pathlib.Path(path)
    name = file.name.removesuffix(".gz")
    other = name.replace("nodes", "edges")
    if _CONTENT.search(name):
        other = _CONTENT.sub(".cites", name)
    found = [file.parent / other, file.parent / f"{other}.gz"] if other != name else []
    return next((str(beside) for beside in found if beside.is_file()), None)


def _rows(path: str, encoding: str) -> tuple[list[str], list[int], list[list[str]]]:
    """The lines of a file with no header, and the index and the cells of each row."""
    lines = files.read_lines(path, encoding)
    kept = [i for i, line in enumerate(lines) if line.strip()]
    return lines, kept, [spaced.cells(lines[i]) for i in kept]


def _read_content(path: str, encoding: str, like: Scaler | None) -> Table:
    """An id, the features, and a label that a model's input may leave out."""
    lines, kept, rows = _rows(path, encoding)
    size = (
        len(like.kinds) if like else max(statistics.mode([*map(len, rows), 2]), 2) - 2
    )
    for i, row in zip(kept, rows, strict=True):
        if len(row) != 2 + size and not (like and len(row) == 1 + size):
            cause = f"{len(row)} columns, not an id, {size} features and a label"
            raise LineError(i, cause, path)
    names = ["id", *(str(j + 2) for j in range(size)), "label"]
    cells = zip(*([*row, ""][: 2 + size] for row in rows), strict=True)

    def filled(changes: dict[str, Sequence[str]]) -> str:
        out = list(lines)
        for i, label in zip(kept, changes["prediction"], strict=True):
            out[i] = spaced.append(lines[i], label)
        return "".join(line + "\n" for line in out)

    found = [Column(n, c, kind="number") for n, c in zip(names, cells, strict=False)]
    return Table(path, found, kept, filled)


def _read_cites(path: str, encoding: str) -> Table:
    """The cited node, and then the citing one."""
    _, kept, rows = _rows(path, encoding)
    for i, row in zip(kept, rows, strict=True):
        if len(row) != 2:
            raise LineError(i, f"{len(row)} columns, not two ids", path)
    found = [
        Column(name, [row[j] for row in rows])
        for j, name in enumerate(("target", "source"))
    ]
    return Table(path, found, kept, lambda _: "")
