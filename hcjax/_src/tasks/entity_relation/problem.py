"""`--task=entity_relation`."""

import dataclasses
import itertools
import logging
from typing import Any, ClassVar

import numpy as np

from hcjax._src.core import steady
from hcjax._src.core.errors import InputError, LineError
from hcjax._src.core.types import NONE, Gold
from hcjax._src.io import json_objects, padding, records
from hcjax._src.io.features import Featurizer, Template
from hcjax._src.io.prose import Reading
from hcjax._src.io.records import Records
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.finder import Passage, Span
from hcjax._src.problem.finding import Finding
from hcjax._src.problem.metrics import f1, f1_tally, warn_of_unseen
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Reads
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.entity_relation import candidates, corp, named, relations, values
from hcjax._src.tasks.entity_relation.inputs import Sentences, bags
from hcjax._src.tasks.entity_relation.mentions import AROUND, NO_WORDS, TAGS, Text
from hcjax._src.tasks.entity_relation.model import (
    EntityRelationPolicy,
    EntityRelationRanker,
)
from hcjax._src.tasks.entity_relation.opinions import RelationNetwork
from hcjax._src.tasks.entity_relation.relations import (
    MOST_ENTITIES,
    Annotated,
    Prediction,
)
from hcjax._src.tasks.entity_relation.settings import ExtractionSettings
from hcjax._src.tasks.entity_relation.task import entity_relation_task

_OTHER = "Other"  # the type of entities that are of no interest
_NO_RELATION = ("no_relation", "NO_RELATION", "NoRelation", "none", "NONE")


class Extraction(Finding, TextProblem):
    """Attributes:
    types, relations: their names.
    signatures: `[K, K, R]`, the argument types that training saw with each relation.
    featurizer: of entities and pairs.
    nested: whether training saw entities that share a word.
    """

    Settings = ExtractionSettings
    titles: ClassVar = {"entity_f1": "entity F1", "relation_f1": "relation F1"}
    data_sets = named.DATA_SETS

    settings: ExtractionSettings
    types: list[str]
    relations: list[str]
    signatures: np.ndarray
    featurizer: Featurizer
    nested: bool

    def parse(self, path: str, lines: list[str], labelled: bool) -> Records[Annotated]:
        if not self.settings.find_spans:
            return Records.of(path, lines, _format(lines), labelled)
        if _format(lines) is corp:
            cause = "--find_spans needs JSON, since columns give each entity one row"
            raise LineError(0, cause, path)
        return Records.of(path, lines, relations, labelled, True)

    def examples_in(self, lines: list[str]) -> tuple[int, int]:
        if json_objects.is_array(lines):
            return 0, 0
        return 0, records.last_start(lines, _format(lines).begins)

    def fit(self, data: Records[Annotated]) -> None:
        types = sorted({name for s in data for name in s.types if name})
        seen = {
            (s.types[h], s.types[t], r) for s in data for h, t, r in s.relations or []
        }
        names = sorted({name for *_, name in seen})
        signatures = np.zeros((len(types), len(types), len(names)), bool)
        for *ends, name in sorted(seen, key=lambda r: (r.count(None), str(r))):
            places = [types.index(end) if end else slice(None) for end in ends]
            table = signatures[..., names.index(name)]
            table[tuple(places)] |= not table[tuple(places)].any()
        stated = filter(None, (s.relations for s in data))
        if shared := sum(len({*r}) - len({e[:2] for e in r}) for r in stated):
            logging.getLogger("hcjax").warning(
                "%d relations share their head and tail with another; one is learned",
                shared,
            )
        corpus, template = bags(list(map(Text, data))), Template("bag", "form", (0,))
        self.types, self.relations, self.signatures = types, names, signatures
        self.featurizer = Featurizer.fit(corpus, (template,))
        self.fit_stage(data.path, "word", [s.words for s in data if s.spans])
        self.fit_finder(data, len(types))
        if self.settings.find_spans:
            self.nested = any(candidates.overlaps(s.spans).any() for s in data)

    def passages(self, data: Records[Annotated]) -> list[Passage]:
        return [[s.words] for s in data]

    def marked(self, data: Records[Annotated]) -> list[dict[Span, int]]:
        index: Any = {name: k for k, name in enumerate(self.types)}
        return [
            {span: index.get(y, NONE) for span, y in zip(s.spans, s.types, strict=True)}
            for s in data
        ]

    def describe(self, data: Records[Annotated]) -> str:
        s = next((s for s in data if s.relations), data.items[0])
        names = [" ".join(s.words[start:end]) for start, end in s.spans]
        typed = [f"{name} ({kind})" for name, kind in zip(names, s.types, strict=True)]
        related = [f"{r}({names[h]}, {names[t]})" for h, t, r in s.relations or []]
        format = "Roth and Yih's columns" if _format(data.lines) is corp else "JSON"
        return doubts.summary(
            data,
            format=f"{format}, {'with' if s.tags else 'without'} tags",
            first="; ".join(typed + related),
            types=doubts.tally(name for s in data for name in s.types if name),
            relations=doubts.tally(r for s in data for *_, r in s.relations or []),
        )

    def check(self, data: Records[Annotated], use: Use) -> None:
        path, words = data.path, [word for s in data.items[:1000] for word in s.words]
        doubts.numbers_or_ids(path, "the tokens", words, "the features need words")
        if use != "train":
            return self._check_alike(data)
        types = [name for s in data for name in s.types if name]
        names = [name for s in data for *_, name in s.relations or []]
        for what, own, mend in [
            ("entity type", types, "leave the type out"),
            ("relation type", names, "leave those relations out"),
        ]:
            remedy = "a type is a class, not a name"
            doubts.of_labels(path, what, own, remedy, mend, marks=_NO_RELATION)
        if all(s.relations is None for s in data):
            doubts.warn(path, 'no sentence has "relations", so only types are learned')

    def _check_alike(self, data: Records[Annotated]) -> None:
        texts = map(Text, data.items[:100])
        names = [n for t in texts for i in range(len(t.spans)) for n in t.entity(i)]
        for start, what, remedy in [
            (TAGS, "the entities' tags", 'give "tags" only as training had them'),
            (AROUND, "the words around the entities", ""),
        ]:
            own = [n for n in names if n.startswith(start) and n not in NO_WORDS]
            known = self.featurizer.seen("bag", own)
            doubts.unseen(data.path, what, own, known, remedy, doubts.MOST)

    def parts(self) -> Parts:
        s, more = self.settings, (0, int(self.settings.find_spans))
        signatures = np.pad(self.signatures, (more, more, (0, 0)))
        sizes = (len(signatures), len(self.relations), len(self.featurizer.hashes))
        network = RelationNetwork(*sizes[1:])
        return Parts(
            shared(entity_relation_task, signatures, miss_cost=s.miss_cost),
            EntityRelationPolicy(*sizes, s.sees_labels, s.hidden, s.dropout),
            EntityRelationRanker(),
            limits={"time_steps": 8},
            closed_form=True,
            neural=(),
            opinions={"network": network} if self._reads_words else {},
            tuning={"learning_rate": 0.002, "l2": 0.0},
        )

    def arrays(self, data: Records[Annotated], use: Use) -> Arrays:
        if use == "evaluate":
            self._warn_of_unscored(data)
        data, sentences = self._proposed(data, use)
        texts = sentences.texts
        sizes = np.array([len(text.order) for text in texts], int)
        groups = padding.group(sizes, power=2)

        def collect(outputs: list[np.ndarray]) -> list[Prediction]:
            return list(map(self._spell, texts, padding.ungroup(groups, outputs)))

        inputs = [
            sentences.bucket(own, size, self.featurizer, self._reads_words)
            for size, own in groups
        ]
        owners = [
            np.minimum(each[:, :, None], each[:, None]).reshape(len(each), -1)
            for each in padding.owners(groups, sizes)
        ]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        labels = list(map(self._number, texts, data))
        stacked: Any = [
            padding.stack([labels[i] for i in own], [n, n]) for n, own in groups
        ]
        golds = [Gold(each, (each != NONE).astype("f")) for each in stacked]
        return Arrays(inputs, owners, collect, golds, max(int(sizes.sum()), 1))

    def reads(self, data: Records[Annotated]) -> Reads:
        longest = max(end - start for s in data for start, end in s.spans)
        firsts, spans = np.cumsum([0, *(len(s.words) for s in data)]), []
        for s, first in zip(data, firsts, strict=False):
            own = [first + np.arange(*span) for span in Text(s).spans]
            spans.append(padding.stack(own, [longest]))
        groups = padding.group(np.array([*map(len, spans)]), power=2)
        places = [
            padding.stack([spans[i] for i in own], [size, longest])[:, :, None]
            for size, own in groups
        ]
        return [s.words for s in data], places

    def view(self, data: Records[Annotated]) -> View:
        """The positions are the ordered pairs of entities, in the order of the text.

        Of candidates they lack the entities that were missed, and so have no classes.
        """
        finds = self.settings.find_spans
        data = self._proposed(data, "predict")[0] if finds else data
        cells = [[*itertools.product(Text(s).order, repeat=2)] for s in data]

        def name(s: Annotated, head: int, tail: int) -> str:
            ends = dict.fromkeys((head, tail))
            return " > ".join(" ".join(s.words[slice(*s.spans[i])]) for i in ends)

        def row(cells: Any, s: Annotated, y: Any) -> list[Any]:
            y = candidates.proposed(y, s.spans) if finds else y
            found = {(h, t): name for h, t, name in y.relations or []}
            none = None if y.relations is None else ""
            return [y.types[h] if h == t else found.get((h, t), none) for h, t in cells]

        def spell(predictions: Any) -> Any:
            return [*map(row, cells, data, predictions)]

        names = [[name(s, *c) for c in own] for s, own in zip(data, cells, strict=True)]
        view = View(names, spell, lambda: spell(data))
        return view._replace(kind=None) if finds else view

    @property
    def label_names(self) -> list[str]:
        return self.types + self.relations

    def metrics(self, data: Records[Annotated], predictions: Any) -> dict[str, float]:
        """Micro-averaged. A relation is right if its type, head and tail are."""
        if self.settings.find_spans:
            return candidates.metrics(data, predictions)
        pairs = list(enumerate(zip(data, predictions, strict=True)))
        types = [
            (true, guess)
            for _, (s, (guesses, *_)) in pairs
            for true, guess in zip(s.types, guesses, strict=True)
            if true
        ]
        named = [
            {(i, name) for i, name in enumerate(side) if name != _OTHER}
            for side in zip(*types, strict=True)
        ]
        true = {(i, r) for i, (s, _) in pairs for r in s.relations or []}
        found = {(i, r) for i, (s, y) in pairs if s.relations is not None for r in y[1]}
        related = any(s.relations is not None for s in data)
        return {
            "entity_f1": f1(*named),
            "entity_accuracy": 100 * float(np.mean([a == b for a, b in types])),
            **({"relation_f1": f1(true, found)} if related else {}),
        }

    def specimens(self) -> list[Any]:
        if self.settings.find_spans or self._reads_words:
            return []
        X = [
            {
                "tokens": ["a"] * n,
                "entities": [{"start": i, "end": i + 1} for i in range(n)],
            }
            for n in steady.rungs(MOST_ENTITIES, 2)
        ]
        return [self.convert(Examples([x]), False) for x in X]

    def reading(self) -> Reading:
        if not self.settings.find_spans:
            raise InputError("plain text marks no entities, so train with --find_spans")
        keys = ("entities", "relations")
        return Reading(lambda own: [{"tokens": words} for words in own], dict, keys)

    def convert(self, examples: Examples, labelled: bool) -> Records[Annotated]:
        return values.read(examples, labelled, self.settings.find_spans)

    def values(self, data: Records[Annotated], predictions: Any) -> list[Any]:
        return [y.objects(s.spans) for s, y in zip(data, predictions, strict=True)]

    def tally(self, data: Records[Annotated], predictions: Any) -> list[np.ndarray]:
        """The F1 of the relations or, where none is known, of the types."""
        related, found = any(s.relations is not None for s in data), []
        if self.settings.find_spans:
            sets = map(candidates.strictly, data, predictions)
            return [f1_tally(*own[related]) for own in sets]
        for s, (types, links, _) in zip(data, predictions, strict=True):
            sides: Any = [
                {*own} if s.relations is not None else set()
                for own in (s.relations or [], links)
            ]
            if not related:
                sides = [
                    {(i, y) for i, y in enumerate(own) if s.types[i]}
                    for own in (s.types, types)
                ]
            found.append(f1_tally(*sides))
        return found

    @property
    def _kinds(self) -> list[str]:
        """The task's types."""
        return self.types + [candidates.NO_ENTITY] * self.settings.find_spans

    @property
    def _reads_words(self) -> bool:
        return "network" in self.settings.opinion_names(self.usual)

    def _warn_of_unscored(self, data: Records[Annotated]) -> None:
        unseen = [t for s in data for t in s.types if t and t not in self.types]
        names = (name for s in data for *_, name in s.relations or [])
        unseen += [name for name in names if name not in self.relations]
        warn_of_unseen(len(unseen), "entities and relations", unseen)
        if unknown := sum(s.relations is None for s in data):
            logging.getLogger("hcjax").warning(
                '%d sentences have no "relations", so theirs are not scored', unknown
            )

    def _proposed(
        self, data: Records[Annotated], use: Use
    ) -> tuple[Records[Annotated], Sentences]:
        """The data with the entities of any finder, and what its inputs are made of."""
        if not self.settings.find_spans:
            words = self.with_words(None, [s.words for s in data], use)
            return data, Sentences([*map(Text, data)], words)
        words, found = self.candidates(data, use)
        for i, own in enumerate(found):
            if (count := (own.costs[:, -1] > np.log(2)).sum()) > MOST_ENTITIES:
                cause = f"{count} entities were found, and the most is {MOST_ENTITIES}"
                raise data.error(i, f"{cause}; split the text into sentences")
        found = [own.likeliest(MOST_ENTITIES) for own in found]
        items = [*map(candidates.proposed, data, (own.spans for own in found))]
        likely = (own.costs.argmin(axis=1) < len(self.types) for own in found)
        costs, texts = [own.costs for own in found], [*map(Text, items, likely)]
        data = dataclasses.replace(data, items=items)
        return data, Sentences(texts, words, costs, self.nested)

    def _number(self, text: Text, sentence: Annotated) -> np.ndarray:
        """`[E, E]`. A label that training never saw is one that no action gives."""
        unseen = max(len(self._kinds), 1 + len(self.relations))
        size, unknown = len(text.order), sentence.relations is None
        labels = np.full((size, size), NONE if unknown else 0)
        for head, tail, name in sentence.relations or []:
            labels[head, tail] = (
                1 + self.relations.index(name) if name in self.relations else unseen
            )
        numbers = {None: NONE} | {name: k for k, name in enumerate(self._kinds)}
        np.fill_diagonal(labels, [numbers.get(name, unseen) for name in sentence.types])
        return labels[np.ix_(text.order, text.order)]

    def _spell(self, text: Text, y: np.ndarray) -> Prediction:
        back = np.argsort(text.order).astype(int)
        y = y[np.ix_(back, back)]
        pairs = [(h, t) for h, t in np.argwhere(y > 0).tolist() if h != t]
        types = [self._kinds[k] for k in y.diagonal()]
        own = Prediction(types, [(h, t, self.relations[y[h, t] - 1]) for h, t in pairs])
        return candidates.accepted(text.spans, own) if self.settings.find_spans else own


def _format(lines: list[str]) -> Any:
    first = next(filter(str.strip, lines), "").lstrip()
    return corp if "\t" in first and first[0] not in "{[" else relations


PROBLEM = Extraction
