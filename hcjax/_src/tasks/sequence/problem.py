"""`--task=sequence`."""

import dataclasses
import itertools
import logging
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE, Gold, Params
from hcjax._src.io import padding, spans
from hcjax._src.io.batching import Joined, Packing, Ragged
from hcjax._src.io.examples import Examples, Use
from hcjax._src.pretrained.encoder import Encoder
from hcjax._src.problem import outputs
from hcjax._src.problem.embedding import EmbeddingProblem
from hcjax._src.problem.metrics import accuracy_tally, error_figures, warn_of_unseen
from hcjax._src.problem.modules import tokens
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import Transition, Weights, replace
from hcjax._src.problem.settings import POLICY_BEAM
from hcjax._src.tasks.sequence import checks, scores, shapes, taggers
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.format import SequenceFormat
from hcjax._src.tasks.sequence.formats import bitmaps
from hcjax._src.tasks.sequence.formats.columns import Layout
from hcjax._src.tasks.sequence.parts import parts_of
from hcjax._src.tasks.sequence.settings import SequenceSettings
from hcjax._src.tasks.sequence.vocabulary import Vocabulary
from hcjax._src.tasks.sequence.weights import read_weights


class Sequences(SequenceFormat, EmbeddingProblem):
    """An input is a list of words, or a range if it has none. An output is labels."""

    Settings = SequenceSettings
    titles: ClassVar = {"error": "error", "span_f1": "span F1"}
    output_axes = "T"
    has_classes = True
    _forbidden: tuple[Transition, ...] | None = None  # if prediction is constrained
    _outputs: np.ndarray | None = None  # in training, those of --outputs

    def fit(self, data: Document) -> None:
        s = self.settings
        if untrained := not isinstance(data, Document):
            s = s.changed(effort="quick", head=True)
            labels = taggers.sample(s.pretrained)
            data = self.convert(Examples([["a"]] * len(labels), labels), True)
        checks.learnable(data, Layout())
        self.vocabulary = Vocabulary.fit(data.corpus, s)
        if untrained:  # the sample's spans were spelled anew
            own = tuple(label for (label,) in labels)
            self.vocabulary = dataclasses.replace(self.vocabulary, labels=own)
        adopted = taggers.adopted(self.vocabulary, s, data.path)
        self.vocabulary, s = adopted or self.vocabulary, s.settled(head=bool(adopted))
        self.settings = self.vocabulary.settled(data.corpus, s)
        super().fit(data)
        self.read_like(data)
        self._read_outputs()

    def encoder_of(self, texts: Sequence[Any]) -> Encoder:
        if self.settings.head:
            return Encoder.with_head(str(self.settings.pretrained))
        return super().encoder_of(texts)

    @classmethod
    def needs_training(cls, settings: Mapping[str, Any]) -> bool:
        own = (
            settings.get("head") is False
            or settings.get("encoder", "linear") != "linear"
        )
        return own or not settings.get("pretrained")

    def extend(self, data: Document) -> None:
        checks.learnable(data, self.layout)
        data.check_features(self.vocabulary.columns)
        vocabulary = self.vocabulary.extended(data.corpus, self.settings)
        for label in set(vocabulary.labels) - {"O"} if vocabulary.scheme else ():
            if spans.parse(label)[0] == "O":
                cause = f"the model's labels mark spans, and {label!r} does not"
                raise InputError(f"{data.path}: {cause}")
        if self.settings.head and (new := vocabulary.labels[len(self.label_names) :]):
            raise InputError(f"{data.path}: the model's --head has no label {new[0]!r}")
        self.vocabulary = vocabulary
        self.read_like(data if data.lines else self)
        self._read_outputs()

    def parts(self) -> Parts:
        forbidden, scale = self._forbidden or (), self.scale(len(self.label_names))
        return parts_of(self.settings, self.vocabulary, forbidden, self._outputs, scale)

    def listing(self, size: int) -> Self:
        """A tagger that was never trained has no search, and lists its beam."""
        s = self.settings
        if not s.head or s.searches or s.listed:
            return self
        return replace(self, settings=s.changed(policy_beam=max(size, POLICY_BEAM)))

    def constrained(self, forbidden: Sequence[Transition]) -> Self:
        return replace(self, _forbidden=tuple(forbidden))

    def texts(self, input: Sequence[Any]) -> list[Any]:
        return [] if isinstance(input, range) else [input]

    def prepare_all(self, data: Document, use: Use, steady: bool) -> Examples:
        """Features are made once for each word, however often it occurs."""
        data.check_features(self.vocabulary.columns)
        if use == "evaluate" and self.settings.head:  # its scheme may be another
            labels = [y for own in data.truth for y in self.vocabulary.valid(own)]
            corpus = dataclasses.replace(data.corpus, labels=labels)
            data = dataclasses.replace(
                data, corpus=corpus, outputs=corpus.split(labels)
            )
        if use == "evaluate":
            self._warn_of_unscored(data)
        own, ids, values = self.vocabulary.features(data.corpus, steady)
        if own is not None and self.settings.dense_window:
            own = data.corpus.windows(own, self.settings.dense_window)
        dense = self.embed(data, use, steady).features(own)
        x = tokens(len(data.corpus.labels), dense, ids, values)
        return dataclasses.replace(data, tokens=x)

    def encode_all(self, data: Document) -> Joined:
        return Joined(data.tokens, data.corpus.lengths)

    def gold(self, input: Any, output: Sequence[str | None]) -> Gold:
        """A label that training never saw is K."""
        numbers = self.vocabulary.number(self.vocabulary.valid(output))
        arrays: Any = Ragged(numbers, NONE), Ragged((numbers != NONE).astype("f"))
        return Gold(*arrays)

    def decode(self, input: Any, y: Any) -> list[str]:
        names, scheme = self.vocabulary.labels, self.vocabulary.scheme
        labels = [names[k] for k in y.tolist()]
        if scheme and len(labels) > padding.LONG and self._forbidden is None:
            return spans.repair(labels, scheme)  # its windows may disagree
        return labels

    def batch_shapes(self, data: Document, use: Use, steady: bool) -> Packing:
        if use == "train":
            return shapes.for_training(self.settings, data.corpus.weights, self.tunes)
        return shapes.for_prediction(self.settings, self._forbidden is not None, steady)

    def count_units(self, data: Document, use: Use) -> int:
        return len(data.corpus.labels) - data.corpus.labels.count(None)

    def metrics(self, data: Document, predictions: Sequence[Any]) -> dict[str, float]:
        corpus, number = data.corpus, self.vocabulary.number
        truth, labels = number(corpus.labels), list(itertools.chain(*predictions))
        found = error_figures((number(labels) != truth)[truth != NONE])
        if self._has_spans(data):
            found["span_f1"] = scores.span_f1(corpus, labels)
        return found

    def tally(self, data: Document, predictions: Any) -> list[np.ndarray]:
        if not self._has_spans(data):
            return accuracy_tally(self, data, predictions)
        return [*map(scores.span_tally, data.truth, predictions)]

    def spans_of(self, labels: Sequence[str | None]) -> list[spans.Span] | None:
        if not self.vocabulary.scheme:
            return None
        found = spans.find([label or "O" for label in labels])
        return [(start, end, kind[1:]) for start, end, kind in found]

    def positions_of(self, input: Sequence[Any]) -> Sequence[str]:
        return [str(1 + t) for t in input] if isinstance(input, range) else input

    def labels_of(self, input: Any, output: Sequence[str | None]) -> list[str | None]:
        return list(map(self.vocabulary.spelled, output))

    def picture_of(self, data: Document, index: int, labels: Any) -> np.ndarray | None:
        if data.format != "ocr" or data.corpus.dense is None:
            return None
        return bitmaps.drawn(data.corpus.dense[data.corpus.examples == index])

    @property
    def label_names(self) -> Sequence[str]:
        return self.vocabulary.labels

    @property
    def labels_of_actions(self) -> Sequence[str] | None:
        return None if self.settings.easy_first else self.vocabulary.labels

    def named_weights(self, params: Params, data: Any) -> Weights:
        vocabulary = self.vocabulary
        if data is not None:
            vocabulary = vocabulary.with_names(data.corpus, keep=False)
        found = read_weights(self.settings, vocabulary, params)
        return found._replace(labels=self.values(data, [found.labels])[0])

    def _has_spans(self, data: Document) -> bool:
        """A fold of training data may have had none."""
        if self.vocabulary.labels == ("O",):
            return spans.detect(data.truth) is not None
        return self.vocabulary.scheme is not None

    def _read_outputs(self) -> None:
        """Spaces part the labels, which they need not if each is one character."""
        letters = all(len(label) == 1 for label in self.label_names)

        def split(line: str) -> list[str]:
            return list("".join(line.split())) if letters else line.split()

        self._outputs = outputs.read(self, split)

    def _warn_of_unscored(self, data: Document) -> None:
        labels = data.corpus.labels
        truth = self.vocabulary.number(labels)
        if missing := (truth == NONE).sum():
            text = "%d tokens have no label, and are not scored"
            logging.getLogger("hcjax").warning(text, missing)
        unseen = list(itertools.compress(labels, truth == len(self.label_names)))
        warn_of_unseen(len(unseen), "tokens", unseen, "--unlabelled")


PROBLEM = Sequences
