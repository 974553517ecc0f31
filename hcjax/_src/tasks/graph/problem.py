"""`--task=graph`."""

import functools
import json
import logging
from collections.abc import Iterator
from typing import Any, ClassVar

import jax
import numpy as np
import xxhash

from hcjax._src.core.errors import InputError
from hcjax._src.core.inputs import Graph
from hcjax._src.core.types import NONE, Gold
from hcjax._src.io import padding
from hcjax._src.io.hidden import hidden, look_up
from hcjax._src.io.matrices import Scaler
from hcjax._src.io.roles import Roles
from hcjax._src.learning.folds import split_examples, split_variables
from hcjax._src.problem import modules
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import (
    accuracy_tally,
    error_figures,
    warn_of_unseen,
)
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import note_labels
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Reads, Staged, cells, cells_read
from hcjax._src.problem.view import View
from hcjax._src.tasks.graph import checks, graphs, named, paths, values
from hcjax._src.tasks.graph.graphs import Graphs, Scalers
from hcjax._src.tasks.graph.model import GraphPolicy, GraphRanker
from hcjax._src.tasks.graph.opinions import GraphNetwork
from hcjax._src.tasks.graph.settings import GraphSettings
from hcjax._src.tasks.graph.task import graph_task, make_graph

_NODES_A_STEP, _MOST_STEPS = 8, 1000


class Nodes(Staged):
    """Attributes:
    labels: their names.
    nodes, edges: the scalers of their features.
    known: if training had one graph, the label and the digest of its labelled nodes, by
        their ids. Those labels are given wherever that graph is met again.
    roles: of the training file's columns.
    """

    Settings = GraphSettings
    titles: ClassVar = {"error": "error"}
    data_sets = named.DATA_SETS

    settings: GraphSettings
    labels: list[str]
    nodes: Scaler
    edges: Scaler
    known: dict[str, list[Any]]
    roles: Roles = Roles()
    _training_edges: str | None = None

    def read(self, path: str, labelled: bool) -> Graphs:
        encoding = self.settings.encoding
        return graphs.read(path, self._edges_of(path), encoding, *self._like())

    def text(self, data: Graphs, predictions: list[str]) -> str:
        return data.filled(predictions)

    def sources(self, path: str) -> list[str]:
        return paths.sources(path, self._edges_of(path))

    def fit(self, data: Graphs) -> None:
        used, keep_words = data.graph >= 0, self.settings.keep_words
        own = data.nodes.select(np.flatnonzero(used))
        links = data.links.select(np.flatnonzero(used[data.edges[:, 0]]))
        nodes = Scaler.fit(own, keep_words=keep_words)
        edges = Scaler.fit(links, norm=1.0, keep_words=keep_words)
        if edges.num_features:
            raise InputError(
                f"{data.path}: {edges.num_features} edge features are too many; leave"
                " out columns of names or of text with --ignore_columns"
            )
        self.labels, self.nodes, self.edges = [], nodes, edges
        self.fit_stage(data.path, "text", cells(nodes, own))
        self.extend(data)
        if not self.settings.ranks(self.usual):  # a step changes one node, and is cheap
            steps = np.bincount(data.graph[used]).max() // _NODES_A_STEP
            steps = np.clip(steps, self.usual["steps"], _MOST_STEPS)
            self.usual = self.usual | {"steps": int(steps)}

    def extend(self, data: Graphs) -> None:
        labels = self.labels + sorted(set(filter(None, data.labels)) - {*self.labels})
        chosen = data.labelled.tolist() if len(data.numbers) == 1 else []
        digests = _digests(data, self.nodes, chosen)
        name = str if self.settings.keep_words else hidden
        known = {
            name(data.ids[i]): [labels.index(str(data.labels[i])), digest]
            for i, digest in zip(chosen, digests, strict=True)
        }
        self.labels, self.known, self.roles = labels, known, data.roles
        self._training_edges = self.settings.edges
        self.settings = self.settings.changed(edges=None, label_column=None)

    @property
    def label_names(self) -> list[str]:
        return self.labels

    def parts(self) -> Parts:
        s, sizes = self.settings, (len(self.labels), self.nodes.num_features)
        neighbours = (s.sees_labels, s.window or 0, s.ngram_scale)
        policy = GraphPolicy(
            sizes[0], sizes[1], *neighbours, **modules.policy_options(s)
        )
        ranker = GraphRanker(*sizes, **modules.ranker_options(s))
        by_node = shared(functools.partial, split_variables, reveal=_reveal)
        parts = Parts(
            shared(graph_task, sizes[0], passes=s.passes if s.sees_labels else 1),
            modules.encoded(self, "policy", policy, sizes[1]),
            modules.encoded(self, "cost", ranker, sizes[1]),
            modules.encoded(self, "heuristic", ranker, sizes[1]),
            split=by_node if self.known else split_examples,
            limits={"horizon": 8, "time_steps": 512},
            neural=s.encoders,
            neural_l2=s.neural_l2,
            opinions={"network": GraphNetwork(*sizes, s.window or 0)},
            tuning={"learning_rate": 0.02, "l2": 0.3},
        )
        return modules.labelling(s, parts)

    def arrays(self, data: Graphs, use: Use) -> Arrays:
        known, truth = self._known(data), np.full(len(data.ids), NONE)
        if use == "train":  # a node that is learned from is not given
            truth = self._number(data)
            known = np.where(truth == NONE, known, NONE)
        elif use == "evaluate":
            truth = self._scored(data, known)
            unseen = np.flatnonzero(truth == len(self.labels)).tolist()
            names = (data.labels[i] for i in unseen)
            warn_of_unseen(len(unseen), "nodes", names, "--unlabelled")
        if use != "train" and (given := (known != NONE).sum()):
            logging.getLogger("hcjax").info(
                "%s is the training graph, so %d labels are given", data.path, given
            )
        buckets = list(self._buckets(data, known, use))
        rows = [padding.Rows(nodes) for nodes, _ in buckets]

        def collect(outputs: list[np.ndarray]) -> list[str]:
            labels = np.zeros(len(known), int)
            for each, y in zip(rows, outputs, strict=True):
                labels[each.tokens[each.mask]] = y[each.mask]
            return np.array(self.labels, object)[labels].tolist()

        gathered: Any = [each.gather(truth.astype("i"), NONE) for each in rows]
        golds = [Gold(labels, (labels != NONE).astype("f")) for labels in gathered]
        inputs, units = [x for _, x in buckets], int((truth != NONE).sum())
        owners = [each.owners(data.numbers.searchsorted(data.graph)) for each in rows]
        return Arrays(
            inputs, owners, collect, None if use == "predict" else golds, units
        )

    def reads(self, data: Graphs) -> Reads:
        return cells_read(self.nodes, data.nodes, [nodes for nodes, _ in _groups(data)])

    def view(self, data: Graphs) -> View:
        members = [nodes.tolist() for nodes in _grouped(data.graph, data.numbers)]

        def spell(labels: Any) -> Any:
            return [[labels[i] for i in nodes] for nodes in members]

        def truth() -> Any:
            pairs = zip(self._known(data), data.labels, strict=True)
            return spell([label if given == NONE else None for given, label in pairs])

        return View(
            spell(data.ids),
            spell,
            truth,
            self.labels,
            stated=lambda: spell(data.labels),
        )

    def metrics(self, data: Graphs, predictions: list[str]) -> dict[str, float]:
        scored = np.flatnonzero(self._scored(data, self._known(data)) != NONE).tolist()
        return error_figures(
            np.array([predictions[i] != data.labels[i] for i in scored])
        )

    def convert(self, examples: Examples, labelled: bool) -> Graphs:
        data = values.read(examples, *self._like())
        if examples.outputs is not None:
            note_labels(self, values.labels(examples))
        return data

    def values(self, data: Graphs, predictions: list[str]) -> list[list[Any]]:
        labels = [*map(int, predictions)] if self.integers else predictions
        return [[labels[i] for i in own] for own in _grouped(data.graph, data.numbers)]

    def tally(self, data: Graphs, predictions: Any) -> list[np.ndarray]:
        return accuracy_tally(self.view(data), predictions)

    def _like(self) -> tuple[Scalers, Roles]:
        """How tables are read: as those of training were, unless flags say."""
        scalers = Scalers(self.nodes, self.edges) if self.fitted else Scalers()
        return scalers, self.roles.changed(*self.settings.column_flags)

    def describe(self, data: Graphs) -> str:
        return checks.describe(data)

    def check(self, data: Graphs, use: Use) -> None:
        if use == "train":
            checks.check_training(data)
        checks.check_alike(data, self.nodes, self.edges)
        if use == "evaluate":
            self._scored(data, self._known(data))

    def _edges_of(self, path: str) -> str | None:
        """Other data shares the training's `--edges`, if it has none beside it."""
        shared = None if paths.edges_beside(path) else self._training_edges
        return self.settings.edges or shared

    def _number(self, data: Graphs) -> np.ndarray:
        """Each node's label: K for one that training never saw, and -1 for none."""
        index = {None: NONE} | {label: i for i, label in enumerate(self.labels)}
        return np.array([index.get(y, len(self.labels)) for y in data.labels], int)

    def _known(self, data: Graphs) -> np.ndarray:
        """The training labels, if most of their nodes are here as they were then."""
        entries = [look_up(self.known, name, []) for name in data.ids]
        met = [i for i, entry in enumerate(entries) if entry]
        saved = [entries[i] for i in met]
        digests = _digests(data, self.nodes, met)
        same = sum(was == now for (_, was), now in zip(saved, digests, strict=True))
        known = np.full(len(data.ids), NONE)
        if len(data.numbers) == 1 and 2 * same > len(self.known):
            known[met] = [label for label, _ in saved]
        return known

    def _scored(self, data: Graphs, known: np.ndarray) -> np.ndarray:
        """The labels of the nodes that are not given."""
        truth = np.where(known == NONE, self._number(data), NONE)
        if (truth == NONE).all():
            raise InputError(
                f"{data.path}: the model was trained on this graph and knows these"
                " labels; to score it, label other nodes"
            )
        return truth

    def _buckets(
        self, data: Graphs, known: np.ndarray, use: Use
    ) -> Iterator[tuple[np.ndarray, Graph]]:
        """The `[B, N]` nodes of each of the `_groups`, and its graphs."""
        features = self.with_columns(self.nodes, data.nodes, use)
        links = self.edges(data.links)[0]
        place = np.zeros(len(known), int)
        for members, joins in _groups(data):
            found, room = [], max(1, *map(len, joins))
            for nodes, own in zip(members, joins, strict=True):
                place[nodes[nodes != NONE]] = np.flatnonzero(nodes != NONE)
                given = np.where(nodes == NONE, NONE, known[nodes])
                x = tokens(features, nodes), place[data.edges[own]], links[own]
                found.append(make_graph(*x, known=given, max_edges=room))
            yield members, jax.tree.map(lambda *arrays: np.stack(arrays), *found)


def _groups(data: Graphs) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Graphs whose sizes are within a factor of 4: their `[B, N]` nodes, and edges."""
    members = _grouped(data.graph, data.numbers)
    joins = _grouped(data.graph[data.edges[:, 0]], data.numbers)
    sizes = np.array([[*map(len, members)], [*map(len, joins)]], int).sum(axis=0)
    ranks = np.log2(sizes.max(initial=1) / sizes) // 2
    for rank in np.unique(ranks):
        chosen = np.flatnonzero(ranks == rank)
        own = [members[i] for i in chosen]
        yield padding.stack(own, [max(map(len, own))]), [joins[i] for i in chosen]


def _grouped(owners: np.ndarray, numbers: np.ndarray) -> list[np.ndarray]:
    """For each number, the indices at which `owners` holds it."""
    order = np.argsort(owners, kind="stable")
    bounds = (owners[order].searchsorted(numbers, side) for side in ("left", "right"))
    return [order[start:stop] for start, stop in zip(*bounds, strict=True)]


def _reveal(x: Graph, gold: Gold) -> Graph:
    known: Any = np.where(gold.weights > 0, gold.labels, x.known)
    return x._replace(known=known)


def _digests(data: Graphs, scaler: Scaler, nodes: list[int]) -> list[str]:
    """Of some nodes' features and their neighbours' ids, in any order."""
    if not nodes:
        return []
    neighbours: dict[int, set[str]] = {node: set() for node in nodes}
    for a, b in [*data.edges.tolist(), *data.edges[:, ::-1].tolist()]:
        if a in neighbours and a != b:
            neighbours[a].add(data.ids[b])
    rows = data.nodes.aligned(scaler.names).sorted_indices()

    def digest(node: int) -> str:
        row = slice(*rows.indptr[node : node + 2])
        features = (rows.indices[row].tolist(), rows.data[row].tolist())
        seen = (*features, sorted(neighbours[node]))
        return xxhash.xxh64_hexdigest(json.dumps(seen).encode())

    return [digest(node) for node in nodes]


PROBLEM = Nodes
