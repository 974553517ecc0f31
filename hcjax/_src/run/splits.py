"""Reading the named sets' files, and parting them as is usual."""

import pathlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io import files, records
from hcjax._src.tasks.entity_relation import corp
from hcjax._src.tasks.graph import graphs, planetoid
from hcjax._src.tasks.grid import pictures
from hcjax._src.tasks.multilabel import label_sets
from hcjax._src.tasks.sequence import documents
from hcjax._src.tasks.sequence.formats import bitmaps

_UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")
_SCENE_TRAIN = 600


class Splits(NamedTuple):
    """Training, development and test data. The last two may be None."""

    train: Any
    dev: Any
    test: Any


class Folder(NamedTuple):
    """Where a set's files are, and where they come from."""

    path: pathlib.Path
    urls: list[str]

    def find(self, name: str) -> str:
        """A file, gzipped or not, in its subfolder or not."""
        plain = name.removesuffix(".gz")
        for place in (self.path / plain, self.path / plain.rpartition("/")[2]):
            for path in (place, place.with_name(f"{place.name}.gz")):
                if path.exists():
                    return str(path)
        urls = [url for url in self.urls if url.endswith(name)] or self.urls[:1]
        raise InputError(f"{self.path / name}: no such file; fetch it from {urls[0]}")


def sequences(names: Sequence[str], how: Sequence[Any], folder: Folder) -> list[Splits]:
    """A file for each part."""
    train, *dev, test = (documents.read(folder.find(name), *how) for name in names)
    return [Splits(train, dev[0] if dev else None, test)]


def examples(names: Sequence[str], format: Any, folder: Folder) -> list[Splits]:
    """A file of `records` for each of the three parts."""
    return [Splits(*(records.read(folder.find(name), format) for name in names))]


def conll04(folder: Folder) -> list[Splits]:
    """Five folds of the sentences that have a relation, dealt by a fixed shuffle."""
    whole = records.read(folder.find("conll04.corp"), corp)
    whole = whole.select(np.array([bool(s.relations) for s in whole]))
    folds = np.random.RandomState(0).permutation(len(whole)) % 5
    return [
        Splits(whole.select(folds != i), None, whole.select(folds == i))
        for i in range(5)
    ]


def handwriting(train_on_first: bool, folder: Folder) -> list[Splits]:
    """Fold 0 against the other nine."""
    whole = documents.read(folder.find("letter.data.gz"), "ocr")
    trains = (bitmaps.ocr_folds(whole.lines, whole.corpus) == 0) == train_on_first
    return [Splits(whole.select(trains), None, whole.select(~trains))]


def mulan(names: Sequence[str], folder: Folder) -> list[Splits]:
    """Mulan's own two files."""
    *paths, labels = map(folder.find, names)
    train, test = (label_sets.read(path, "utf-8", labels) for path in paths)
    return [Splits(train, None, test)]


def scene(folder: Folder) -> list[Splits]:
    """The release has no split, so a fixed shuffle picks the 600 training images."""
    folder.find("images")
    whole = pictures.read(str(folder.path))
    whole.check_labelled()
    chosen = np.random.RandomState(0).permutation(len(whole))[:_SCENE_TRAIN]
    trains = np.isin(np.arange(len(whole)), chosen)
    return [Splits(whole.select(trains), None, whole.select(~trains))]


def webkb(folder: Folder) -> list[Splits]:
    """Each university is held out in turn."""
    sites = [_graph(folder, name) for name in _UNIVERSITIES]
    others = [[site for site in sites if site is not test] for test in sites]
    return [
        Splits(graphs.join(str(folder.path), train), None, test)
        for train, test in zip(others, sites, strict=True)
    ]


def cora(folder: Folder) -> list[Splits]:
    """Planetoid's split: from lists of ids if there are such, or else its files."""
    graph = _graph(folder, "cora")
    if (folder.path / "planetoid_train.txt").is_file():
        lists = [
            folder.find(f"planetoid_{part}.txt") for part in ("train", "val", "test")
        ]
        parts = [
            np.flatnonzero(np.isin(graph.ids, files.read_lines(p))).tolist()
            for p in lists
        ]
    else:
        parts = planetoid.split(
            graph, *map(folder.find, ("ind.cora.allx", "ind.cora.tx"))
        )
    return [Splits(*map(graph.labelling, parts))]


def _graph(folder: Folder, name: str) -> graphs.Graphs:
    nodes, edges = (folder.find(f"{name}.{kind}") for kind in ("content", "cites"))
    return graphs.read(nodes, edges, "utf-8", graphs.Scalers())
