"""The baseline of `xlwa_es`: the Hungarian algorithm on independent pair scores.

    python -m experiments.hungarian --data_dir=DIR

The classifiers get hcjax's own pair features. The classifier, and the score below
which a pair stays unmatched, are chosen on the development set.
"""

from typing import Any

import numpy as np
from absl import app
from scipy.optimize import linear_sum_assignment
from sklearn import ensemble, linear_model, neural_network

from experiments import pages
from experiments.benchmarks import measure
from experiments.options import DATA_DIR
from hcjax._src.run import problems, training
from hcjax._src.run.problems import settings_of

TABLES = ("hungarian",)
CLASSIFIERS = {
    "logistic regression": linear_model.LogisticRegression(max_iter=300),
    "32 hidden units": neural_network.MLPClassifier(
        32, batch_size=512, early_stopping=True, random_state=0
    ),
    "boosted trees": ensemble.HistGradientBoostingClassifier(random_state=0),
}
FLOORS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


def match(chances: np.ndarray, floor: float) -> list[tuple[int, int]]:
    """The one-to-one links whose chances exceed `floor` by the most in all."""
    gains = np.maximum(chances - floor, 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [(i, j) for i, j in zip(rows, columns, strict=True) if gains[i, j]]


def main(_: list[str]) -> None:
    pages.begin()
    ((train, dev, test),) = problems.load("xlwa_es", DATA_DIR.value)
    problem: Any = training.fitted(training.reader(settings_of("matching")), train)

    def features(pair: Any, training: bool = False) -> np.ndarray:
        planes = (problem.lexicon(pair, training) - problem.centres) / problem.scales
        return planes.reshape(-1, len(problem.scales)).astype(np.float32)

    x = np.concatenate([features(pair, True) for pair in train])
    y = [
        link in pair.links
        for pair in train
        for link in np.ndindex(len(pair.source), len(pair.target))
    ]

    def scores(classifier: Any, data: Any) -> list[float]:
        chances = [
            classifier.predict_proba(features(pair))[:, 1].reshape(len(pair.source), -1)
            for pair in data
        ]
        return [
            problem.metrics(data, [match(each, floor) for each in chances])["link_f1"]
            for floor in FLOORS
        ]

    rows = []
    for name, classifier in CLASSIFIERS.items():
        seconds = measure.once(classifier.fit, x, y).cpu
        best = int(np.argmax(tuning := scores(classifier, dev)))
        rows.append(
            [name, FLOORS[best], tuning[best], scores(classifier, test)[best], seconds]
        )
    measure.table("hungarian", ["", "Floor", "Dev F1", "Test F1", "CPU, s"], rows)


if __name__ == "__main__":
    app.run(main)
