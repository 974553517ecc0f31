"""Every task at one size and at ten times it, and the command's start.

    python -m experiments.benchmarks.scaling --data_dir=DIR [TABLE or TASK ...]

Each task runs in a process of its own, on whatever devices JAX finds, with features
prepared. The larger data is the smaller one ten times over, with the same batches.
"""

import dataclasses
import functools
import multiprocessing
import pathlib
import resource
import subprocess
import sys
import tempfile
from typing import Any

import jax
import numpy as np
from absl import app

from experiments import pages
from experiments.benchmarks import measure, parsing, peers, tagging
from experiments.options import DATA_DIR
from hcjax._src.core.closure import closure
from hcjax._src.run import problems, training
from hcjax._src.run.problems import settings_of
from hcjax._src.training import batches

TABLES = ("scaling", "start")
# A named set for each task, and how many of its parts are taken.
SETS = {
    "sequence": ("hw_small", 626),
    "grid": ("scene", 30),
    "graph": ("webkb", 3),
    "multilabel": ("yeast", 1500),
    "parse": ("wolof_parse", 100),
    "entity_relation": ("conll04", 200),
    "matching": ("xlwa_es", 100),
    "transduce": ("g2p_dutch", 500),
}
BRIEF = {"epochs": 2, "ranker_epochs": 2, "folds": 2, "patience": 0}
HEADER = ["", "Units", "Compiling, s", "Training, s", "Thousand units a second", "GB"]


def sample(task: str, data_dir: str | None) -> Any:
    data = problems.load(SETS[task][0], data_dir)[0].train
    return data.select(np.arange(len(data)) < SETS[task][1])


def ours(task: str, data_dir: str | None) -> list[list[Any]]:
    """Training is timed warm, and ten times on the smaller data, as short runs vary."""
    data, rows = sample(task, data_dir), []
    problem = training.fitted(training.reader(settings_of(task, **BRIEF)), data)
    prepared, key = training.Prepared.of(problem, data), jax.random.key(0)
    recipe = prepared.recipe()
    compiling = measure.once(recipe.train, key, prepared.data).compiling
    for times in (1, 10):
        examples = batches.merge(prepared.data * times)
        runs = [measure.once(recipe.train, key, examples) for _ in range(10 // times)]
        run = closure(type(recipe).predict, recipe, runs[0].value)
        inputs = [x for x, _ in examples]
        decoding = measure.warm(batches.apply, run, inputs, repeats=3)
        units, usage = times * prepared.units, resource.getrusage(resource.RUSAGE_SELF)
        compiling += runs[0].compiling + decoding.compiling
        speed = units / decoding.seconds / 1000
        seconds = float(np.mean([each.seconds - each.compiling for each in runs]))
        rows.append(
            [f"`{task}`", units, compiling, seconds, speed, usage.ru_maxrss / 2**20]
        )
    return rows


def taggers(data_dir: str | None, folder: str) -> list[list[Any]]:
    small, rows = sample("sequence", data_dir).corpus, []
    for name, (peer, *_) in tagging.candidates(folder).items():
        for corpus in (small, tagging.repeated(small, 10)):
            seconds = measure.once(peer.learn, peer.prepare_training(corpus)).seconds
            peer.load()
            idle = measure.warm(peer.idle).seconds if hasattr(peer, "idle") else 0
            timed = measure.warm(peer.decode, peer.prepare(corpus), repeats=3)
            units = len(corpus.labels)
            rows.append(
                [name, units, "", seconds, units / (timed.seconds - idle) / 1000, ""]
            )
    return rows


def parsers(data_dir: str | None, folder: str) -> list[list[Any]]:
    rows = []
    for times in (1, 10):
        sentences = sample("parse", data_dir).items * times
        (place := pathlib.Path(folder, str(times))).mkdir()
        made = measure.once(parsing.DepParser, place, "-b 24", sentences)
        peer, units = made.value, sum(len(s.words) for s in sentences)
        idle = measure.warm(peer.decode, peer.prepare([]), repeats=3).seconds
        seconds = measure.warm(peer.decode, peer.prepare(sentences), repeats=3).seconds
        speed = units / (seconds - idle) / 1000
        rows.append(["Vowpal Wabbit", units, "", made.seconds, speed, ""])
    return rows


def lengths_and_start(data_dir: str | None, folder: str) -> list[list[Any]]:
    """With a tagger of English that was trained briefly."""
    ((train, _, test),) = problems.load("ewt_pos", data_dir)
    model, rows = training.train(settings_of(epochs=1, folds=1), train), []
    for size in (10_000, 100_000):
        corpus = train.corpus.select(train.corpus.starts < size)
        corpus = dataclasses.replace(corpus, lengths=corpus.lengths.sum(keepdims=True))
        timed = measure.warm(model.predict, dataclasses.replace(train, corpus=corpus))
        rows.append([f"One sequence of {size:,} tokens", timed.seconds])

    model.save(f"{folder}/model")
    pathlib.Path(folder, "in").write_text("\n".join(test.lines[: test.lines.index("")]))
    commands = {
        "`import jax, flax.linen`": ["-c", "import jax, flax.linen"],
        "`hcjax predict`, one sentence": [
            *("-m", "hcjax", "predict", f"--model={folder}/model"),
            *(f"--input={folder}/in", f"--output={folder}/out"),
        ],
    }
    return rows + measure.by_turns(
        {
            name: functools.partial(subprocess.check_call, [sys.executable, *words])
            for name, words in commands.items()
        }
    )


def decoders(data_dir: str | None, folder: str) -> list[list[Any]]:
    """Default HC-Search and CRFsuite's Viterbi, on all of `hw_small`'s test set."""
    ((train, _, test),) = problems.load("hw_small", data_dir)
    model, peer = training.train(settings_of(), train), peers.CrfSuite(folder, "ap")
    peer.learn(peer.prepare_training(train.corpus))
    peer.load()
    arrays, items = model.problem.arrays(test, "predict"), peer.prepare(test.corpus)
    calls = {
        "HC-Search, 47,535 letters": lambda: model.decode(arrays),
        "CRFsuite's decoder, the same": lambda: peer.decode(items),
    }
    return measure.by_turns(calls, repeats=21)


def main(arguments: list[str]) -> None:
    data_dir, rows = DATA_DIR.value, []
    others = {"sequence": taggers, "parse": parsers}
    some = [name for name in arguments[1:] if name in SETS]
    pages.begin(arguments[1:], [*TABLES, *SETS], part=" ".join(some))
    names = arguments[1:] or TABLES
    with tempfile.TemporaryDirectory() as folder:
        for task in SETS if "scaling" in names else some:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                rows += pool.apply(ours, (task, data_dir))
            rows += others[task](data_dir, folder) if task in others else []
        if rows:
            measure.table("scaling", HEADER, rows)
        if "start" in names:
            rows = decoders(data_dir, folder) + lengths_and_start(data_dir, folder)
            measure.table("start", ["", "Seconds"], rows)


if __name__ == "__main__":
    app.run(main)
