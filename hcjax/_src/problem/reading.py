"""The settings of reading files. No JAX is imported."""

import dataclasses
import re

from hcjax._src.core.errors import InputError
from hcjax._src.problem.fields import check, option

_FORMATS = ("columns", "sheet", "conllu", "vw", "crfsuite", "ocr", "nettalk", "protein")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """How files are read."""

    encoding: str = option(
        "utf-8", "The files' encoding, unless they have a byte-order mark."
    )
    format: str | None = option(
        None,
        "The files' format. By default it is detected.",
        *_FORMATS,
        only="sequence",
    )
    token_column: str | None = option(
        None,
        "A number from 1, or a name in a sheet's header, as for the other columns. By"
        " default the first, or the second if the first counts the tokens.",
        only="sequence",
    )
    label_column: str | None = option(
        None,
        "By default the last, or UPOS in CoNLL-U. Columns between the token and the"
        " label are features.",
        only="sequence",
    )
    dense_columns: str | None = option(
        None, "Columns of real numbers, such as 2-51 or 2,3.", only="sequence"
    )
    sentence_column: str | None = option(
        None,
        "Of a sheet, if its name doesn't say that it holds sentence ids.",
        only="sequence",
    )
    weight_column: str | None = option(
        None,
        "The column that says how much each token's label counts in training.",
        only="sequence",
    )
    unlabelled: str | None = option(
        None, "A label that marks a token as having none, such as ?.", only="sequence"
    )
    edges: str | None = option(
        None, "The file of edges, if it is not found beside the nodes.", only="graph"
    )
    labels: str | None = option(
        None,
        "The label columns: names or patterns parted by commas, N for the first N, -N"
        " for the last N, or Mulan's XML file.",
        only="multilabel",
    )

    def __post_init__(self) -> None:
        check(self)

    @property
    def dense(self) -> tuple[int, ...]:
        """Reads `2-4,7` as the indices 1, 2, 3 and 6."""
        text = self.dense_columns
        parts = text.split(",") if text else []
        ranges = [re.fullmatch(r"([1-9]\d{0,5})(?:-([1-9]\d{0,5}))?", p) for p in parts]
        bounds = [(int(m[1]), int(m[2] or m[1])) for m in ranges if m]
        if len(bounds) < len(ranges) or any(first > last for first, last in bounds):
            raise InputError(f"--dense_columns must be like 2-51 or 2,3, not {text}")
        return tuple(i - 1 for first, last in bounds for i in range(first, last + 1))
