"""Sets of labels that are each listed in one cell, as `a;b` or `['a', 'b']`."""

import json
import re
from collections.abc import Sequence

from hcjax._src.io import cells, surrogates
from hcjax._src.io.corpus import composed


def style_of(column: Sequence[str]) -> str:
    """What parts the labels of a column; or for lists, a bracket and their quote."""
    text = "\n".join(column)
    if listed := re.search(r"""^\[(?:np\.str_\()?(['"])""", text, re.M):
        return "[" + listed[1]
    if re.search(r"^\[.*\]$", text, re.M):
        return "["
    return next(
        (mark for mark in ("; ", ";", "|", ", ", ",", " ") if mark in text), ";"
    )


def split(cell: str, style: str) -> list[str]:
    """The labels of a cell. A broken list is a `ValueError`."""
    if cells.is_list(cell):
        names = [*map(str, cells.items(cell))]
        if cause := surrogates.fault(names):
            raise ValueError(cause)
    elif cell[:1] + cell[-1:] == "[]":
        names = cell[1:-1].split(",")
    else:
        names = cell.split("," if style[0] == "[" else style[0])
    return [composed(name.strip()) for name in names if name.strip()]


def join(names: Sequence[str], style: str) -> str:
    """The inverse of `split`."""
    if style == '["':
        return json.dumps(names, ensure_ascii=False)
    if style[0] == "[":
        return f"[{', '.join(map(repr if style[1:] else str, names))}]"
    return style.join(names)
