"""The report's charts, as SVG."""

from collections.abc import Sequence

import numpy as np

from hcjax._src.cli.report.markup import Markup, tag

_GREY, _BLUE, _AMBER = "#b9c0ca", "#5b8fd6", "#f0b254"


def decomposition(start: float, generation: float, selection: float) -> Markup:
    """A bar for the loss before search, and one for the two parts after it."""
    unit = 420 / (max(start, max(generation, 0) + selection) or 1)

    def bar(y: int, name: str, text: str, *parts: tuple[float, str]) -> list[Markup]:
        x, made = 110.0, [tag("text", name, x=0, y=y + 19)]
        for value, colour in parts:
            width = round(max(value, 0) * unit, 1)
            made.append(tag("rect", x=x, y=y, width=width, height=28, fill=colour))
            x += width
        return [*made, tag("text", text, x=x + 8, y=y + 19)]

    parts = f"{generation:.2f} generation + {selection:.2f} selection"
    return _chart(
        "The loss decomposition",
        72,
        *bar(2, "Before search", f"{start:.2f}", (start, _GREY)),
        *bar(38, "After search", parts, (generation, _BLUE), (selection, _AMBER)),
    )


def anytime(losses: Sequence[float]) -> Markup:
    """The loss against the steps of search."""
    steps, low = len(losses) - 1, min(*losses, 0)
    quarter = (max(losses) - low or 1.0) / 4
    unit = 10 ** np.floor(np.log10(quarter))
    low = unit * np.floor(low / unit)  # so that the ticks are round
    height = 4 * unit * np.ceil(((max(losses) - low) / 4 or quarter) / unit)
    xs = np.linspace(60, 560, steps + 1)
    ys = 210 - 200 * (np.array(losses) - low) / height
    made = []
    for share in np.linspace(0, 1, 5):
        y = 210 - 200 * share
        made.append(tag("line", x1=60, x2=560, y1=y, y2=y, stroke="#e2e6eb"))
        tick = f"{low + share * height:.3g}"
        made.append(tag("text", tick, x=52, y=y + 4, text_anchor="end"))
    for step in range(0, steps + 1, -(-steps // 12)):
        made.append(tag("text", step, x=xs[step], y=230, text_anchor="middle"))
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    made.append(
        tag("polyline", points=points, fill="none", stroke=_BLUE, stroke_width=2)
    )
    for step, (x, y, loss) in enumerate(zip(xs, ys, losses, strict=True)):
        hint = tag("title", f"Step {step}: {loss:.2f}")
        made.append(tag("circle", hint, cx=x, cy=y, r=3.5, fill=_BLUE))
    made.append(tag("text", f"{losses[-1]:.2f}", x=570, y=ys[-1] + 4))
    made.append(tag("text", "steps", x=310, y=250, text_anchor="middle"))
    return _chart("The loss after each step of search", 256, *made)


def _chart(title: str, height: int, *shapes: Markup) -> Markup:
    box = f"0 0 800 {height}"
    return tag("svg", *shapes, viewBox=box, width=800, role="img", aria_label=title)
