"""`--task=sequence`."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hcjax._src.core import losses
from hcjax._src.core.errors import InputError, LineError
from hcjax._src.core.space import take
from hcjax._src.core.types import NONE, Loss, Tokens
from hcjax._src.io import padding, spans
from hcjax._src.io.corpus import Corpus
from hcjax._src.nn.encoders import KINDS
from hcjax._src.nn.whole import WholeRanker
from hcjax._src.problem.metrics import error_figures, warn_of_unseen
from hcjax._src.problem.problem import Arrays, Parts, TextProblem, Transition, Use
from hcjax._src.problem.reading import Reading
from hcjax._src.problem.settings import Settings
from hcjax._src.problem.view import View
from hcjax._src.tasks.sequence import documents, layouts
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.easy_first import easy_first_task
from hcjax._src.tasks.sequence.formats import bitmaps
from hcjax._src.tasks.sequence.formats.columns import Layout
from hcjax._src.tasks.sequence.model import (
    EasyFirstPolicy,
    SequencePolicy,
    SequenceRanker,
)
from hcjax._src.tasks.sequence.span_losses import Scheme, SpanErrors, SpanF1
from hcjax._src.tasks.sequence.task import sequence_task
from hcjax._src.tasks.sequence.vocabulary import Vocabulary

_MOST_WEIGHTS = 2**28


@dataclasses.dataclass(frozen=True)
class Sequences(TextProblem):
    """Attributes:
    vocabulary: the labels and the features.
    format, layout: of the training file.
    forbidden: the transitions that are ruled out, if prediction is constrained.
    """

    vocabulary: Vocabulary
    format: str
    layout: Layout
    forbidden: tuple[Transition, ...] | None = None

    PIECE = 2**21

    @classmethod
    def parse(
        cls, path: str, lines: list[str], reading: Reading, like: Any, labelled: bool
    ) -> Document:
        format = layouts.format_of(lines, reading, like.format if like else None)
        layout = layouts.flagged(
            reading, like._usual(format) if like else Layout(), lines
        )
        document = documents.parse(path, lines, format, layout)
        if like:
            document.check_features(like.vocabulary.columns)
        return document

    def settled(self, lines: list[str], reading: Reading) -> Reading:
        format = layouts.format_of(lines, reading, self.format)
        return dataclasses.replace(reading, format=format)

    def examples_in(self, lines: list[str], reading: Reading) -> tuple[int, int]:
        format = str(reading.format)
        try:
            layout = layouts.flagged(reading, self._usual(format), lines)
            return documents.FORMATS[format].examples_in(lines, layout)
        except LineError:  # `parse` will find it again, and name the file
            return 0, len(lines)

    @classmethod
    def fit(cls, data: Document, settings: Settings) -> Self:
        layouts.check_training(data, Layout())
        vocabulary = Vocabulary.fit(data.corpus, settings)
        return cls(settings, vocabulary, data.format, data.layout)

    def extended(self, data: Document) -> Self:
        layouts.check_training(data, self.layout)
        data.check_features(self.vocabulary.columns)
        vocabulary = self.vocabulary.extended(data.corpus, self.settings)
        for label in set(vocabulary.labels) - {"O"} if vocabulary.scheme else ():
            if spans.parse(label)[0] == "O":
                cause = f"the model's labels mark spans, and {label!r} does not"
                raise InputError(f"{data.path}: {cause}")
        latest: Any = data if data.lines else self  # the file that others are read like
        return type(self)(self.settings, vocabulary, latest.format, latest.layout)

    def constrained(self, forbidden: Sequence[Transition]) -> Self:
        return dataclasses.replace(self, forbidden=tuple(forbidden))

    @property
    def label_names(self) -> Sequence[str]:
        return self.vocabulary.labels

    def parts(self) -> Parts:
        s, labels = self.settings, self.vocabulary.labels
        history = s.history if s.sees_labels else 0
        follows = self.vocabulary.transitions(self.forbidden or ())
        sizes = (len(labels), len(self.vocabulary.featurizer.hashes))

        def check(outputs: int) -> None:
            weights = (sizes[1] + self.vocabulary.columns[1]) * outputs
            if weights > _MOST_WEIGHTS:
                raise InputError(
                    f"a module would have {weights:,} weights; lower --hash_bits,"
                    " --hidden or --input_order"
                )

        def ranker(order: int, input_order: int) -> SequenceRanker:
            check(s.hidden or (1 + len(labels)) ** (1 + input_order))
            return SequenceRanker(*sizes, order, input_order, **self.ranker_options)

        if {s.encoder, s.heuristic_encoder, s.cost_encoder} != {"linear"}:
            check(self.encoder_options["hidden"])
        check(s.hidden * (1 if s.shared_hidden else len(labels)) or len(labels))
        module = EasyFirstPolicy if s.easy_first else SequencePolicy
        policy = module(*sizes, history, **self.policy_options)
        whole = functools.partial(WholeRanker, num_labels=len(labels))
        rules: Any = {"loss": self._loss(), "transitions": follows}
        if s.easy_first:
            task = easy_first_task(len(labels), **rules)
            limits = {"time_steps": 4, "actions": 8}
            return Parts(task, policy, ranker, limits=limits, whole=whole)
        task = sequence_task(len(labels), history=history, **rules)
        return Parts(
            task, policy, ranker, width=None if task.chain else 32, whole=whole
        )

    def encoder(self, kind: str) -> Any:
        return KINDS[kind](
            len(self.vocabulary.featurizer.hashes), **self.encoder_options
        )

    def arrays(self, data: Document, use: Use) -> Arrays:
        corpus, vocabulary = data.corpus, self.vocabulary
        data.check_features(vocabulary.columns)
        if use == "evaluate":
            self._warn_of(corpus)
            corpus = dataclasses.replace(corpus, weights=None)
        buckets, starts = self._buckets(corpus, use), corpus.starts

        def collect(outputs: list[np.ndarray]) -> list[str]:
            names = np.array(vocabulary.labels, object)
            labels = names[padding.scatter(buckets, outputs)].tolist()
            if vocabulary.scheme and self.forbidden is None:  # windows may disagree
                for i in np.flatnonzero(corpus.lengths > padding.LONG):
                    whole = slice(starts[i], starts[i] + corpus.lengths[i])
                    labels[whole] = spans.repair(labels[whole], vocabulary.scheme)
            return labels

        inputs = vocabulary.inputs(corpus, buckets)
        owners = [rows.owners(corpus.examples) for rows in buckets]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        units = len(corpus.labels) - corpus.labels.count(None)
        return Arrays(inputs, owners, collect, vocabulary.golds(corpus, buckets), units)

    def view(self, data: Document) -> View:
        corpus, labels = data.corpus, self.vocabulary.labels
        places = np.arange(len(corpus.labels)) - corpus.starts[corpus.examples]
        words = (c for c in corpus.fields.values() if {*map(type, c)} == {str})
        names = next(words, None) or (1 + places).astype(str).tolist()

        def spell(predictions: Any) -> Any:
            return [*map(list, corpus.split(predictions))]

        def truth() -> Any:
            pairs = zip(
                self.vocabulary.number(corpus.labels), corpus.labels, strict=True
            )
            return spell([labels[k] if 0 <= k < len(labels) else y for k, y in pairs])

        def picture(example: int, _: Any) -> np.ndarray:
            assert corpus.dense is not None
            return bitmaps.drawn(corpus.dense[corpus.examples == example])

        lines = None if corpus.lines is None else corpus.lines[corpus.starts].tolist()
        return View(
            spell(names),
            spell,
            truth,
            None if self.settings.easy_first else labels,
            lines=lines,
            picture=picture if data.format == "ocr" else None,
        )

    def figures(self, data: Document, predictions: list[str]) -> dict[str, float]:
        corpus, number = data.corpus, self.vocabulary.number
        truth = number(corpus.labels)
        found = error_figures((number(predictions) != truth)[truth != NONE])
        if self.vocabulary.scheme:
            guess = np.where(truth != NONE, predictions, "O").tolist()
            gold = [label or "O" for label in corpus.labels]
            found["span_f1"] = spans.f1(corpus.split(guess), corpus.split(gold))
        return found

    def sample(self) -> Tokens:
        scales = self.vocabulary.scales
        corpus = Corpus(
            np.array([1]), [None], dense=None if scales is None else scales[None]
        )
        return take(
            self.vocabulary.inputs(corpus, padding.bucket(corpus.lengths))[0], 0
        )

    def to_dict(self) -> dict[str, Any]:
        vocabulary, layout = self.vocabulary.to_dict(), layouts.to_dict(self.layout)
        return {"vocabulary": vocabulary, "format": self.format, "layout": layout}

    @classmethod
    def from_dict(cls, settings: Settings, saved: dict[str, Any]) -> Self:
        vocabulary, layout = Vocabulary.from_dict(saved["vocabulary"]), saved["layout"]
        return cls(settings, vocabulary, saved["format"], layouts.from_dict(layout))

    def _usual(self, format: str) -> Layout:
        """The layout of a file to use the model on, unless flags say."""
        layout = self.layout if format == self.format else Layout()
        words = sum(name.startswith("column") for name in self.vocabulary.columns[0])
        return dataclasses.replace(
            layout, unlabelled=self.layout.unlabelled, needed=words
        )

    def _buckets(self, corpus: Corpus, use: Use) -> list[padding.Rows]:
        s, lengths = self.settings, corpus.lengths
        if use == "train" and corpus.weights is not None and np.ptp(corpus.weights):
            return padding.for_training(lengths, None)  # a row has one importance
        if use == "train":  # no n-gram spans a gap
            orders = (s.order, s.heuristic_order or 0, s.input_order)
            spans_gaps = s.searches or s.algorithm == "cascades"
            return padding.for_training(lengths, max(*orders, 1) if spans_gaps else 1)
        if self.forbidden is not None:  # windows could break one where they meet
            return padding.bucket(lengths)
        # Sequences share a row only where that changes neither results nor the time.
        if s.searches or s.roles == "LL" or s.easy_first or s.algorithm == "cascades":
            return padding.for_search(lengths)
        return padding.pack(lengths, gap=1, cut=False)

    def _loss(self) -> Loss:
        s, labels, scheme = self.settings, self.label_names, self.vocabulary.scheme
        name = s.loss or ("span_errors" if scheme else "hamming")
        if name == "hamming":
            return losses.hamming
        if name == "vowel_consonant":
            return losses.vowel_consonant(labels)
        if scheme is None:
            raise InputError(
                f"--loss={name} needs labels that mark spans, such as B-PER"
            )
        roles, kinds = zip(*map(spans.parse, labels), strict=True)
        marks = Scheme("".join(roles), tuple(map(kinds.index, kinds)))
        return SpanF1(marks) if name == "span_f1" else SpanErrors(marks, s.miss_cost)

    def _warn_of(self, corpus: Corpus) -> None:
        truth = self.vocabulary.number(corpus.labels)
        if missing := (truth == NONE).sum():
            logging.getLogger("hcjax").warning(
                "%d tokens have no label, and are not scored", missing
            )
        unseen = np.flatnonzero(truth == len(self.vocabulary.labels)).tolist()
        warn_of_unseen(len(unseen), "tokens", (corpus.labels[i] for i in unseen))


PROBLEM = Sequences
