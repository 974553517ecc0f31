"""Multi-label files: an ARFF or CSV table in which some columns are labels."""

import dataclasses
import fnmatch
import pathlib
import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io import files, matrices, tables
from hcjax._src.io.matrices import Matrix, Scaler
from hcjax._src.io.tables import Column, Table
from hcjax._src.tasks.multilabel import arff


@dataclasses.dataclass(frozen=True)
class LabelSets:
    """Attributes:
    table: the file.
    names: of the L labels.
    labels: `[rows, L]`: 0, 1, or -1 where that is not known.
    features: the other columns, but for one named `id`.
    """

    table: Table
    names: list[str]
    labels: np.ndarray
    features: Matrix

    @property
    def path(self) -> str:
        return self.table.path

    def __len__(self) -> int:
        return len(self.labels)

    def __str__(self) -> str:
        return f"{len(self)} examples with {len(self.names)} labels"

    def select(self, chosen: np.ndarray) -> "LabelSets":
        features = self.features.select(np.flatnonzero(chosen))
        return LabelSets(self.table, self.names, self.labels[chosen], features)

    def check_labelled(self) -> None:
        if not len(self):
            raise InputError(f"{self.path}: the file holds no examples")
        for name in self.names:
            if self.table.find(name) is None:
                raise InputError(
                    f"{self.path}: there is no column for the label {name!r}"
                )
        if (self.labels < 0).all():
            raise self.table.error(0, "no labels were found")

    def filled(self, sets: np.ndarray) -> str:
        """The text, with the labels' columns filled in."""
        columns = sets.T.astype(str).tolist()
        return self.table.filled(dict(zip(self.names, columns, strict=True)))


def read(path: str, encoding: str, *choices: Any) -> LabelSets:
    """As `parse`, from a file."""
    return parse(path, files.read_lines(path, encoding), *choices)


def parse(
    path: str,
    lines: list[str],
    labels: str | Sequence[str] | None,
    scaler: Scaler | None = None,
    labelled: bool = True,
) -> LabelSets:
    """Finds the labels and the features in a file's lines.

    Args:
        path: of an ARFF or a CSV file.
        lines: its text.
        labels: the value of `--labels`, or a model's own labels.
        scaler: a model's, whose columns are the ones to read.
        labelled: whether the labels are read at all.
    """
    is_arff = arff.is_arff(lines)
    table = arff.read_arff(path, lines) if is_arff else tables.read_csv(path, lines)
    if labels is None and table.lines:
        meka = is_arff and re.search(r"[\s:]-C\s+(-?\d+)", arff.relation(lines))
        labels = meka[1] if meka else _xml_beside(path)
    names = _names(table, labels) if isinstance(labels, str) else list(labels or ())
    known = np.full((len(table.lines), len(names)), -1, np.int8)
    for j, name in enumerate(names if labelled else ()):
        if column := table.find(name):
            known[:, j] = _bits(table, column)
    used = [table.find(name) for name in ("id", *names)]
    return LabelSets(table, names, known, matrices.from_table(table, used, scaler))


def _bits(table: Table, column: Column) -> np.ndarray:
    cells = [tables.BITS.get(cell.lower(), cell) for cell in column.cells]
    values = table.parse(column._replace(cells=cells))
    bad = ~(np.isin(values, (0, 1)) | np.isnan(values))
    table.refuse(column, bad, "is not 0 or 1, as a label must be")
    bits = np.zeros(len(table.lines), np.int8)
    rows = slice(None) if column.rows is None else column.rows
    bits[rows] = np.nan_to_num(values, nan=-1)
    return bits


def _xml_beside(path: str) -> str:
    """Mulan keeps the labels of `NAME-train.arff` in `NAME.xml`."""
    file = pathlib.Path(path)
    stem = pathlib.Path(file.name.removesuffix(".gz")).stem
    for name in (stem, re.sub(r"[-_.]train$", "", stem)):
        if (xml := file.parent / f"{name}.xml").is_file():
            return str(xml)
    raise InputError(
        f"{path}: say which columns are the labels with --labels: their names, a"
        " pattern such as 'tag_*', N for the first N, -N for the last, or an XML file"
    )


def _names(table: Table, choice: str) -> list[str]:
    """The labels that a choice names, in the order of their columns."""
    names = [column.name for column in table.columns]
    if re.fullmatch(r"-?\d+", choice):
        if not 0 < abs(count := int(choice)) <= len(names):
            raise InputError(
                f"{table.path}: {len(names)} columns can't hold {choice} labels"
            )
        return names[:count] if count > 0 else names[count:]
    is_xml, chosen = choice.lower().endswith(".xml"), set()
    for word in _read_xml(choice) if is_xml else map(str.strip, choice.split(",")):
        exact = table.find(word)
        found = [exact.name] if exact else [] if is_xml else fnmatch.filter(names, word)
        if not found:
            source = choice if is_xml else "--labels"
            raise InputError(
                f"{source}: the label {word!r} is not a column of {table.path}"
            )
        chosen.update(found)
    return [name for name in names if name in chosen]


def _read_xml(path: str) -> list[str]:
    try:
        root = ElementTree.fromstring(files.read_bytes(path))
    except ElementTree.ParseError as error:
        raise InputError(f"{path}:{error.position[0]}: not XML: {error}") from None
    labels = [e for e in root.iter() if e.tag.rpartition("}")[2] == "label"]
    if not labels:
        raise InputError(f"{path}: the file names no labels")
    return [label.get("name", "") for label in labels]
