"""Runs experiments of the article, or all of them if none is named.

    python -m experiments.article [--data_dir=DIR] [--publish] [NAME ...]

Each writes NAME.json, NAME.md and NAME.png in `--workdir`. Cells that are done are not
repeated, while the source is the same.
"""

import pathlib

from absl import app, flags

from experiments import pages
from experiments.article import report
from experiments.article.cells import Cells
from experiments.article.tables import DRAWN, EXPERIMENTS, SETS, TABLES
from experiments.options import DATA_DIR, SEEDS, WORKDIR
from hcjax._src.cli.main import cache_compilations

_DATASETS = flags.DEFINE_list("datasets", [], "The sets, in place of the manual's.")
_FOLDS = flags.DEFINE_list(
    "folds", ["0"], "Of handwriting: a run for each, and each seed."
)
_QUICK = flags.DEFINE_bool("quick", False, "Train briefly, on a few examples.")


def main(arguments: list[str]) -> None:
    given = [f"--{flag.name}" for flag in (_DATASETS, _FOLDS, _QUICK) if flag.present]
    pages.begin(_DATASETS.value, SETS)
    pages.begin(arguments[1:], TABLES, part=" ".join(given))
    cache_compilations()
    seeds, folds = (tuple(map(int, words)) for words in (SEEDS.value, _FOLDS.value))
    cells = Cells(pages.kept(), DATA_DIR.value, seeds, folds, _QUICK.value)
    for name in arguments[1:] or TABLES:
        sets = _DATASETS.value or TABLES[name]
        found = {each: list(EXPERIMENTS[name](cells, each)) for each in sets}
        if results := {each: entries for each, entries in found.items() if entries}:
            table = report.write(stem := pathlib.Path(WORKDIR.value, name), results)
            figure = stem.with_suffix(".png") if name in DRAWN else None
            pages.write(name, table, seeds, figure)


if __name__ == "__main__":
    app.run(main)
