"""The named data sets of `--task=graph`."""

import numpy as np

from hcjax._src.io import files
from hcjax._src.problem.named import GITHUB, DataSet, Folder, Splits
from hcjax._src.tasks.graph import graphs, planetoid

_LINQS = "https://linqs-data.soe.ucsc.edu/public/lbc"
_PLANETOID = (
    f"{GITHUB}/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"
)
_UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")


def _read_webkb(folder: Folder) -> list[Splits]:
    """Each university is held out in turn."""
    sites = [_graph(folder, name) for name in _UNIVERSITIES]
    others = [[site for site in sites if site is not test] for test in sites]
    return [
        Splits(graphs.join(str(folder.path), train), None, test)
        for train, test in zip(others, sites, strict=True)
    ]


def _read_cora(folder: Folder) -> list[Splits]:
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


DATA_SETS = {
    "webkb": DataSet("webkb", {f"{_LINQS}/WebKB.tgz": None}, _read_webkb),
    "cora": DataSet(
        "cora",
        dict.fromkeys(
            [
                f"{_LINQS}/cora.tgz",
                f"{_PLANETOID}/ind.cora.allx",
                f"{_PLANETOID}/ind.cora.tx",
            ]
        ),
        _read_cora,
    ),
}
