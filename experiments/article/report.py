"""An experiment's entries as JSON, as a Markdown table and as a figure."""

import json
import pathlib
import statistics

import numpy as np
from matplotlib.figure import Figure

from experiments import pages
from experiments.article.cells import spread
from experiments.article.tables import Entry
from experiments.runs import summary
from hcjax._src.io import files

Results = dict[str, list[Entry]]  # by data set


def write(stem: pathlib.Path, results: Results) -> str:
    """Writes the three files, and returns the table."""
    plain = {name: [e._asdict() for e in entries] for name, entries in results.items()}
    files.write_text(stem.with_suffix(".json"), json.dumps(plain, indent=1))
    files.write_text(stem.with_suffix(".md"), table := markdown(results))
    figure(results).savefig(stem.with_suffix(".png"), dpi=90)
    return table


def markdown(results: Results) -> str:
    """A column for each set. The article's figures are in brackets."""
    cells = {
        (e.row, e.column, name): summary(e.values)
        + (f" ({e.article:g})" if e.article else "")
        for name, entries in results.items()
        for e in entries
    }
    rows: list[list[str]] = []
    for row, column in dict.fromkeys(key[:2] for key in cells):
        again = any(earlier[0] == row for earlier in rows)
        rows.append(
            [
                "" if again else row,
                column,
                *(cells.get((row, column, name), "") for name in results),
            ]
        )
    return pages.markdown(["", "", *(f"`{name}`" for name in results)], rows)


def figure(results: Results) -> Figure:
    """A panel for each set: curves if the rows are numbers, and else bars."""
    drawing = Figure((4 * len(results), 3.4), layout="constrained")
    panels = drawing.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, entries) in zip(panels, results.items(), strict=True):
        columns = list(dict.fromkeys(entry.column for entry in entries))
        for i, column in enumerate(columns):
            own = [entry for entry in entries if entry.column == column]
            means = [statistics.mean(entry.values) for entry in own]
            spreads = [spread(entry.values) for entry in own]
            if own[0].row.isdigit():
                axes.errorbar(
                    [int(e.row) for e in own], means, spreads, marker="o", label=column
                )
                axes.set(xlabel="steps", ylim=(0, None))
                continue
            places = np.arange(len(own)) + 0.8 * ((i + 0.5) / len(columns) - 0.5)
            axes.barh(places, means, 0.8 / len(columns), xerr=spreads, label=column)
            if any(entry.article for entry in own):
                theirs = [entry.article for entry in own]
                axes.plot(
                    theirs,
                    places,
                    "k|",
                    markersize=10,
                    label=None if i else "the article",
                )
            axes.set_yticks(range(len(own)), [entry.row for entry in own])
            axes.set_ylim(len(own) - 0.5, -0.5)
        axes.set_title(name)
    drawing.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3
    )
    return drawing
