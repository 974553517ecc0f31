"""`--task=coreference`."""

import collections
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io import json_objects, padding, records, spill
from hcjax._src.io.corpus import Corpus
from hcjax._src.io.features import Featurizer, Template
from hcjax._src.io.hidden import hidden
from hcjax._src.io.prose import Reading
from hcjax._src.io.records import Records
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.finder import Found, Passage
from hcjax._src.problem.finding import Finding
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.coreference import conll, documents, mentions, named, scores
from hcjax._src.tasks.coreference.documents import Clusters, Document, Span
from hcjax._src.tasks.coreference.mentions import ANTECEDENTS, FIELDS, Text
from hcjax._src.tasks.coreference.model import CoreferencePolicy, CoreferenceRanker
from hcjax._src.tasks.coreference.opinions import AllPairs, NextMention
from hcjax._src.tasks.coreference.settings import CoreferenceSettings
from hcjax._src.tasks.coreference.task import Discourse, coreference_task

_LIKELY = 0.3  # the chance of a candidate that is worth a look from afar


class Coreference(Finding, TextProblem):
    """A prediction is a document's clusters, in the order of the text.

    Attributes:
        pronouns: the commonest mentions of one word, hidden since names are among them.
        singletons: whether an output may have a cluster of one mention.
        featurizer: of the mentions.
    """

    Settings = CoreferenceSettings
    titles: ClassVar = {
        "conll_f1": "CoNLL F1",
        "muc_f1": "MUC",
        "b3_f1": "B3",
        "ceaf_f1": "CEAF",
        "mention_f1": "mention F1",
    }
    data_sets = named.DATA_SETS

    settings: CoreferenceSettings
    pronouns: list[str]
    singletons: bool
    featurizer: Featurizer

    PIECE = 2**20

    def parse(self, path: str, lines: list[str], labelled: bool) -> Records[Document]:
        finds = self.settings.find_spans
        return Records.of(path, lines, _format(lines), labelled, finds)

    def examples_in(self, lines: list[str]) -> tuple[int, int]:
        if json_objects.is_array(lines):
            return 0, 0
        return 0, records.last_start(lines, _format(lines).begins)

    def fit(self, data: Records[Document]) -> None:
        alone = any(len(cluster) == 1 for d in data for cluster in d.clusters)
        self.singletons = alone or not self.settings.find_spans
        name = str if self.settings.keep_words else hidden
        self.pronouns = [*map(name, mentions.commonest(data.items))]
        corpus = _corpus([Text(d, d.mentions) for d in data])
        templates = tuple(Template(field, "form", (0,)) for field in FIELDS)
        self.featurizer = Featurizer.fit(corpus, templates)
        self.fit_stage(data.path, "word", [d.words for d in data if d.sentences])
        self.fit_finder(data, 1)

    def passages(self, data: Records[Document]) -> list[Passage]:
        return [document.sentences for document in data]

    def marked(self, data: Records[Document]) -> list[dict[Span, int]]:
        return [dict.fromkeys(document.mentions, 0) for document in data]

    def describe(self, data: Records[Document]) -> str:
        first = next(document for document in data if document.clusters)
        words, clusters = first.words, [own for d in data for own in d.clusters]
        largest = max(first.clusters, key=len)
        return doubts.summary(
            data,
            format="CoNLL-2012" if _format(data.lines) is conll else "JSON",
            first=" = ".join(" ".join(words[start:end]) for start, end in largest),
            clusters=f"{len(clusters)}, of {sum(map(len, clusters))} mentions;"
            f" {[*map(len, clusters)].count(1)} have only one",
        )

    def check(self, data: Records[Document], use: Use) -> None:
        words = [word for document in data.items[:20] for word in document.words]
        doubts.numbers_or_ids(data.path, "the words", words, "the features need words")
        if use == "predict":
            return
        if all(end - start > 1 for d in data for start, end in d.mentions):
            remedy = "a mention ends at its last word, and not after it"
            doubts.warn(data.path, "no mention is a single word", remedy)
        if all(len(cluster) == 1 for d in data for cluster in d.clusters):
            doubts.warn(data.path, "no two mentions are in one cluster")

    def parts(self) -> Parts:
        s, features = self.settings, len(self.featurizer.hashes)
        layers = s.hidden or self.usual["units"], s.dropout
        return Parts(
            shared(coreference_task, singletons=self.singletons),
            CoreferencePolicy(features, s.sees_labels, *layers),
            CoreferenceRanker(),
            limits={"time_steps": 32, "actions": 3},
            neural=("policy",),
            opinions={
                "reversed": NextMention(features, *layers),
                "network": AllPairs(features, *layers),
            },
        )

    def arrays(self, data: Records[Document], use: Use) -> Arrays:
        words, found = self._candidates(data, use)
        texts = [Text(d, own.spans) for d, own in zip(data, found, strict=True)]
        sizes = np.array([len(own.spans) for own in found], int)
        groups = padding.group(sizes, padding.SLOW_COMPILING)
        firsts = np.cumsum([0, *(len(text.words) for text in texts)])

        def collect(outputs: list[np.ndarray]) -> list[Clusters]:
            return [*map(_clusters, found, padding.ungroup(groups, outputs))]

        inputs = [
            self._inputs([(texts[i], found[i], firsts[i]) for i in own], size, words)
            for size, own in groups
        ]
        owners = padding.owners(groups, sizes)
        if use == "predict":
            return Arrays(inputs, owners, collect)
        labels = [*map(_labels, found, (document.clusters for document in data))]
        golds = [padding.stack([labels[i] for i in own], [n]) for n, own in groups]
        return Arrays(inputs, owners, collect, golds, max(int(sizes.sum()), 1))

    def view(self, data: Records[Document]) -> View:
        """A position is a mention, and its label the first of its cluster, or empty."""
        finds = self.settings.find_spans
        found = self.candidates(data, "predict")[1] if finds else [*map(_given, data)]
        names = [
            [f"{a}-{b - 1} {' '.join(words[a:b])}" for a, b in own.spans]
            for words, own in zip((d.words for d in data), found, strict=True)
        ]

        def spell(predictions: Any) -> Any:
            rows = zip(names, map(_labels, found, predictions), strict=True)
            return [["" if k == NONE else own[k] for k in y] for own, y in rows]

        return View(names, spell, lambda: spell(d.clusters for d in data), kind=None)

    def metrics(self, data: Records[Document], predictions: Any) -> dict[str, float]:
        """As the official scorer."""
        return scores.figures((document.clusters for document in data), predictions)

    def reading(self) -> Reading:
        if not self.settings.find_spans:
            raise InputError("plain text marks no mentions, so train with --find_spans")
        return Reading(
            lambda sentences: [sentences],
            lambda y: {"clusters": [[(a, b + 1) for a, b in own] for own in y]},
            ("clusters",),
        )

    def convert(self, examples: Examples, labelled: bool) -> Records[Document]:
        """An input is a dict as a file has, or its sentences. An output is clusters."""
        given = [
            x if isinstance(x, Mapping) else {"sentences": x} for x in examples.inputs
        ]
        if examples.outputs is not None:
            examples.check_labelled()
            pairs = zip(given, examples.outputs, strict=True)
            given = [{**x, "clusters": y} for x, y in pairs]
        lines = [json_objects.line_of({**record}) for record in given]
        found = documents.parse(lines, labelled, self.settings.find_spans)
        return Records("X", lines, found, documents.NOUN, None)

    def values(self, data: Records[Document], predictions: Any) -> list[Any]:
        return [*map(documents.listed, predictions)]

    def tally(self, data: Records[Document], predictions: Any) -> list[np.ndarray]:
        """Each document's own CoNLL F1, for each of its mentions."""
        return [
            np.array([[scores.figures([d.clusters], [y])["conll_f1"] / 100, 1]])
            * len(d.mentions)
            for d, y in zip(data, predictions, strict=True)
        ]

    def _candidates(
        self, data: Records[Document], use: Use
    ) -> tuple[np.ndarray | None, list[Found]]:
        if self.settings.find_spans:
            return self.candidates(data, use)
        return self.with_words(None, [d.words for d in data], use), [*map(_given, data)]

    def _inputs(
        self, rows: list[tuple[Text, Found, int]], size: int, words: np.ndarray | None
    ) -> Discourse:
        """Of some documents, each with the number of the words before it."""
        texts, found, firsts = zip(*rows, strict=True)
        ends = np.cumsum([0, *(len(text.spans) for text in texts)])
        places = padding.stack([*map(np.arange, ends, ends[1:])], [size])
        own = tokens((None, self.featurizer(_corpus(texts))[0], None), places)
        if words is not None:
            dense: Any = spill.zeros((len(rows), size, 3 * words.shape[1]), np.float16)
            for into, text, first in zip(dense, texts, firsts, strict=True):
                for m, (start, end) in enumerate(text.spans):
                    span = words[first + start : first + end]
                    into[m] = np.hstack([span[0], span[-1], span.mean(0, dtype="f")])
            own = own._replace(dense=dense)
        if self.settings.find_spans:
            costs = [each.costs for each in found]
            own = own._replace(prior=padding.stack(costs, [size, 2], 0, np.float32))
        likely = (each.costs[:, 0] < -np.log(_LIKELY) for each in found)
        antecedents = [*map(Text.antecedents, texts, likely)]
        pairs = [*map(Text.pairs, texts, antecedents)]
        return Discourse(
            own,
            padding.stack([text.kinds(self.pronouns) for text in texts], [size], 0),
            padding.stack(antecedents, [size, ANTECEDENTS]),
            padding.stack(pairs, [size, *pairs[0].shape[1:]], 0, np.int8),
        )


def _format(lines: list[str]) -> Any:
    first = next(filter(str.strip, lines), "").lstrip()
    return documents if first[:1] in "{[" else conll


def _given(document: Document) -> Found:
    return Found(spans := document.mentions, np.zeros((len(spans), 2), np.float32))


def _corpus(texts: Any) -> Corpus:
    rows = [row for text in texts for row in text.fields()] or [("",) * len(FIELDS)]
    fields: Any = dict(zip(FIELDS, zip(*rows, strict=True), strict=True))
    return Corpus(np.array([len(rows)]), [None] * len(rows), fields)


def _labels(found: Found, clusters: Clusters) -> np.ndarray:
    """The task's output for these clusters, as far as the candidates allow."""
    index = {span: m for m, span in enumerate(found.spans)}
    y = np.full(len(index), NONE, np.int32)
    for cluster in clusters:
        members = [index[span] for span in cluster if span in index]
        y[members] = min(members, default=NONE)
    return y


def _clusters(found: Found, y: np.ndarray) -> Clusters:
    clusters = collections.defaultdict(list)
    for span, k in zip(found.spans, y.tolist(), strict=False):
        clusters[k].append(span)
    return [own for k, own in clusters.items() if k != NONE]


PROBLEM = Coreference
