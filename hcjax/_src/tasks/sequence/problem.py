"""`--task=sequence`."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from hcjax._src.core import steady
from hcjax._src.core.errors import InputError, LineError, located
from hcjax._src.core.types import NONE, Params
from hcjax._src.io import lists, padding, spans
from hcjax._src.io.corpus import Corpus, describe
from hcjax._src.io.features import templates
from hcjax._src.io.prose import Reading
from hcjax._src.problem import outputs
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import (
    accuracy_tally,
    error_figures,
    warn_of_unseen,
)
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import Transition, note_labels, replace
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.stage import Reads, Staged
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.problem.weights import Weights
from hcjax._src.tasks.sequence import (
    checks,
    description,
    documents,
    layouts,
    named,
    values,
)
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.formats import bitmaps
from hcjax._src.tasks.sequence.formats.columns import Layout
from hcjax._src.tasks.sequence.parts import parts_of
from hcjax._src.tasks.sequence.settings import SequenceSettings
from hcjax._src.tasks.sequence.shortcut import Shortcut
from hcjax._src.tasks.sequence.vocabulary import Vocabulary
from hcjax._src.tasks.sequence.weights import read_weights

_FEW_LABELS = 128  # full LDS tabulates every pair of labels at every token


class Sequences(Staged, TextProblem):
    """Attributes:
    vocabulary: the labels and the features.
    format, layout: of the training file.
    """

    Settings = SequenceSettings
    titles: ClassVar = {"error": "error", "span_f1": "span F1"}
    data_sets = named.DATA_SETS
    skips_empty = True

    settings: SequenceSettings
    vocabulary: Vocabulary
    format: str
    layout: Layout
    _forbidden: tuple[Transition, ...] | None = None  # if prediction is constrained
    _outputs: np.ndarray | None = None  # in training, those of --outputs

    PIECE = 2**21

    def parse(self, path: str, lines: list[str], labelled: bool) -> Document:
        format = layouts.format_of(lines, self.settings, self._trained, labelled)
        with located(path):
            layout = layouts.layout_of(lines, self.settings, self._trained, format)
        document = documents.parse(path, lines, format, layout)
        if self.fitted:
            document.check_features(self.vocabulary.columns)
        return document

    def settled(self, lines: list[str]) -> Self:
        format = layouts.format_of(lines, self.settings, self._trained, False)
        return replace(self, settings=self.settings.changed(format=format))

    def examples_in(self, lines: list[str]) -> tuple[int, int]:
        format = str(self.settings.format)
        try:
            layout = layouts.layout_of(lines, self.settings, self._trained, format)
            return documents.FORMATS[format].examples_in(lines, layout)
        except LineError:  # `parse` will find it again, and name the file
            return 0, len(lines)

    def fit(self, data: Document) -> None:
        checks.learnable(data, Layout())
        self.vocabulary = Vocabulary.fit(data.corpus, self.settings)
        loss = "span_errors" if self.vocabulary.scheme else "hamming"
        many = len(self.vocabulary.labels) > _FEW_LABELS
        self.usual = self.usual | {"loss": loss, "many_labels": many}
        self.usual |= _stated(data.corpus, self.vocabulary, self.settings)
        self.fit_stage(data.path, "word", self._texts(data.corpus))
        self._read_like(data)
        self._read_outputs()

    def extend(self, data: Document) -> None:
        checks.learnable(data, self.layout)
        data.check_features(self.vocabulary.columns)
        vocabulary = self.vocabulary.extended(data.corpus, self.settings)
        for label in set(vocabulary.labels) - {"O"} if vocabulary.scheme else ():
            if spans.parse(label)[0] == "O":
                cause = f"the model's labels mark spans, and {label!r} does not"
                raise InputError(f"{data.path}: {cause}")
        self.vocabulary = vocabulary
        self._read_like(data if data.lines else self)
        self._read_outputs()

    def describe(self, data: Document) -> str:
        return description.describe(data, self.vocabulary.scheme)

    def check(self, data: Document, use: Use) -> None:
        if use == "train":
            checks.training(data, self.vocabulary.scheme)
        elif data.lines and self._trained:
            checks.like_training(data, self._trained, self.settings.format)

    def constrained(self, forbidden: Sequence[Transition]) -> Self:
        return replace(self, _forbidden=tuple(forbidden))

    @property
    def label_names(self) -> Sequence[str]:
        return self.vocabulary.labels

    def parts(self) -> Parts:
        return parts_of(self, self.vocabulary, self._forbidden or (), self._outputs)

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
            if vocabulary.scheme and self._forbidden is None:  # windows may disagree
                for i in np.flatnonzero(corpus.lengths > padding.LONG):
                    whole = slice(starts[i], starts[i] + corpus.lengths[i])
                    labels[whole] = spans.repair(labels[whole], vocabulary.scheme)
            return labels

        dense, ids, numbers = vocabulary.features(corpus)
        dense = self.with_words(dense, self._texts(corpus), use)
        inputs = [tokens((dense, ids, numbers), rows.tokens) for rows in buckets]
        owners = [rows.owners(corpus.examples) for rows in buckets]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        units = len(corpus.labels) - corpus.labels.count(None)
        return Arrays(inputs, owners, collect, vocabulary.golds(corpus, buckets), units)

    def reads(self, data: Document) -> Reads:
        buckets = self._buckets(data.corpus, "train")
        return self._texts(data.corpus), [r.tokens[..., None, None] for r in buckets]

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

    def metrics(self, data: Document, predictions: list[str]) -> dict[str, float]:
        corpus, number = data.corpus, self.vocabulary.number
        truth = number(corpus.labels)
        found = error_figures((number(predictions) != truth)[truth != NONE])
        if self.vocabulary.scheme:
            guess = np.where(truth != NONE, predictions, "O").tolist()
            gold = [label or "O" for label in corpus.labels]
            found["span_f1"] = spans.f1(corpus.split(guess), corpus.split(gold))
        return found

    def convert(self, examples: Examples, labelled: bool) -> Document:
        fields = (
            values.Fields(*self.vocabulary.columns, self.layout)
            if self.fitted
            else None
        )
        data = values.read(examples, fields)
        if fields is not None:
            values.check_like(data.corpus, self.vocabulary.columns)
        if labelled:
            note_labels(
                self,
                [
                    *itertools.chain(
                        *([] if examples.outputs is None else examples.outputs)
                    )
                ],
            )
        return data

    def specimens(self) -> list[Any]:
        (fields, size), found = self.vocabulary.columns, []
        words = self.format not in ("vw", "crfsuite")
        for length in steady.rungs(padding.STEADY):
            cells: Any = {name: ["a" if words else ()] * length for name in fields}
            dense = np.zeros((length, size), np.float32) if size else None
            corpus = Corpus(np.array([length]), [None] * length, cells, dense)
            found.append(Document("X", [], self.format, self.layout, corpus))
        return found

    def shortcut(self) -> Shortcut | None:
        if self.vocabulary.columns != (("word",), 0) or self.stage.width:
            return None
        labels = [*map(int if self.integers else str, self.label_names)]
        return Shortcut(self.vocabulary, labels)

    def reading(self) -> Reading:
        if (columns := self.vocabulary.columns) != (("word",), 0):
            wanted = describe(*columns)
            raise InputError(f"plain text has only words, but the model reads {wanted}")
        marks = bool(self.vocabulary.scheme)

        def found(labels: list[Any]) -> dict[str, list[Any]]:
            own = spans.find(labels) if marks else []
            entities = [{"start": a, "end": b, "type": kind[1:]} for a, b, kind in own]
            return {"tokens": [{"label": y} for y in labels], "entities": entities}

        return Reading(list, found, ("entities",) * marks)

    def named_weights(self, params: Params, data: Document | None) -> Weights:
        vocabulary = self.vocabulary
        if data is not None:
            vocabulary = vocabulary.with_names(data.corpus, keep=False)
        found = read_weights(self.settings, vocabulary, params)
        return found._replace(
            labels=[*map(int if self.integers else str, found.labels)]
        )

    def values(self, data: Document, predictions: list[str]) -> list[Any]:
        labels = [*map(int, predictions)] if self.integers else predictions
        return data.corpus.split(labels)

    def tally(self, data: Document, predictions: Any) -> list[np.ndarray]:
        return accuracy_tally(self.view(data), predictions)

    def weighted(self, data: Document, weights: Sequence[Any]) -> Document:
        each = lists.weights(weights, data.corpus.lengths.tolist())
        corpus = dataclasses.replace(data.corpus, weights=each)
        return dataclasses.replace(data, corpus=corpus)

    @property
    def _trained(self) -> layouts.Trained | None:
        if not self.fitted:
            return None
        return layouts.Trained(self.format, self.layout, self.vocabulary)

    def _read_like(self, data: Any) -> None:
        """Other files are read as this one was. The column flags were for it alone."""
        self.format, self.layout = data.format, data.layout
        flags: Any = {name: None for name in vars(self.settings) if "_column" in name}
        self.settings = self.settings.changed(**flags)

    def _read_outputs(self) -> None:
        """Spaces part the labels, which they need not if each is one character."""
        letters = {*map(len, self.label_names)} == {1}

        def split(line: str) -> list[str]:
            return [*"".join(line.split())] if letters else line.split()

        self._outputs = outputs.read(self, split)

    def _texts(self, corpus: Corpus) -> list[Any]:
        """The words of each sequence, if the stage needs them and there are any."""
        words = corpus.fields.get("word", ())
        needed = self.settings.stage_flags or self.stage.encoder
        return corpus.split(words) if needed and {*map(type, words)} == {str} else []

    def _buckets(self, corpus: Corpus, use: Use) -> list[padding.Rows]:
        s, lengths = self.settings, corpus.lengths
        if use == "train" and corpus.weights is not None and np.ptp(corpus.weights):
            return padding.for_training(lengths, None)  # a row has one importance
        if (s.listed or s.learns_by_beam) and self._forbidden is None:  # no packing
            return padding.for_search(lengths)
        if use == "train":  # no n-gram spans a gap
            orders = (s.order, s.heuristic_order or 0, s.input_order)
            spans_gaps = s.searches or s.algorithm == "cascades"
            gap = max(*orders, 1) if spans_gaps else 1
            if s.finetune:  # each part of a sequence would encode all of it again
                return padding.pack(lengths, gap, True, padding.TUNED)
            return padding.for_training(lengths, gap)
        if self._forbidden is not None:  # windows could break one where they meet
            return padding.bucket(lengths)
        # Sequences share a row only where that changes neither results nor the time.
        if s.searches or s.roles == "LL" or s.easy_first or s.algorithm == "cascades":
            return padding.for_search(lengths)
        return padding.for_decoding(lengths)

    def _warn_of(self, corpus: Corpus) -> None:
        truth = self.vocabulary.number(corpus.labels)
        if missing := (truth == NONE).sum():
            logging.getLogger("hcjax").warning(
                "%d tokens have no label, and are not scored", missing
            )
        unseen = np.flatnonzero(truth == len(self.vocabulary.labels)).tolist()
        names = (corpus.labels[i] for i in unseen)
        warn_of_unseen(len(unseen), "tokens", names, "--unlabelled")


def _stated(
    corpus: Corpus, vocabulary: Vocabulary, s: SequenceSettings
) -> dict[str, Any]:
    """The settings of the features, if all the columns have the same."""
    for usual in [(2, 4, True), (0, 0, False)]:
        found: dict[str, Any] = dict(
            zip(("window", "affixes", "shape"), usual, strict=True)
        )
        found |= {name: vars(s)[name] for name in found if vars(s)[name] is not None}
        if templates(corpus, **found) == vocabulary.featurizer.templates:
            return found
    return {}


PROBLEM = Sequences
