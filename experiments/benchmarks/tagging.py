"""Training time, speed and error beside CRFsuite and Vowpal Wabbit, in one run.

    python -m experiments.benchmarks.tagging --dataset=hw_large --data_dir=DIR
    python -m experiments.benchmarks.tagging --dataset=ewt_pos --data_dir=DIR

"Prepared" leaves feature extraction out on every side, and "from tokens" counts it.
Reading the files and loading the models are never counted.
"""

import dataclasses
import resource
import tempfile
from typing import Any

import jax
import numpy as np
from absl import app, flags

from experiments import pages
from experiments.benchmarks import measure, peers
from experiments.options import DATA_DIR
from hcjax._src.io.corpus import Corpus
from hcjax._src.problem.arrays import arrays
from hcjax._src.run import problems, training
from hcjax._src.run.problems import settings_of
from hcjax._src.tasks.sequence.documents import Document

TABLES = ("tagging_hw_large", "tagging_ewt_pos")
_SETS = ["hw_large", "ewt_pos", "nettalk_stress", "nettalk_phoneme"]
_DATASET = flags.DEFINE_enum("dataset", "hw_large", _SETS, "The set.")
_TUNE = flags.DEFINE_bool(
    "tune", True, "Tune the peers; else take their first setting."
)

_HEADER = [
    "",
    "Error, %",
    "Training from tokens, s",
    "Training prepared, s",
    "of which compiling",
    "Its CPU time, s",
    "Tagging from tokens, k/s",
    "Tagging prepared, k/s",
    "Compiling the decoder, s",
]


def ours(
    algorithm: str, train: Document, dev: Document | None, test: Document
) -> list[Any]:
    """A row for hcjax with its default settings, from a cold start."""
    jax.clear_caches()
    settings = settings_of(algorithm=algorithm)
    if dev is None:
        train, dev = training.hold_out(train, settings)
    reader = training.reader(settings)
    preparing = measure.once(
        lambda: [training.Training.of(training.fitted(reader, train), train, dev)]
    )
    learning = measure.once(lambda: [preparing.value[0].train()])
    (model,), labels = learning.value, test.corpus.labels
    whole = measure.warm(model.predict, test)
    prepared = arrays(model.problem, test, "predict")
    decoding = measure.warm(lambda: model.search(prepared).predictions)
    return [
        f"hcjax {algorithm}",
        measure.error(np.concatenate(whole.value), labels),
        preparing.seconds + learning.seconds,
        learning.seconds,
        learning.compiling,
        learning.cpu,
        *(round(len(labels) / t.seconds / 1000) for t in (whole, decoding)),
        whole.compiling,
    ]


def theirs(name: str, peer: Any, train: Corpus, test: Corpus) -> list[Any]:
    """A row for a peer."""
    preparing = measure.once(lambda: [peer.prepare_training(train)])
    learning = measure.once(peer.learn, *preparing.value)
    peer.load()
    idle = measure.warm(peer.idle).seconds if hasattr(peer, "idle") else 0.0
    whole = measure.warm(lambda: peer.decode(peer.prepare(test)), repeats=3)
    decoding = measure.warm(peer.decode, peer.prepare(test), repeats=3)
    return [
        f"{name} `{getattr(peer, 'flags', None) or peer.settings}`",
        measure.error(whole.value, test.labels),
        preparing.seconds + learning.seconds,
        learning.seconds,
        "",
        learning.cpu,
        *(
            round(len(test.labels) / (t.seconds - idle) / 1000)
            for t in (whole, decoding)
        ),
        "",
    ]


def candidates(folder: str) -> dict[str, list[Any]]:
    """The settings among which each peer is tuned."""
    search = "-b 24 --passes 5 --search_rollin learn --search_rollout none"
    return {
        "CRFsuite L-BFGS": [
            peers.CrfSuite(folder, "lbfgs", max_iterations=100, c2=c2)
            for c2 in (1, 0.1)
        ],
        "CRFsuite perceptron": [peers.CrfSuite(folder, "ap", max_iterations=10)],
        "Vowpal Wabbit": [
            peers.VowpalWabbit(
                folder, f"{search} --search_history_length {h} -l {rate}"
            )
            for h in (2, 1)
            for rate in (0.5, 0.1)
        ],
    }


def repeated(corpus: Corpus, times: int) -> Corpus:
    """A corpus of dense features, so many times over."""
    return dataclasses.replace(
        corpus,
        lengths=np.tile(corpus.lengths, times),
        labels=list(corpus.labels) * times,
        dense=np.tile(corpus.dense, (times, 1)),
        lines=None,
    )


def main(_: list[str]) -> None:
    pages.begin(part="" if _TUNE.value else "--notune")
    ((train, dev, test),) = problems.load(_DATASET.value, DATA_DIR.value)
    if test.corpus.dense is not None:  # repeats would flatter features made by type
        times = -(-50_000 // len(test.corpus.labels))  # enough to steady a timing
        test = Document.of(
            repeated(test.corpus, times), test.path, test.format, test.layout
        )
    jax.devices()  # starts the backend
    rows = [ours(algorithm, train, dev, test) for algorithm in ("dagger", "hc_search")]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    parts = (train, dev) if dev else training.hold_out(train, settings_of())
    tuning = [part.corpus for part in parts]
    with tempfile.TemporaryDirectory() as folder:
        for name, choices in candidates(folder).items():
            peer = peers.tuned(choices if _TUNE.value else choices[:1], *tuning)
            rows.append(theirs(name, peer, train.corpus, test.corpus))
    memory = f"\nPeak memory before the peers ran: {peak:.2f} GB.\n"
    pages.write(f"tagging_{_DATASET.value}", pages.markdown(_HEADER, rows) + memory)


if __name__ == "__main__":
    app.run(main)
