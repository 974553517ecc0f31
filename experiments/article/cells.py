"""One trained model is a cell. Its figures are kept, so that none is trained twice."""

import dataclasses
import json
import pathlib
import statistics
import time
from typing import Any

import numpy as np

from experiments.accuracy import CONFIGS
from hcjax._src.cli import options
from hcjax._src.data import bitmaps, files
from hcjax._src.pipeline import advice, catalogue, predictor
from hcjax._src.pipeline.settings import Settings

QUICK = {"epochs": 1, "folds": 1, "steps": 2}
_QUICK_SIZE = 24  # examples on each side


@dataclasses.dataclass(frozen=True)
class Cells:
    """Attributes:
    workdir: keeps the figures.
    data_dir: as for `hcjax train`.
    seeds: a run for each.
    folds: of handwriting, a run for each; the other sets have one split.
    quick: trains briefly on a few examples, to see that everything runs.
    """

    workdir: pathlib.Path
    data_dir: str | None
    seeds: tuple[int, ...] = (0,)
    folds: tuple[int, ...] = (0,)
    quick: bool = False

    def __call__(self, name: str, key: str = "error", **changes: Any) -> list[float]:
        """A figure of each run of the flag file `name`, with some settings changed."""
        folds = self.folds if name.startswith("hw_") else (0,)
        return [
            self._run(name, fold, {**changes, "seed": seed})[key]
            for fold in folds
            for seed in self.seeds
        ]

    def _run(self, name: str, fold: int, changes: dict[str, Any]) -> dict[str, Any]:
        split = changes.pop("split", "usual")
        request = options.parse(["train", f"--flagfile={CONFIGS / name}.flags"])
        dataset = str(request.files.dataset)
        plain = Settings.of(catalogue.find(dataset).task, **request.settings)
        settings = plain.changed(**changes | (QUICK if self.quick else {}))
        words = [
            f"{k}={v}" for k, v in vars(settings).items() if v != getattr(plain, k)
        ]
        words += [split, f"fold={fold}", *["quick"] * self.quick]
        path = files.folder(self.workdir / name) / f"{','.join(words)}.json"
        if not path.is_file():
            figures = _measure(settings, *self._data(dataset, split, fold))
            files.write_text(path, json.dumps(figures))
        return json.loads(path.read_text())

    def _data(self, dataset: str, split: str, fold: int) -> tuple[Any, Any, Any]:
        train, dev, test = catalogue.load(dataset, self.data_dir)[0]
        if dataset.startswith("hw_"):
            train, test = _handwriting(train, dataset == "hw_small", split, fold)
        if self.quick:
            train, test = (
                d.select(np.arange(len(d)) < _QUICK_SIZE) for d in (train, test)
            )
        return train, dev, test


def _handwriting(part: Any, small: bool, split: str, fold: int) -> tuple[Any, Any]:
    """One fold against nine; or "halves" of five each; or so that "words" are unseen.

    There, a fifth of the distinct words are taken out of training and alone tested.
    """
    whole = dataclasses.replace(
        part, corpus=bitmaps.read_ocr(part.lines, part.layout)[0]
    )
    turn = (bitmaps.ocr_folds(whole.lines, whole.corpus) - fold) % 10
    trains = turn < 5 if split == "halves" else (turn == 0) == small
    if split != "words":
        return whole.select(trains), whole.select(~trains)
    words = ["".join(word) for word in whole.corpus.split(whole.corpus.labels)]
    unseen = np.isin(words, sorted(set(words))[fold % 5 :: 5])
    return whole.select(trains & ~unseen), whole.select(~trains & unseen)


def _measure(settings: Settings, train: Any, dev: Any, test: Any) -> dict[str, Any]:
    """The test figures under each of the roles that the experiments ask for."""
    if dev is None:
        train, dev = predictor.hold_out(train, settings)
    start = time.perf_counter()
    model = predictor.train(settings, train, dev)
    figures = {"train_seconds": time.perf_counter() - start, **model.evaluate(test)}
    if (
        settings.task == "sequence"
        and "e" in model.problem.vocabulary.labels
        and settings.roles == "HC"
    ):
        wrong = np.not_equal(model.predict(test), test.corpus.labels)
        vowels = np.isin(test.corpus.labels, [*"aeiou"])
        figures |= {
            "hamming_total": int(wrong.sum()),
            "vowel_consonant_total": int(wrong @ (2 + 2 * vowels)),
        }
    if settings.algorithm != "hc_search" or settings.roles != "HC":
        return figures

    arrays = model.problem.arrays(test, "predict")
    model.decode(arrays)
    start = time.perf_counter()
    model.decode(arrays)
    figures["milliseconds"] = 1000 * (time.perf_counter() - start) / len(test)
    for roles in ("HH", "CC"):
        found = model.changed(roles=roles).evaluate(test)
        figures |= {f"{roles}_{key}": value for key, value in found.items()}
    # The steps that search under the true loss takes to an output of none.
    arrays = model.problem.arrays(test, "evaluate")
    longest = max(gold.labels.shape[1] for gold in arrays.golds)
    losses = advice.anytime(model, arrays, "LL", strategy="greedy", steps=longest)
    return figures | {"target_depth": float((losses > 1e-5).sum(axis=1).mean())}


def spread(values: list[float]) -> float:
    """The standard deviation, or 0 for one run."""
    return statistics.stdev(values) if len(values) > 1 else 0.0
