"""The warm speed of saved models and of their policies, with features prepared.

python -m experiments.benchmarks.prediction --data_dir=DIR WORKDIR ...

Each WORKDIR is one that `hcjax train --dataset=NAME` wrote.
"""

from absl import app

from experiments.benchmarks import measure
from experiments.options import DATA_DIR
from hcjax._src.cli import options
from hcjax._src.run import catalogue, predictor


def row(workdir: str) -> list[object]:
    """Patches, nodes, tokens, or else whole examples a second, in thousands."""
    name = str(
        options.parse(["train", f"--flagfile={workdir}/flags.txt"]).files.dataset
    )
    model = predictor.load(f"{workdir}/model.hcjax")
    settings = model.problem.settings
    test = catalogue.load(name, DATA_DIR.value)[(settings.split or 1) - 1].test
    cells: list[object] = [f"`{name}`"]
    for each in (model.changed(algorithm=settings.policy_name), model):
        timed = measure.warm(
            each.decode, each.problem.arrays(test, "predict"), repeats=3
        )
        size = timed.value.size if settings.task == "grid" else len(timed.value)
        cells.append(size / timed.seconds / 1000)
    return [*cells, timed.compiling]


def main(arguments: list[str]) -> None:
    header = ["", "Policy, k/s", "With search, k/s", "Compiling, s"]
    measure.table(header, [row(workdir) for workdir in arguments[1:]])


if __name__ == "__main__":
    app.run(main)
