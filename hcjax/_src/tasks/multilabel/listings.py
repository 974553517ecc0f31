"""Sets of labels that are each listed in one cell, as `a;b` or `['a', 'b']`."""

import json
import re
from collections.abc import Sequence

from hcjax._src.io.corpus import composed

_ITEM = re.compile(r"""\s*(?:'((?:\\.|[^'\\])*)'|("(?:\\.|[^"\\])*")|([^,]+))""")


def style_of(cells: Sequence[str]) -> str:
    """What parts the labels of a column; or for lists, a bracket and their quote."""
    text = "\n".join(cells)
    if listed := re.search(r"""^\[(?:(['"]).*)?\]$""", text.replace("[]", ""), re.M):
        return "[" + (listed[1] or "")
    if re.search(r"^\[.*\]$", text, re.M):
        return "["
    return next(
        (mark for mark in ("; ", ";", "|", ", ", ",", " ") if mark in text), ";"
    )


def split(cell: str, style: str) -> list[str]:
    """The labels of a cell."""
    if cell[:1] + cell[-1:] == "[]":
        items = _ITEM.findall(cell[1:-1])
        names = [re.sub(r"\\(.)", r"\1", a) + _decoded(b) + c for a, b, c in items]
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


def _decoded(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        return quoted[1:-1]
