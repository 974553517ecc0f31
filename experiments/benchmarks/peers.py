"""CRFsuite and Vowpal Wabbit, on the features that hcjax uses by default.

Both run on one thread; Vowpal Wabbit parses on a second.
"""

import functools
import itertools
import pathlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pycrfsuite
import vowpalwabbit

from hcjax._src.io.corpus import Corpus
from hcjax._src.io.features import shapes
from hcjax._src.tasks.sequence.vocabulary import FEW_NUMBERS

Items = list[list[list[str]]]  # for each sequence and token, the features that are on

_RESERVED = str.maketrans({":": "∶", "|": "¦", " ": "_", "\\": "＼"})  # noqa: RUF001


def items(corpus: Corpus) -> Items:
    """Bits, or the form, a lower-cased window of 2, affixes up to 4 and shapes."""
    if corpus.dense is not None:
        rows = corpus.windows(corpus.dense, 2 * (corpus.dense.shape[1] <= FEW_NUMBERS))
        names = np.array([f"p{i}" for i in range(rows.shape[1])], object)
        return corpus.split([["bias", *names[row > 0]] for row in rows])

    @functools.cache  # once for each word type, as hcjax does it
    def of(word: str) -> tuple[list[str], list[str], list[str]]:
        shape, word = shapes([word])[0].translate(_RESERVED), word.translate(_RESERVED)
        lower, sizes = word.lower(), range(1, min(len(word), 4) + 1)
        own = [f"p={lower[:n]}" for n in sizes] + [f"s={lower[-n:]}" for n in sizes]
        window = [f"l{offset}={lower}" for offset in range(5)]
        return ["bias", f"w={word}", *own], window, [f"h{o}={shape}" for o in range(3)]

    def sentence(words: Sequence[str]) -> list[list[str]]:
        z = [of(word) for word in ("", "", *words, "", "")]
        return [
            [
                *c[0],
                a[1][0],
                b[1][1],
                c[1][2],
                d[1][3],
                e[1][4],
                b[2][0],
                c[2][1],
                d[2][2],
            ]
            for a, b, c, d, e in zip(z, z[1:], z[2:], z[3:], z[4:], strict=False)
        ]

    return [sentence(words) for words in corpus.split(corpus.fields["word"])]


def shuffled(corpus: Corpus) -> list[tuple[list[list[str]], Sequence[str]]]:
    """The training sequences and their labels, in a random order."""
    pairs = list(zip(items(corpus), corpus.split(corpus.labels), strict=True))
    return [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))]


class CrfSuite:
    """A first-order chain. `prepare` is what comes before learning or decoding."""

    def __init__(self, folder: str, algorithm: str, **settings: Any) -> None:
        self.path, self.algorithm, self.settings = f"{folder}/crf", algorithm, settings
        self.tagger = pycrfsuite.Tagger()

    def prepare_training(self, corpus: Corpus) -> pycrfsuite.Trainer:
        trainer = pycrfsuite.Trainer(self.algorithm, self.settings, verbose=False)
        for features, labels in shuffled(corpus):
            trainer.append(features, labels)
        return trainer

    def learn(self, trainer: pycrfsuite.Trainer) -> None:
        trainer.train(self.path)

    def load(self) -> None:
        self.tagger.open(self.path)

    def prepare(self, corpus: Corpus) -> list[pycrfsuite.ItemSequence]:
        return [pycrfsuite.ItemSequence(sequence) for sequence in items(corpus)]

    def decode(self, prepared: list[pycrfsuite.ItemSequence]) -> list[str]:
        return [label for sequence in prepared for label in self.tagger.tag(sequence)]


class VowpalWabbit:
    """`--search_task sequence`, driven through its own files."""

    def __init__(self, folder: str, flags: str) -> None:
        self.folder, self.flags = pathlib.Path(folder), flags
        self.labels: list[str] = []

    def prepare_training(self, corpus: Corpus) -> pathlib.Path:
        self.labels = sorted(set(map(str, corpus.labels)))
        number = {label: i for i, label in enumerate(self.labels, 1)}
        pairs = [(x, [number[label] for label in y]) for x, y in shuffled(corpus)]
        return self._write("train", pairs)

    def learn(self, path: pathlib.Path) -> None:
        task = f"--search {len(self.labels)} --search_task sequence --holdout_off"
        self._run(f"-d {path} -k -c -f {self.folder}/model {task} {self.flags}")

    def load(self) -> None:
        """Nothing: each run loads the model, and `idle` measures that."""

    def prepare(self, corpus: Corpus) -> pathlib.Path:
        return self._write("test", [(x, [""] * len(x)) for x in items(corpus)])

    def decode(self, path: pathlib.Path) -> list[str]:
        self._run(f"-t -i {self.folder}/model -d {path} -p {self.folder}/out")
        numbers = (self.folder / "out").read_text().split()
        return [self.labels[int(number) - 1] for number in numbers]

    def idle(self) -> None:
        self.decode(self._write("empty", []))

    def _write(self, name: str, pairs: Sequence[tuple[Any, Any]]) -> pathlib.Path:
        lines = (
            [*(f"{y} |f {' '.join(x)}\n" for x, y in zip(*pair, strict=True)), "\n"]
            for pair in pairs
        )
        (self.folder / name).write_text("".join(itertools.chain(*lines)), "utf-8")
        return self.folder / name

    def _run(self, flags: str) -> None:
        vowpalwabbit.Workspace(f"--quiet {flags}").finish()


def tuned(candidates: Sequence[Any], train: Corpus, dev: Corpus) -> Any:
    """The candidate that makes the fewest errors on development data."""

    def errors(peer: Any) -> int:
        peer.learn(peer.prepare_training(train))
        peer.load()
        labels = peer.decode(peer.prepare(dev))
        return sum(a != b for a, b in zip(labels, dev.labels, strict=True))

    return min(candidates, key=errors) if len(candidates) > 1 else candidates[0]
