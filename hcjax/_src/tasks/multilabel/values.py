"""Label sets from Python: a matrix of 0s and 1s, or a collection of labels a row."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hcjax._src.core.errors import InputError
from hcjax._src.io import frames, lists, matrices
from hcjax._src.io.matrices import Scaler
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.multilabel.label_sets import LabelSets


def read(examples: Examples, labels: Sequence[str], scaler: Scaler | None) -> LabelSets:
    """As a table. A model gives its `labels` and its `scaler`."""
    y, names = examples.outputs, list(labels)
    known = np.full((len(examples), len(names)), -1, np.int8)
    if y is not None:
        examples.check_labelled()
        names, known = (_of_sets if are_sets(y) else _of_matrix)(y, names)
    columns = scaler.columns if scaler else []
    marks = {name: [""] * len(known) for name in names}
    table = frames.table("X", [examples.inputs], columns, marks, scaler is not None)
    used = [table.find(name) for name in ("id", *names)]
    return LabelSets(table, names, known, matrices.from_table(table, used, scaler))


def are_sets(y: Any) -> bool:
    """Lists are rows of a matrix if they have one length, and hold only 0s and 1s."""
    if not isinstance(y, list):
        return False
    lengths = lists.lengths_of("y", [() if row is None else row for row in y])
    if any(isinstance(row, set | frozenset | None) for row in y) or np.ptp(lengths):
        return True
    return not {*map(frames.cell, itertools.chain(*y))} <= {"0", "1", "0.0", "1.0", ""}


def are_integers(y: Any) -> bool:
    """Whether the labels are: a bare matrix numbers its columns."""
    if are_sets(y):
        return lists.are_integers(
            [label for row in y if row is not None for label in row]
        )
    return not hasattr(y, "columns")


def _of_sets(y: Any, first: list[str]) -> tuple[list[str], np.ndarray]:
    are_integers(y)
    found = sorted({label for row in y if row is not None for label in row})
    names = [*dict.fromkeys([*first, *map(str, found)])]
    places, known = (
        {n: j for j, n in enumerate(names)},
        np.zeros((len(y), len(names)), "i1"),
    )
    for row, own in zip(known, y, strict=True):
        row[slice(None) if own is None else [places[str(n)] for n in own]] = (
            -1 if own is None else 1
        )
    return names, known


def _of_matrix(y: Any, names: list[str]) -> tuple[list[str], np.ndarray]:
    if hasattr(y, "columns"):
        own = {str(name): name for name in y.columns}
        for name in set(names := names or [*own]) - {*own}:
            raise InputError(f"y has no column for the label {name!r}")
        y = np.stack([np.asarray(y[own[name]]) for name in names], axis=1)
    try:
        bits = np.asarray(y.toarray() if sparse.issparse(y) else y, float)
    except (TypeError, ValueError):
        bits = np.zeros(())
    if bits.ndim != 2 or not (np.isin(bits, (0, 1)) | np.isnan(bits)).all():
        raise InputError("y must be a matrix of 0, 1 and NaN, or a set of labels a row")
    if names and bits.shape[1] != len(names):
        raise InputError(
            f"y has {bits.shape[1]} columns, but the model has {len(names)} labels"
        )
    known = np.nan_to_num(bits, nan=-1).astype(np.int8)
    return names or [*map(str, range(bits.shape[1]))], known
