"""A trained model of sequences: from a corpus to labels and figures."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.space import take
from hcjax._src.core.types import NONE, Params, Tokens
from hcjax._src.data import files, padding, spans
from hcjax._src.data.columns import Layout
from hcjax._src.data.corpus import Corpus
from hcjax._src.learning import batches
from hcjax._src.pipeline import model_file
from hcjax._src.pipeline.recipe import Recipe
from hcjax._src.pipeline.sequence_recipe import Report, Workload, sequence_recipe
from hcjax._src.pipeline.settings import Settings
from hcjax._src.pipeline.vocabulary import Vocabulary

_LEAST_DEV = 50  # sequences: fewer would stop training by chance
_log = logging.getLogger("hcjax")


@dataclasses.dataclass(frozen=True)
class Tagger:
    """A model, with the format and the layout of the file that trained it."""

    settings: Settings
    vocabulary: Vocabulary
    params: Params
    format: str | None = None
    layout: Layout = Layout()  # noqa: RUF009

    @functools.cached_property
    def recipe(self) -> Recipe:
        return sequence_recipe(self.settings, self.vocabulary)

    def predict(self, corpus: Corpus) -> list[str]:
        """A label for each token. Any labels of the corpus are not read."""
        return self.decode(self.prepare(corpus))

    def prepare(self, corpus: Corpus) -> tuple[list[padding.Rows], list[Tokens]]:
        """The first half of `predict`: where the tokens lie, and their features."""
        buckets = self._buckets(corpus)
        return buckets, self.vocabulary.inputs(corpus, buckets)

    def decode(self, prepared: tuple[list[padding.Rows], list[Tokens]]) -> list[str]:
        """The second half of `predict`."""
        buckets, inputs = prepared
        outputs = batches.apply(
            closure(Recipe.predict, self.recipe, self.params), inputs
        )
        return self._names(padding.scatter(buckets, outputs))

    def evaluate(self, corpus: Corpus) -> dict[str, float]:
        """Figures on a labelled corpus, as percentages. Losses are for 100 tokens."""
        if "L" in self.settings.roles:
            _log.info("%s-Search sees the gold labels", self.settings.roles)
        truth = self.vocabulary.number(corpus.labels)
        self._warn_of(corpus, truth)
        buckets = self._buckets(corpus)
        examples = self.vocabulary.examples(
            dataclasses.replace(corpus, weights=None), buckets
        )
        run = closure(
            Recipe.diagnose, self.recipe, self.params, roles=self.settings.roles
        )
        outputs, initials, *losses = zip(*batches.apply(run, examples), strict=True)
        known = truth != NONE

        def figures(outputs: Sequence[np.ndarray]) -> dict[str, float]:
            labels = padding.scatter(buckets, outputs)
            found = {"error": 100 * float((labels != truth)[known].mean())}
            if self.vocabulary.scheme:
                guess = np.where(known, self._names(labels), "O").tolist()
                gold = [label or "O" for label in corpus.labels]
                found["span_f1"] = spans.f1(corpus.split(guess), corpus.split(gold))
            return found

        total, _, generation, selection = (
            100 * float(np.concatenate(loss).sum(dtype=float) / known.sum())
            for loss in losses
        )
        found = figures(outputs)
        return {
            **found,
            "accuracy": 100 - found["error"],
            **{f"policy_{name}": value for name, value in figures(initials).items()},
            "generation_loss": generation,
            "selection_loss": selection,
            "loss": total,
        }

    def save(self, path: files.Path) -> None:
        """Writes the model file."""
        layout = {**vars(self.layout), "dense": list(self.layout.dense)}
        model = {
            "settings": vars(self.settings),
            "vocabulary": self.vocabulary.to_dict(),
            "params": self.params,
            "input": {"format": self.format, **layout},
        }
        model_file.write(path, model)

    def _buckets(self, corpus: Corpus) -> list[padding.Rows]:
        # A search spends its steps on one example, so only a policy takes packed rows.
        if self.settings.searches or self.settings.roles == "LL":
            return padding.bucket(corpus.lengths)
        return padding.pack(corpus.lengths, gap=1, cut=False)

    def _names(self, labels: np.ndarray) -> list[str]:
        return np.array(self.vocabulary.labels, object)[labels].tolist()

    def _warn_of(self, corpus: Corpus, truth: np.ndarray) -> None:
        if (truth == NONE).any():
            _log.warning(
                "%d tokens have no label, and are not scored", (truth == NONE).sum()
            )
        unseen = np.flatnonzero(truth == len(self.vocabulary.labels))
        if len(unseen):
            names = ", ".join(
                sorted({str(corpus.labels[i]) for i in unseen.tolist()})[:10]
            )
            _log.warning(
                "%d tokens count as wrong, since training never saw their label: %s",
                len(unseen),
                names,
            )


def hold_out(corpus: Corpus, settings: Settings) -> tuple[Corpus, Corpus | None]:
    """Parts the training data into what trains and what stops training early."""
    size = round(settings.holdout * len(corpus.lengths))
    if size < _LEAST_DEV or not settings.patience:
        return corpus, None
    held = np.random.default_rng(settings.seed).permutation(len(corpus.lengths)) < size
    return corpus.select(~held), corpus.select(held)


class Prepared(NamedTuple):
    """Training and development data as arrays."""

    vocabulary: Vocabulary
    data: list[Any]
    dev: list[Any] | None

    def recipe(self, settings: Settings, report: Report | None = None) -> Recipe:
        """The recipe, with batches and epochs that suit this much data."""
        tokens = sum(int(x.mask.sum()) for x, _ in self.data)
        workload = Workload(batches.count(self.data), tokens)
        return sequence_recipe(settings, self.vocabulary, workload, report)


def train(
    settings: Settings,
    corpus: Corpus,
    dev: Corpus | None = None,
    report: Report | None = None,
) -> Tagger:
    """Trains a model on a labelled corpus. `dev` serves to stop early."""
    return learn(settings, prepare(settings, corpus, dev), report)


def prepare(settings: Settings, corpus: Corpus, dev: Corpus | None) -> Prepared:
    """The first half of `train`."""
    vocabulary = Vocabulary.fit(corpus, settings)
    orders = (settings.order, settings.heuristic_order or 0, settings.input_order)
    gap = max(*orders, 1) if settings.searches else 1  # no n-gram spans it

    def examples(corpus: Corpus) -> list[Any]:
        return vocabulary.examples(corpus, padding.for_training(corpus.lengths, gap))

    held_out = examples(dev) if dev is not None and settings.patience else None
    return Prepared(vocabulary, examples(corpus), held_out)


def learn(
    settings: Settings, prepared: Prepared, report: Report | None = None
) -> Tagger:
    """The second half of `train`."""
    (key,) = batches.keys(np.random.default_rng(settings.seed), 1)
    params = prepared.recipe(settings, report).train(key, prepared.data, prepared.dev)
    return Tagger(settings, prepared.vocabulary, params)


def load(path: files.Path) -> Tagger:
    """Reads a model file that `Tagger.save` wrote."""
    model = model_file.read(path)
    if "settings" not in model:
        raise InputError(f"{path}: this model has a task of its own; use `hcjax.load`")
    settings, vocabulary = (
        Settings(**model["settings"]),
        Vocabulary.from_dict(model["vocabulary"]),
    )
    source = model["input"]
    layout = Layout(source["token"], source["label"], tuple(source["dense"]))

    dense = None if vocabulary.scales is None else vocabulary.scales[None]
    sample = Corpus(np.array([1]), [None], dense=dense)
    (x,) = vocabulary.inputs(sample, padding.bucket(sample.lengths))
    recipe = sequence_recipe(settings, vocabulary)
    params = model_file.fitting(path, model["params"], recipe, take(x, 0))
    return Tagger(settings, vocabulary, params, source["format"], layout)
