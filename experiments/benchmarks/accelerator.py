"""Checks the device against a CPU, and times it as the batch grows.

    python -m experiments.benchmarks.accelerator [TABLE ...]

It needs no data, downloads or extras: the models are the small ones of the tests.
"""

import multiprocessing
import pathlib
from typing import Any

import jax
import numpy as np
from absl import app

import hcjax
from experiments import pages
from experiments.benchmarks import measure, scoring
from hcjax._src.io import model_file
from hcjax._src.run import answers, predictor, training

TABLES = ("agreement", "batches")
MODELS = pages.ROOT / "tests" / "saved" / str(model_file.VERSION)
_LENGTH, _LONGEST = 32, 0.25  # tokens; and seconds of a call, past which none grows
_TOLERANCE = 0.05  # an accelerator multiplies matrices at a lower precision


def results(folder: pathlib.Path) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """A search's answers and their costs, and a briefly trained policy's weights."""
    model, path = predictor.load(folder), next(folder.glob("input*"))
    data = model.problem.read(str(path / "nodes.csv" if path.is_dir() else path), True)
    firsts = [own[0] for own in answers.answer(model, data, size=1).lists or []]
    brief = {"epochs": 2, "dropout": 0.0, "optimizer": "sgd", "learning_rate": 0.01}
    problem = model.changed(algorithm="recurrent", **brief).problem
    params = training.Prepared.of(problem, data).train().params["policy"]
    weights = np.concatenate([np.ravel(each) for each in jax.tree.leaves(params)])
    return [y for y, _ in firsts], np.array([cost for _, cost in firsts]), weights


def _on_cpu() -> None:
    jax.config.update("jax_platforms", "cpu")


def agreement(folders: list[pathlib.Path]) -> list[list[Any]]:
    """The CPU's share is done meanwhile, by another process."""

    def gap(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.linalg.norm(a - b) / max(np.linalg.norm(b), 1.0))

    rows = []
    with multiprocessing.get_context("spawn").Pool(1, _on_cpu) as pool:
        for folder, theirs in zip(folders, pool.imap(results, folders), strict=True):
            ours = results(folder)
            same = sum(a == b for a, b in zip(ours[0], theirs[0], strict=True))
            gaps = [*map(gap, ours[1:], theirs[1:])]
            passes = same == len(ours[0]) and max(gaps) < _TOLERANCE
            cells = [f"{same} of {len(ours[0])}", *(f"{g:.0e}" for g in gaps)]
            rows.append([f"`{folder.name}`", *cells, "yes" if passes else "NO"])
    return rows


def batches() -> list[list[Any]]:
    """Full LDS under second-order H and C, and imitation by a linear policy."""
    rows, (space, rankers) = [], scoring.random_models()
    task, key = hcjax.tasks.sequence(scoring.LABELS), jax.random.key(0)
    module = hcjax.models.SequencePolicy(scoring.LABELS)
    for size in 4 ** np.arange(1, 8):
        x = scoring.random_inputs(size, _LENGTH)
        searching = measure.warm(scoring.predict, jax.device_put(x), space, rankers)
        labels = x.dense[..., : scoring.LABELS].argmax(axis=-1).astype(np.int32)
        data = x, hcjax.Gold(labels, np.ones(labels.shape, np.float32))
        data = jax.tree.map(lambda a: np.concatenate([a] * 8), data)
        learner = hcjax.Learner(module, epochs=4, batch_size=int(size))
        learning = measure.warm(
            lambda: hcjax.learn_policy(key, data, task=task, learner=learner),  # noqa: B023
            repeats=3,
        )
        candidates = size * _LENGTH * (scoring.LABELS - 1) * scoring.STEPS
        speeds = candidates / searching.seconds, 32 * size * _LENGTH / learning.seconds
        rows.append([f"{size:,}", *(float(speed / 1e6) for speed in speeds)])
        if max(searching.seconds, learning.seconds / 4) > _LONGEST:
            break
    return rows


def main(arguments: list[str]) -> None:
    names, failed = arguments[1:] or list(TABLES), False
    pages.begin(names, TABLES)
    if "agreement" in names:
        rows = agreement(sorted(MODELS.iterdir()))
        header = ["", "Equal answers", "Gap in costs", "Gap in weights", "Passes"]
        measure.table("agreement", header, rows)
        failed = any(row[-1] != "yes" for row in rows)
    if "batches" in names:
        header = ["Sequences in a batch", "M candidates a second"]
        measure.table("batches", [*header, "Training, M tokens a second"], batches())
    if failed:
        raise SystemExit("Some results are not the CPU's")


if __name__ == "__main__":
    app.run(main)
