"""How a file of sequences is read: by its flags, and as a model's own file was."""

import dataclasses
import logging
import re
from typing import Any

from hcjax._src.core.errors import InputError
from hcjax._src.tasks.sequence import documents
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.formats import headers
from hcjax._src.tasks.sequence.formats.columns import Layout
from hcjax._src.tasks.sequence.settings import SequenceSettings

_MOST_LABELS = 4096  # a chain's policy is a table of every pair


def format_of(
    lines: list[str], settings: SequenceSettings, expected: str | None
) -> str:
    """Only a sheet has columns that a flag can name."""
    given = (settings.token_column, settings.label_column)
    named = any(column and not column.isdecimal() for column in given)
    return settings.format or ("sheet" if named else documents.detect(lines, expected))


def flagged(settings: SequenceSettings, usual: Layout, lines: list[str]) -> Layout:
    """A layout, with the changes that flags ask for."""
    given: Any = {"dense": settings.dense} if settings.dense else {}
    for name in ("token", "label", "weight", "sentence"):
        column = getattr(settings, f"{name}_column")
        if column and any(map(str.strip, lines)):
            given[name] = _column(f"--{name}_column", column, lines)
    unlabelled = settings.unlabelled or usual.unlabelled
    if usual.names and given:  # the flags count this sheet's columns, not another's
        usual = Layout(needed=usual.needed)
    return dataclasses.replace(usual, unlabelled=unlabelled, **given)


def _column(flag: str, given: str, lines: list[str]) -> int:
    if re.fullmatch("[1-9][0-9]{0,5}", given):
        return int(given) - 1
    header = headers.locate(lines)
    if (j := headers.column(header.names if header else (), given)) is None:
        raise InputError(f"{flag}={given} is no number from 1, and no name in a header")
    return j


def check_training(data: Document, before: Layout) -> None:
    """Raises at what can't be learned. A warm start may lack its model's columns."""
    labels, weights = set(data.corpus.labels) - {None}, data.corpus.weights
    if len(labels) > _MOST_LABELS:
        raise InputError(
            f"{data.path}: {len(labels):,} labels, and the most is {_MOST_LABELS:,};"
            " merge some, or check --label_column"
        )
    read = {
        "weight": weights is not None and data.format != "vw",
        "sentence": data.format == "sheet",
    }
    for name, column in ((name, getattr(data.layout, name)) for name in read):
        if column not in (None, getattr(before, name)) and not read[name]:
            cause = f"read as {data.format}, it has no --{name}_column={column + 1}"
            raise InputError(f"{data.path}: {cause}")
    if weights is not None and not weights.any():
        raise InputError(f"{data.path}: every weight is 0")
    if "weight" in data.layout.names and data.layout.weight is None:
        logging.getLogger("hcjax").warning(
            "the column weight gives no weights, unless --weight_column names it"
        )
    if "?" in labels and data.lines:
        logging.getLogger("hcjax").warning(
            "? is learned as a label; if it stands for none, pass --unlabelled='?'"
        )
