"""What each experiment runs, and the article's figures for it.

Those figures are from Doppa, Fern and Tadepalli (JAIR 2014), in the order of `SETS`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from experiments.article.cells import Cells

SETS = ("hw_small", "hw_large", "nettalk_stress", "nettalk_phoneme", "scene")
PARTS = {
    "error": "error",
    "generation": "generation_loss",
    "selection": "selection_loss",
}


class Entry(NamedTuple):
    """A figure of each run on one set, and the article's if it has one."""

    row: str
    column: str
    values: list[float]
    article: float | None = None


Experiment = Callable[[Cells, str], Iterator[Entry]]

_CHAIN: dict[str, Any] = {
    "optimizer": None,
    "learning_rate": None,
    "l2": 1.0,
}
_TABLE_1A = [
    ("HC-Search", {}, (12.81, 3.23, 17.58, 16.91, 19.71)),
    ("C-Search", {"algorithm": "c_search"}, (17.03, 7.16, 21.07, 20.81, 27.05)),
    ("CRF", {"algorithm": "crf"}, (19.97, 13.11, 21.48, 21.09)),
    ("SVM-Struct", {"algorithm": "ssvm"}, (19.64, 12.49, 22.01, 21.70)),
    ("Recurrent", {"algorithm": "recurrent"}, (34.33, 25.13, 27.18, 26.42, 43.36)),
    ("Searn", {"algorithm": "searn"}, (17.88, 9.42, 23.85, 22.74, 37.69)),
    ("Cascades", {"algorithm": "cascades"}, (13.02, 3.22, 20.41, 17.56)),
]
_TABLE_1B = [
    ("HC-Search", {}, (10.04, 2.21, 16.32, 14.29, 18.25)),
    ("C-Search", {"algorithm": "c_search"}, (14.15, 4.76, 19.36, 18.19, 25.79)),
    ("Cascades", {"algorithm": "cascades"}, (10.82, 2.16, 19.51, 17.41)),
]
# For each set in turn: the error, the generation loss and the selection loss.
_TABLE_2 = {
    "a": [
        (
            "HC-Search",
            {},
            "12.8 4.7 8.0  3.2 .7 2.7  17.5 2.7 14.7  16.9 3.4 13.4  19.7 5.8 13.8",
        ),
        (
            "C-Search",
            {"algorithm": "c_search"},
            "17.5 4.9 12.6  7.1 .9 6.2  21 3 18  20.8 4.1 16.6  27 7.8 19.2",
        ),
    ],
    "b": [
        (
            "HH-Search",
            {},
            "18.4 4.7 13.7  7.9 .7 7.2  22.5 2.7 19.7  22.1 3.4 18.7  32.1 7.8 24.3",
        ),
        (
            "CC-Search",
            {},
            "16.2 5.3 10.9  6.6 1.7 4.9  19.1 3.2 15.8  21.6 4.3 17.3  25.3 11.2 14",
        ),
    ],
    "c": [
        (
            "HC-Search",
            {"dagger_rounds": 1},
            "12 3.9 8.1  3.1 .4 2.6  17.2 2.2 15  16.8 3 13.8  18 3.7 14.3",
        ),
        (
            "C-Search",
            {"algorithm": "c_search", "dagger_rounds": 1},
            "15.1 4.6 9.9  5.1 .8 3.6  20.3 2.8 17.1  19 3.9 14.7  24.2 5.9 18.3",
        ),
    ],
    "d": [
        (
            "LC-Search",
            {"roles": "LC"},
            "10.1 .2 9.9  3 .5 2.5  14.1 .2 13.9  12.2 .5 11.7  16.3 .3 16",
        ),
    ],
}


def _table_1(rows: list[Any], order: int) -> Experiment:
    def run(cells: Cells, name: str) -> Iterator[Entry]:
        for row, changes, article in rows:
            if (i := SETS.index(name)) < len(article):  # a grid is no chain
                plain = (
                    _CHAIN
                    if changes.get("algorithm") in ("crf", "ssvm", "cascades")
                    else {}
                )
                yield Entry(
                    row,
                    "error",
                    cells(name, order=order, **plain, **changes),
                    article[i],
                )

    return run


def _table_2(part: str) -> Experiment:
    def run(cells: Cells, name: str) -> Iterator[Entry]:
        for row, changes, text in _TABLE_2[part]:
            prefix = f"{row[:2]}_" if part == "b" else ""
            article = map(float, text.split("  ")[SETS.index(name)].split())
            for (column, key), figure in zip(PARTS.items(), article, strict=True):
                yield Entry(row, column, cells(name, prefix + key, **changes), figure)

    return run


def table_3(cells: Cells, name: str) -> Iterator[Entry]:
    """Losses in all, of training on five folds of handwriting and testing on five."""
    article = {"hamming": (1757, 4658), "vowel_consonant": (1769, 4620)}
    for loss, figures in article.items() if name == "hw_large" else []:
        for test, figure in zip(article, figures, strict=True):
            values = cells(name, f"{test}_total", loss=loss, split="halves")
            yield Entry(f"trained for {loss}", test, values, figure)


def _varied(
    variants: Callable[[str], dict[str, Any]], columns: dict[str, str]
) -> Experiment:
    def run(cells: Cells, name: str) -> Iterator[Entry]:
        for row, changes in variants(name).items():
            for column, key in columns.items():
                yield Entry(row, column, cells(name, key, **changes))

    return run


def _bounds(name: str) -> dict[str, Any]:
    bounds = (1, 5, 20, 50, 150) if name == "scene" else (1, 2, 5, 10, 25)
    return {str(steps): {"steps": steps} for steps in bounds}


def unseen_words(cells: Cells, name: str) -> Iterator[Entry]:
    """Handwriting, where no test word occurs in training."""
    rows = [
        ("CRF", name, "error", {"algorithm": "crf", **_CHAIN}),
        ("policy", name, "policy_error", {}),
        ("HC-Search", name, "error", {}),
        ("BiLSTM policy", f"{name}_neural", "policy_error", {}),
        ("its HC-Search", f"{name}_neural", "error", {}),
    ]
    for row, flags, key, changes in rows if name.startswith("hw_") else ():
        yield Entry(row, "error", cells(flags, key, split="words", **changes))


_TIME = {"error": "error", "ms an example": "milliseconds"}
_SPACES = {"LDS": {"space": "lds"}, "flipbit": {"space": "flipbit"}}
_SPARSE = {
    f"{row}, {f'top {k}' if k else 'all'}": {**space, "top_k": k}
    for row, space in _SPACES.items()
    for k in (2, None)
}
_STRATEGIES = {name: {"strategy": name} for name in ("greedy", "beam", "best_first")}

EXPERIMENTS: dict[str, Experiment] = {
    "table_1a": _table_1(_TABLE_1A, order=2),
    "table_1b": _table_1(_TABLE_1B, order=3),
    **{f"table_2{part}": _table_2(part) for part in _TABLE_2},
    "table_3": table_3,
    "figure_5": _varied(_bounds, PARTS),
    "sparse": _varied(lambda _: _SPARSE, _TIME),
    "spaces": _varied(lambda _: _SPACES, {**PARTS, "target depth": "target_depth"}),
    "strategies": _varied(lambda _: _STRATEGIES, {**PARTS, **_TIME}),
    "unseen_words": unseen_words,
}

# The sets of each table in the manual, and the tables that have a figure there.
TABLES = {
    **dict.fromkeys(EXPERIMENTS, ("hw_small", "nettalk_stress", "nettalk_phoneme")),
    **dict.fromkeys(("table_1a", "table_1b", "table_2a"), SETS),
    "table_3": ("hw_large",),
    "unseen_words": ("hw_small",),
}
DRAWN = ("table_1a", "figure_5")
