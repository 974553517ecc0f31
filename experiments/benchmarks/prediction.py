"""The warm speed of models and of their policies, with features prepared.

    python -m experiments.benchmarks.prediction --data_dir=DIR [TABLE ...] [WORKDIR ...]

A TABLE times the accuracy tables' models of seed 0, and trains any that is not kept. A
WORKDIR is one that `hcjax train --dataset=NAME` wrote.
"""

import pathlib

from absl import app

from experiments import accuracy, pages, runs
from experiments.benchmarks import measure
from experiments.options import DATA_DIR
from hcjax._src.cli import options
from hcjax._src.run import predictor, problems

TABLES = {
    "predict_structures": ("scene", "webkb", "cora", "yeast", "mulan_scene", "bibtex"),
    "predict_decoders": (
        *("ewt_parse", "wolof_parse", "conll04"),
        *("xlwa_es", "g2p_french", "g2p_dutch"),
    ),
}
HEADER = ["", "Policy, a second", "HC-Search, a second", "Compiling, s"]


def row(workdir: str | pathlib.Path) -> list[object]:
    """Patches, nodes, tokens, or else whole examples a second."""
    name = str(
        options.parse(["train", f"--flagfile={workdir}/flags.txt"]).files.dataset
    )
    model = predictor.load(f"{workdir}/model.hcjax")
    settings = model.problem.settings
    test = problems.load(name, DATA_DIR.value)[(settings.split or 1) - 1].test
    cells: list[object] = [f"`{name}`"]
    for each in (model.changed(algorithm=settings.policy_name), model):
        timed = measure.warm(
            each.decode, each.problem.arrays(test, "predict"), repeats=3
        )
        size = timed.value.size if settings.task == "grid" else len(timed.value)
        cells.append(f"{size / timed.seconds:,.0f}")
    return [*cells, timed.compiling]


def main(arguments: list[str]) -> None:
    names = arguments[1:] or list(TABLES)
    folders = [name for name in names if name not in TABLES]
    pages.begin(part=" ".join(folders))
    tables = {
        name: [runs.folder(accuracy.job_of(each), "0") for each in TABLES[name]]
        for name in names
        if name in TABLES
    }
    for name, workdirs in {**tables, "Work folders": folders}.items():
        if workdirs:
            measure.table(name, HEADER, [*map(row, workdirs)])


if __name__ == "__main__":
    app.run(main)
