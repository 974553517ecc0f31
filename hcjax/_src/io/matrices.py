"""From a table's columns to a matrix of features, scaled by what training saw."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hcjax._src.core.errors import InputError
from hcjax._src.io.corpus import composed
from hcjax._src.io.padding import padded
from hcjax._src.io.tables import MISSING, Column, Table

_NARROW = 256  # so few features are made dense, however many are 0
_MEANT_AS_NUMBER = re.compile(r"nan?|n/a|null|-?inf(inity)?|\W*\d[\d.,\s]*\W*")


class Matrix(NamedTuple):
    """Attributes:
    values: `[rows, D]`, with NaN where one is missing.
    names: of the features: a column's, or `column=value` for a category.
    kinds: "number" or "category", by the name of each column.
    """

    values: sparse.csr_array
    names: list[str]
    kinds: dict[str, str]

    def select(self, rows: np.ndarray) -> "Matrix":
        """Some of the rows."""
        return self._replace(values=self.values[rows])

    def aligned(self, names: Sequence[str]) -> sparse.csr_array:
        """The features of these names, with 0 for any that it lacks."""
        places = {name: j for j, name in enumerate(names)}
        moved = np.array([places.get(name, -1) for name in self.names], int)
        coo = self.values.tocoo()
        kept = moved[coo.col] >= 0
        entries = (coo.data[kept], (coo.row[kept], moved[coo.col[kept]]))
        return sparse.csr_array(entries, shape=(coo.shape[0], len(names)))


def from_table(
    table: Table, used: Sequence[Column | None], like: "Scaler | None"
) -> Matrix:
    """Numbers as they are, and a feature for each value of any other column.

    Columns that are `used` for something else, or have no name, are left out. With
    `like`, only the columns that it was fitted to are read, and as it read them.
    """
    skipped = {"", *(column.name for column in used if column)}
    columns = [column for column in table.columns if column.name not in skipped]
    if like is not None and table.lines:
        columns = []
        for name, kind in like.kinds.items():
            if (column := table.find(name)) is None:
                raise InputError(f"{table.path}: the model needs a column {name!r}")
            columns.append(column._replace(name=name, kind=kind))
    names: list[str] = []
    kinds, entries = {}, [(np.zeros(0, "f"), np.zeros(0, int), np.zeros(0, int))]
    for column in columns:
        name, values = column.name, table.parse(column)
        rows = np.arange(len(values)) if column.rows is None else column.rows
        kinds[name] = column.kind or _kind(column, values)
        if kinds[name] == "number":
            table.refuse(column, np.isinf(values), "is not a finite number")
            places = np.full(len(values), len(names))
            names.append(name)
        else:
            cells = [composed(cell) for cell in column.cells]
            codes = {
                cell: len(names) + i for i, cell in enumerate(dict.fromkeys(cells))
            }
            places = np.array([codes[cell] for cell in cells], int)
            values = np.array([cell not in MISSING for cell in cells], "f")
            names += [f"{name}={cell}" for cell in codes]
        entries.append((values[values != 0], rows[values != 0], places[values != 0]))
    data, *indices = map(np.concatenate, zip(*entries, strict=True))
    shape = (len(table.lines), len(names))
    return Matrix(sparse.csr_array((data, tuple(indices)), shape=shape), names, kinds)


def _kind(column: Column, values: np.ndarray) -> str:
    """A column of mostly numbers is numeric, so that a slip in it gets a message."""
    words = [column.cells[i].lower() for i in np.flatnonzero(np.isinf(values)).tolist()]
    others = sum(not _MEANT_AS_NUMBER.fullmatch(word) for word in words)
    return "category" if 2 * others > (~np.isnan(values)).sum() else "number"


def stack(matrices: Sequence[Matrix]) -> Matrix:
    """The rows of several matrices, one after another."""
    names = list(dict.fromkeys(name for matrix in matrices for name in matrix.names))
    values = sparse.vstack([matrix.aligned(names) for matrix in matrices], format="csr")
    return Matrix(
        values, names, dict(collections.ChainMap(*(m.kinds for m in matrices)))
    )


@dataclasses.dataclass(frozen=True)
class Scaler:
    """Brings features to a common scale. A missing value becomes the training mean.

    A feature that is mostly 0 is divided by its largest magnitude, and stays sparse.
    Any other is standardised. All are then divided by one factor, so that the mean
    squared norm of a row is `norm²` whatever the number of features.

    Attributes:
        names, kinds: as in `Matrix`.
        means: `[D]`.
        centres: `[D]`, what is subtracted.
        scales: `[D]`, what then divides.
        num_features: D if the features come as sparse ids, or 0 if they come dense.
    """

    names: list[str]
    kinds: dict[str, str]
    means: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    num_features: int

    @classmethod
    def fit(cls, matrix: Matrix, norm: float = 4.0) -> "Scaler":
        """The scales of a training matrix."""
        coo, rows = matrix.values.tocoo(), matrix.values.shape[0]
        present, size = ~np.isnan(coo.data), len(matrix.names)
        data, columns = coo.data[present].astype(float), coo.col[present]
        counts = np.maximum(rows - np.bincount(coo.col[~present], minlength=size), 1)
        means = np.bincount(columns, data, size) / counts
        largest = np.zeros(size)
        np.maximum.at(largest, columns, np.abs(data))

        fullest = np.diff(matrix.values.indptr).max(initial=0)
        wide = size > max(_NARROW, 16 * fullest)
        dense = (2 * np.bincount(columns, minlength=size) > counts) & (not wide)
        centres = np.where(dense, means, 0)
        spreads = np.bincount(columns, (data - centres[columns]) ** 2, size)
        zeros = counts - np.bincount(columns, minlength=size)
        squares = (spreads + zeros * centres**2) / counts
        scales = np.where(dense, np.sqrt(squares), largest)
        scales[scales <= 1e-6 * np.abs(centres)] = np.inf  # a constant says nothing
        scales *= np.sqrt((squares / scales**2).sum() or 1) / norm
        return cls(matrix.names, matrix.kinds, means, centres, scales, size * int(wide))

    def __call__(self, matrix: Matrix) -> tuple[Any, Any, Any]:
        """Dense features `[rows, D]`, or else sparse ids and values `[rows, F]`."""
        values = matrix.aligned(self.names)
        data = np.where(np.isnan(values.data), self.means[values.indices], values.data)
        values.data = data
        if not self.num_features:
            dense = (values.toarray() - self.centres) / self.scales
            return dense.clip(-1e6, 1e6).astype(np.float32), None, None
        counts = np.diff(values.indptr)
        filled = np.arange(int(padded(counts.max(initial=1)))) < counts[:, None]
        ids, scaled = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, "f")
        ids[filled] = 1 + values.indices
        scaled[filled] = data / self.scales[values.indices]
        return None, ids, scaled

    def empty(self, rows: int) -> Matrix:
        """Rows of zeros, with these features."""
        values = sparse.csr_array((rows, len(self.names)), dtype=np.float32)
        return Matrix(values, self.names, self.kinds)
