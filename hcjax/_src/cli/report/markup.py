"""HTML in which every string is text, unless it was made here."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae1 }
.wide { overflow-x: auto; margin: .8rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: right; white-space: pre;
  unicode-bidi: isolate }
th { font-weight: 600 } tr > :first-child { text-align: left }
thead th { border-bottom: 1px solid #8a94a3 }
.matrix td, .matrix th { padding: .15rem .35rem; font-size: 13px }
.course td, .course th + th { text-align: center; padding: .15rem .4rem }
.answer { background: #eaf1fb; font-weight: 600 }
.wrong { color: #b3261e; text-decoration: underline wavy }
.changed { outline: 1px solid #1c2430; outline-offset: -2px }
figure { display: inline-block; margin: .3rem; font-size: 13px; vertical-align: top }
img { image-rendering: pixelated; max-width: 100% } svg { max-width: 100% }
svg text { font-size: 13px; fill: #1c2430 } summary { cursor: pointer; margin: .6rem 0 }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Markup(str):
    """A string that is already HTML."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """An element. `_` in an attribute's name is `-`, or at its end nothing."""
    given = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name in ("img", "meta") else f"</{name}>"
    return Markup(f"<{name}{given}>{''.join(map(_text, children))}{end}")


def _text(child: Any) -> str:
    if isinstance(child, Markup):
        return child
    return f"{child:.2f}" if isinstance(child, float) else html.escape(str(child))


def page(title: str, *body: Markup) -> str:
    """A whole document. It may load nothing, and run nothing."""
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", title),
        tag("style", Markup(_STYLE)),
    ]
    whole = tag("html", tag("head", *head), tag("body", *body), lang="en")
    return f"<!DOCTYPE html>\n{whole}\n"


def row(name: Any, cells: Iterable[Any], kind: str | None = None) -> Markup:
    """A row of a table. A cell is a value, or a `td` that is already made."""
    made = (cell if isinstance(cell, Markup) else tag("td", cell) for cell in cells)
    return tag("tr", tag("th", name, scope="row"), *made, class_=kind)


def table(header: Sequence[Any], rows: Iterable[Markup], kind: str = "plain") -> Markup:
    """A table, which scrolls if it is wider than the page."""
    head = tag("thead", tag("tr", *(tag("th", name) for name in header)))
    whole = tag("table", head, tag("tbody", *rows), class_=kind)
    return tag("div", whole, class_="wide")


def figure(pixels: np.ndarray, caption: str) -> Markup:
    """`[H, W, 3]` bytes: a large image is made small, and a small one large."""
    image = Image.fromarray(pixels)
    image.thumbnail((200, 200))
    format = "jpeg" if min(image.size) > 64 else "png"
    image.save(content := io.BytesIO(), format)
    source = (
        f"data:image/{format};base64,{base64.b64encode(content.getvalue()).decode()}"
    )
    width = image.width * max(64 // image.height, 1)
    shown = tag("img", src=source, alt=caption, width=width)
    return tag("figure", shown, tag("figcaption", caption))
