"""The tutorial's plot of accuracy against training time, with the real peers on it.

    python -m experiments.benchmarks.learning_curves --data_dir=DIR --workdir=DIR

Each point is a run from the start on `ewt_pos`, with features prepared. Times include
compiling. The points and the plot are kept, and no point is repeated.
"""

import functools
import json
import tempfile
from collections.abc import Callable
from typing import Any

import jax
from absl import app
from matplotlib.figure import Figure

from experiments import pages
from experiments.benchmarks import measure, peers
from experiments.options import DATA_DIR
from hcjax._src.io import files
from hcjax._src.run import problems, training
from hcjax._src.run.problems import settings_of

TABLES = ("learning_curves",)
_VW = "-b 24 --search_rollin learn --search_rollout none --search_history_length 2"
Point = tuple[float, list[str]]  # the seconds of training, and the test labels


def ours(algorithm: str, passes: int, train: Any, test: Any) -> Point:
    jax.clear_caches()
    settings = settings_of(algorithm=algorithm, epochs=passes)
    problem = training.fitted(training.reader(settings), train)
    prepared = training.Prepared.of(problem, train)
    timed = measure.once(lambda: [prepared.train()])
    return timed.seconds, timed.value[0].predict(test)


def theirs(
    make: Callable[[str, int], Any], passes: int, train: Any, test: Any
) -> Point:
    with tempfile.TemporaryDirectory() as folder:
        peer = make(folder, passes)
        timed = measure.once(peer.learn, peer.prepare_training(train.corpus))
        peer.load()
        return timed.seconds, peer.decode(peer.prepare(test.corpus))


def _crfsuite(algorithm: str, folder: str, passes: int, **settings: Any) -> Any:
    return peers.CrfSuite(folder, algorithm, max_iterations=passes, **settings)


_PEERS = {
    "CRFsuite, L-BFGS": (functools.partial(_crfsuite, "lbfgs", c2=0.1), (10, 30, 100)),
    "CRFsuite, perceptron": (functools.partial(_crfsuite, "ap"), (1, 3, 10)),
    "Vowpal Wabbit": (
        lambda folder, n: peers.VowpalWabbit(folder, f"{_VW} --passes {n}"),
        (1, 2, 5),
    ),
}
SYSTEMS = {
    **{
        f"hcjax, {name}": (functools.partial(ours, name), (1, 3))
        for name in ("hc_search", "dagger", "crf", "ssvm")
    },
    **{n: (functools.partial(theirs, make), at) for n, (make, at) in _PEERS.items()},
}


def main(_: list[str]) -> None:
    pages.begin()
    ((train, _, test),) = problems.load("ewt_pos", DATA_DIR.value)
    path = pages.kept() / "learning_curves.json"
    curves = json.loads(path.read_text()) if path.is_file() else {}
    for name, (run, budgets) in SYSTEMS.items():
        for passes in budgets:
            if str(passes) not in curves.setdefault(name, {}):
                seconds, labels = run(passes, train, test)
                accuracy = 100 - measure.error(labels, test.corpus.labels)
                curves[name][str(passes)] = [seconds, accuracy]
                pages.check_source()
                files.write_text(path, json.dumps(curves))

    drawing = Figure((7, 3.6), layout="constrained")
    axes = drawing.subplots()
    rows = []
    for name, points in curves.items():
        style = "s--" if name in _PEERS else "o-"
        axes.plot(*zip(*points.values(), strict=True), style, label=name)
        rows += [[name, passes, *point] for passes, point in points.items()]
    axes.set(xscale="log", xlabel="training, s", ylabel="accuracy, %", ylim=(92, None))
    axes.set_xticks([2, 5, 10, 20, 50], ["2", "5", "10", "20", "50"])
    axes.minorticks_off()
    drawing.legend(loc="outside right center")
    drawing.savefig(path.with_suffix(".png"), dpi=90)
    table = pages.markdown(["", "Passes", "Seconds", "Accuracy"], rows)
    pages.write("learning_curves", table, figure=path.with_suffix(".png"))


if __name__ == "__main__":
    app.run(main)
