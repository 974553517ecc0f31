"""What a table's columns were taken for, and whether that makes sense."""

import bisect
import re
from collections.abc import Sequence

import numpy as np

from hcjax._src.io import matrices
from hcjax._src.io.corpus import composed
from hcjax._src.io.matrices import Matrix, Scaler, place_of
from hcjax._src.io.tables import MISSING, Column, Table
from hcjax._src.problem import doubts

_TITLES = {"number": "numbers", "category": "categories", "text": "words of"}
_TOTAL = re.compile("(?i)(grand )?totals?:?|sum:?")
_FAR = 40  # ten times the usual norm of a whole row


def describe(table: Table, kinds: dict[str, str], used: Sequence[Column | None]) -> str:
    """The features by their kind, and the columns that are not `used` otherwise."""
    groups = {
        title: [name for name in kinds if kinds[name] == kind]
        for kind, title in _TITLES.items()
    }
    groups["left out"] = [column.name for column in _spare(table, kinds, used)]
    parts = [
        f"{title} {doubts.some(names, 4)}" + f" ({len(names):,})" * (len(names) > 4)
        for title, names in groups.items()
        if names
    ]
    return "; ".join(parts) or "no features"


def first_row(matrix: Matrix) -> str:
    """Some of the features of the first row, but for those that are 0."""
    row = matrix.values[:1].sorted_indices()
    shown = [
        matrix.names[j][:40] + f"={value:g}" * (matrix.names[j] in matrix.kinds)
        for j, value in zip(row.indices[:5], row.data, strict=False)
    ]
    return " ".join(shown + ["..."] * (row.nnz > 5)) or "no features"


def check_training(table: Table, kinds: dict[str, str]) -> None:
    """Warns of columns from which nothing can be learned, and of a row of totals."""
    path, last = table.path, [c for own in table.columns[:1] for c in own.cells[-1:]]
    if last and _TOTAL.fullmatch(last[0]):
        cause = f"the row {last[0]!r} is read as an example"
        doubts.warn(f"{path}:{table.lines[-1] + 1}", cause, "leave any totals out")
    for name, kind in kinds.items():
        if (column := table.find(name)) is None:
            continue
        what = f"column {name!r}"
        remedy = f"leave it out with --ignore_columns={name!r}"
        if kind == "category":
            cells = _present(column)
            if not doubts.all_different(path, f"category of {what}", cells, remedy):
                doubts.twins(path, f"the categories of {what}", cells)
        elif kind == "number" and _counts_rows(column):
            doubts.warn(path, f"{what} is a feature, but numbers the rows", remedy)
        elif kind == "number" and (mark := _mark_among_numbers(column)):
            cause = f"{mark} in {what} is read as a number"
            doubts.warn(path, cause, "if it is a mark for none, leave its cells empty")


def check_alike(table: Table, scaler: Scaler, used: Sequence[Column | None]) -> None:
    """Warns of columns and of values that a model's training file did not have."""
    spare = [c.name for c in _spare(table, scaler.kinds, used) if c.kind != "string"]
    if spare and table.lines:
        cause = f"the model doesn't read the columns {doubts.some(spare)}"
        doubts.warn(table.path, cause, "--ignore_columns says that this is meant")
    names = sorted(scaler.names)
    places = {name: j for j, name in enumerate(names)}
    for name, kind in scaler.kinds.items():
        if kind == "number" or (column := table.find(name)) is None:
            continue
        if kind == "text":
            words = [word for cell in column.cells for word in matrices.words(cell)]
            known = {w for w in {*words} if place_of(places, f"{name}={w}") >= 0}
            what = f"the words of {name!r}"
            doubts.unseen(table.path, what, words, known, share=doubts.MOST)
            continue
        start, stop = (bisect.bisect_left(names, name + mark) for mark in "=>")
        known = {feature[len(name) + 1 :] for feature in names[start:stop]}
        new = sorted(
            v for v in {*_present(column)} if place_of(places, f"{name}={v}") < 0
        )
        spelled = {doubts.plain(value): value for value in sorted(known)}
        near = [spelled[key] for key in map(doubts.plain, new) if key in spelled]
        remedy = "they count as missing"
        remedy += f", though it saw {doubts.some(near)}" * bool(near)
        doubts.unseen(table.path, f"the categories of {name!r}", new, known, remedy)


def check_numbers(path: str, matrix: Matrix, scaler: Scaler) -> None:
    """Warns of numeric columns that are quite unlike those of training."""
    values = matrix.aligned(scaler.names).tocoo()
    (rows, size), scales = values.shape, scaler.scales[values.col]

    def warn(bad: np.ndarray, least: float, cause: str) -> None:
        found = np.flatnonzero(np.bincount(values.col[bad], minlength=size) >= least)
        if names := [scaler.names[j] for j in found if scaler.names[j] in scaler.kinds]:
            doubts.warn(path, f"the numbers of {doubts.some(names)} {cause}")

    far = abs(values.data - scaler.centres[values.col]) > _FAR * scales
    warn(far, (rows + 1) / 2, "are far outside those of training; check their unit")
    warn(np.isnan(values.data) & (scales < np.inf), max(rows, 3), "are all missing")


def _spare(
    table: Table, kinds: dict[str, str], used: Sequence[Column | None]
) -> list[Column]:
    taken = {"", *(c.name for c in [*used, *map(table.find, kinds)] if c)}
    return [column for column in table.columns if column.name not in taken]


def _present(column: Column) -> list[str]:
    return [composed(cell) for cell in column.cells if cell not in MISSING]


def _mark_among_numbers(column: Column) -> str | None:
    """Such as -999, where nothing else is below 0."""
    negative = {cell for cell in set(column.cells) if cell[:1] == "-" != cell}
    mark = negative.pop() if len(negative) == 1 else ""
    return mark if re.fullmatch(r"-99+(\.0+)?", mark) else None


def _counts_rows(column: Column) -> bool:
    cells = column.cells[:100]
    if len(cells) < 10 or not all(cell.isdecimal() for cell in cells):
        return False
    return bool((np.diff([*map(float, cells)]) == 1).all())
