"""Draws the README's picture from the published tables of search.

python -m experiments.gains
"""

import numpy as np
from absl import app
from matplotlib.figure import Figure

from experiments import pages

TABLES = ()
_SYSTEMS = {
    "Beam": ("A beam of 4", "|", "#555555"),
    "Ensemble": ("An ensemble of equal training cost", "x", "#d95f02"),
}


def removed(table: str) -> dict[str, dict[str, float]]:
    """By set and system, the share of the policy's errors that is gone."""
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in table.splitlines()
        if line.startswith("|")
    )
    found = {}
    for row in (dict(zip(header, cells, strict=True)) for cells in rows):
        if row["Policy"]:
            names = ["Policy", *_SYSTEMS, "HC-Search"]
            figures = np.array([float(row[name].split()[0]) for name in names])
            errors = figures if "error" in row["Figure"] else 100 - figures
            shares = 100 * (1 - errors / errors[0])
            found[row[""].strip("`")] = dict(zip(names, shares.tolist(), strict=True))
    return found


def main(_: list[str]) -> None:
    page = (pages.ROOT / "docs/results/accuracy.md").read_text("utf-8")
    found: dict[str, dict[str, float]] = {}
    for name, table in pages.BLOCK.findall(page):
        found |= removed(table) if name.startswith("search_") else {}
    sets = sorted(found, key=lambda name: found[name]["HC-Search"])
    figure = Figure(figsize=(7.5, 5), layout="constrained")
    axes = figure.subplots()
    own = [found[name]["HC-Search"] for name in sets]
    axes.barh(sets, own, color="#8fb8de", label="HC-Search")
    for system, (label, marker, colour) in _SYSTEMS.items():
        own = [found[name][system] for name in sets]
        axes.scatter(own, sets, marker=marker, color=colour, label=label, zorder=2)
    axes.axvline(0, color="black", linewidth=0.5)
    axes.set(xlabel="Share of the greedy policy's errors removed, %", ymargin=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(pages.ROOT / "docs/figures/gains.png", dpi=110)


if __name__ == "__main__":
    app.run(main)
