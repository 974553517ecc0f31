"""Progress on standard error, and results on standard output."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich import box, console, progress, table, text

from hcjax._src.pipeline.advice import Findings
from hcjax._src.pipeline.assembly import Report

_FIGURES = {
    "error": "error",
    "span_f1": "span F1",
    "pixel_accuracy": "pixel accuracy",
    "example_f1": "example F1",
    "uas": "UAS",
    "las": "LAS",
    "entity_f1": "entity F1",
    "relation_f1": "relation F1",
    "link_f1": "link F1",
    "word_error": "word error",
}
_TITLES = {
    **{
        prefix + key: whose + title
        for key, title in _FIGURES.items()
        for prefix, whose in [("policy_", "policy's "), ("", "")]
    },
    "generation_loss": "generation loss",
    "selection_loss": "+ selection loss",
    "loss": "= loss",
}


@contextlib.contextmanager
def training(log: Callable[[dict[str, Any]], None] | None = None) -> Iterator[Report]:
    """Shows a bar for each module, or off a terminal a line. `log` gets each epoch."""
    screen = console.Console(stderr=True)
    columns = (
        progress.SpinnerColumn(),
        "{task.description:<12}",
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        "{task.fields[loss]}",
    )
    bars = progress.Progress(*columns, console=screen, disable=not screen.is_terminal)
    finished: list[str] = []
    with bars:
        bar = bars.add_task("preparing", total=1, loss="")

        def report(role: str, metrics: dict[str, float]) -> None:
            nonlocal bar
            name, fraction = f"{role} {finished.count(role) + 1}", metrics["fraction"]
            value = f"rank loss {metrics['loss']:.3f}"
            if log is not None:
                log({"module": name, **metrics})
            bars.update(bar, description=name, completed=fraction, loss=value)
            if fraction == 1:
                finished.append(role)
                bar = bars.add_task("preparing", total=1, loss="")
                if bars.disable:
                    screen.print(f"hcjax: trained {name}, {value}", highlight=False)

        yield report
        bars.remove_task(bar)


def results(metrics: dict[str, float], as_json: bool) -> None:
    """Prints the figures, as a table or as one JSON object."""
    if as_json:
        print(json.dumps(metrics))
        return
    parts = {
        name: prefix
        for name, prefix in [("dev, %", "dev_"), ("test, %", "")]
        if prefix + "loss" in metrics
    }
    rows = [
        [title, *(_cell(metrics.get(prefix + key)) for prefix in parts.values())]
        for key, title in _TITLES.items()
        if any(prefix + key in metrics for prefix in parts.values())
    ]
    if rows:
        show(["", *parts], rows, justify="right")
    if "train_seconds" in metrics:
        print(f"Trained in {metrics['train_seconds']:.1f} s.")


def _cell(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.2f}"


def findings(found: Findings, as_json: bool) -> None:
    """Prints a diagnosis, as tables or as one JSON object."""
    if as_json:
        flat = {"_".join(map(str, ("LL", *key))): v for key, v in found.oracle.items()}
        shares = {f"{part}_share": loss for part, loss in found.shares.items()}
        print(json.dumps({**flat, **found.roles, **shares, "improve": found.weakest}))
        return
    searches = dict.fromkeys(key[:2] for key in found.oracle)
    bounds = dict.fromkeys(key[2] for key in found.oracle)
    print("The loss of oracle search, by its steps:")
    rows = [
        [", ".join(search), *(f"{found.oracle[*search, n]:.2f}" for n in bounds)]
        for search in searches
    ]
    show(["", *map(str, bounds)], rows, justify="right")
    print("In the model's own search:")
    pairs = zip(found.roles.items(), found.shares.items(), strict=True)
    rows = [[f"{a}-Search", f"{b:.2f}", c, f"{d:.2f}"] for (a, b), (c, d) in pairs]
    show(["", "loss", "the", "adds"], rows, justify="right")
    print(found.advice)


def show(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    justify: console.JustifyMethod = "left",
) -> None:
    """Prints a table. Its cells are plain text."""
    grid = table.Table(header[0], box=box.SIMPLE_HEAD)
    for title in header[1:]:
        grid.add_column(title, justify=justify)
    for row in rows:
        grid.add_row(*map(text.Text, row))
    console.Console().print(grid)
