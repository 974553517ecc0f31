"""Runs experiments of the article, or all of them if none is named.

    python -m experiments.article --workdir=DIR [--data_dir=DIR] [NAME ...]

Each writes NAME.json, NAME.md and NAME.png. Cells that are done are not repeated.
"""

import pathlib

from absl import app, flags

from experiments.article import report
from experiments.article.cells import Cells
from experiments.article.tables import EXPERIMENTS, SETS
from experiments.options import DATA_DIR, SEEDS, WORKDIR
from hcjax._src.cli.main import cache_compilations

_DATASETS = flags.DEFINE_list("datasets", list(SETS), "The sets to run on.")
_FOLDS = flags.DEFINE_list(
    "folds", ["0"], "Of handwriting: a run for each, and each seed."
)
_QUICK = flags.DEFINE_bool("quick", False, "Train briefly, on a few examples.")


def main(arguments: list[str]) -> None:
    for names, known in [(arguments[1:], EXPERIMENTS), (_DATASETS.value, SETS)]:
        for name in set(names) - set(known):
            raise app.UsageError(f"{name} is not one of {', '.join(known)}")
    cache_compilations()
    seeds, folds = (tuple(map(int, words)) for words in (SEEDS.value, _FOLDS.value))
    cells = Cells(
        pathlib.Path(WORKDIR.value), DATA_DIR.value, seeds, folds, _QUICK.value
    )
    for name in arguments[1:] or EXPERIMENTS:
        found = {each: list(EXPERIMENTS[name](cells, each)) for each in _DATASETS.value}
        if results := {each: entries for each, entries in found.items() if entries}:
            print(
                f"{name}\n\n{report.write(cells.workdir / name, results)}", flush=True
            )


if __name__ == "__main__":
    app.run(main)
