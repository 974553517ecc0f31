"""`--task=entity_relation`."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from hcjax._src.core.types import NONE, Gold
from hcjax._src.io import json_objects, padding, records
from hcjax._src.io.corpus import Cell, Corpus
from hcjax._src.io.features import Featurizer, Template
from hcjax._src.io.records import Records
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import f1, f1_tally, warn_of_unseen
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Reads, Staged, beside
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.entity_relation import corp, named, relations, values
from hcjax._src.tasks.entity_relation.mentions import AROUND, NO_WORDS, TAGS, Text
from hcjax._src.tasks.entity_relation.model import (
    EntityRelationPolicy,
    EntityRelationRanker,
)
from hcjax._src.tasks.entity_relation.relations import Annotated, Prediction
from hcjax._src.tasks.entity_relation.settings import ExtractionSettings
from hcjax._src.tasks.entity_relation.task import Mentions, entity_relation_task

_OTHER = "Other"  # the type of entities that are of no interest
_NO_RELATION = ("no_relation", "NO_RELATION", "NoRelation", "none", "NONE")


class Extraction(Staged, TextProblem):
    """Attributes:
    types, relations: their names.
    signatures: `[K, K, R]`, the argument types that training saw with each relation.
    featurizer: of entities and pairs.
    """

    Settings = ExtractionSettings
    titles: ClassVar = {"entity_f1": "entity F1", "relation_f1": "relation F1"}
    data_sets = named.DATA_SETS

    settings: ExtractionSettings
    types: list[str]
    relations: list[str]
    signatures: np.ndarray
    featurizer: Featurizer

    def parse(self, path: str, lines: list[str], labelled: bool) -> Records[Annotated]:
        return Records.of(path, lines, _format(lines), labelled)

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
        corpus, template = _corpus(list(map(Text, data))), Template("bag", "form", (0,))
        self.types, self.relations, self.signatures = types, names, signatures
        self.featurizer = Featurizer.fit(corpus, (template,))
        self.fit_stage(data.path, "word", [s.words for s in data if s.spans])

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
        s = self.settings
        sizes = (len(self.types), len(self.relations), len(self.featurizer.hashes))
        return Parts(
            shared(entity_relation_task, self.signatures, miss_cost=s.miss_cost),
            EntityRelationPolicy(*sizes, s.sees_labels, s.hidden, s.dropout),
            EntityRelationRanker(),
            limits={"time_steps": 8},
            closed_form=True,
            neural=(),
        )

    def arrays(self, data: Records[Annotated], use: Use) -> Arrays:
        texts = list(map(Text, data))
        sizes = np.array([len(text.order) for text in texts], int)
        groups = padding.group(sizes, power=2)

        def collect(outputs: list[np.ndarray]) -> list[Prediction]:
            return list(map(self._spell, texts, padding.ungroup(groups, outputs)))

        dense, firsts = self._entities(data, texts, use), sizes.cumsum() - sizes
        inputs = [
            self._inputs([texts[i] for i in own], size, dense, firsts[own])
            for size, own in groups
        ]
        owners = [
            np.minimum(each[:, :, None], each[:, None]).reshape(len(each), -1)
            for each in padding.owners(groups, sizes)
        ]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        if use == "evaluate":
            unseen = [t for s in data for t in s.types if t and t not in self.types]
            names = (name for s in data for *_, name in s.relations or [])
            unseen += [name for name in names if name not in self.relations]
            warn_of_unseen(len(unseen), "entities and relations", unseen)
            if unknown := sum(s.relations is None for s in data):
                logging.getLogger("hcjax").warning(
                    '%d sentences have no "relations", so theirs are not scored',
                    unknown,
                )
        labels = list(map(self._number, texts, data))
        stacked: Any = [
            padding.stack([labels[i] for i in own], [n, n]) for n, own in groups
        ]
        golds = [Gold(each, (each != NONE).astype("f")) for each in stacked]
        return Arrays(inputs, owners, collect, golds, int(sizes.sum()))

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
        """The positions are the ordered pairs of entities, in the order of the text."""
        cells = [[*itertools.product(Text(s).order, repeat=2)] for s in data]

        def name(s: Annotated, head: int, tail: int) -> str:
            ends = dict.fromkeys((head, tail))
            return " > ".join(" ".join(s.words[slice(*s.spans[i])]) for i in ends)

        def row(cells: Any, types: Any, relations: Any) -> list[Any]:
            found = {(h, t): name for h, t, name in relations or []}
            none = None if relations is None else ""
            return [types[h] if h == t else found.get((h, t), none) for h, t in cells]

        def spell(predictions: Any) -> Any:
            return [row(c, *y) for c, y in zip(cells, predictions, strict=True)]

        names = [[name(s, *c) for c in own] for s, own in zip(data, cells, strict=True)]
        return View(names, spell, lambda: spell((s.types, s.relations) for s in data))

    @property
    def label_names(self) -> list[str]:
        return self.types + self.relations

    def metrics(self, data: Records[Annotated], predictions: Any) -> dict[str, float]:
        """Micro-averaged. A relation is right if its type, head and tail are."""
        pairs = list(enumerate(zip(data, predictions, strict=True)))
        types = [
            (true, guess)
            for _, (s, (guesses, _)) in pairs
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

    def convert(self, examples: Examples, labelled: bool) -> Records[Annotated]:
        return values.read(examples, labelled)

    def values(self, data: Records[Annotated], predictions: Any) -> list[Any]:
        return [*map(values.output, data, predictions)]

    def tally(self, data: Records[Annotated], predictions: Any) -> list[np.ndarray]:
        """The F1 of the relations or, where none is known, of the types."""
        related, found = any(s.relations is not None for s in data), []
        for s, (types, links) in zip(data, predictions, strict=True):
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

    def _entities(
        self, data: Records[Annotated], texts: list[Text], use: Use
    ) -> np.ndarray | None:
        """`[entities, D]`: the mean over each one's words of the stage's features."""
        spans = [text.spans for text in texts if text.spans]
        if (found := self.of_texts([s.words for s in data if s.spans], use)) is None:
            return None
        blocks = (
            np.stack([words[start:end].mean(axis=0) for start, end in own])
            for words, own in zip(found, spans, strict=True)
        )
        empty = np.zeros((1, self.stage.width), np.float16)  # for padding to point at
        rows = sum(map(len, spans)) + 1
        return beside(None, itertools.chain(blocks, [empty]), rows)

    def _inputs(
        self, texts: list[Text], size: int, dense: np.ndarray | None, firsts: np.ndarray
    ) -> Mentions:
        ids = self.featurizer(_corpus(texts))[0]
        assert ids is not None
        features = (None, ids, None)
        counts = [len(text.order) for text in texts]
        cells = itertools.count()
        grids = [np.fromiter(cells, int, n * n).reshape(n, n) for n in counts]
        rows = padding.stack(grids, [size, size])
        pairs = np.where(np.eye(size, dtype=bool), NONE, rows).reshape(len(rows), -1)
        entities = tokens(features, rows.diagonal(0, 1, 2))
        own = np.where(entities.mask, firsts[:, None] + np.arange(size), NONE)
        means: Any = padding.Rows(own).gather(dense)
        return Mentions(entities._replace(dense=means), tokens(features, pairs))

    def _number(self, text: Text, sentence: Annotated) -> np.ndarray:
        """`[E, E]`. A label that training never saw is one that no action gives."""
        unseen = max(len(self.types), 1 + len(self.relations))
        size, unknown = len(text.order), sentence.relations is None
        labels = np.full((size, size), NONE if unknown else 0)
        for head, tail, name in sentence.relations or []:
            labels[head, tail] = (
                1 + self.relations.index(name) if name in self.relations else unseen
            )
        numbers = {None: NONE} | {name: k for k, name in enumerate(self.types)}
        np.fill_diagonal(labels, [numbers.get(name, unseen) for name in sentence.types])
        return labels[np.ix_(text.order, text.order)]

    def _spell(self, text: Text, y: np.ndarray) -> Prediction:
        back = np.argsort(text.order).astype(int)
        y = y[np.ix_(back, back)]
        pairs = [(h, t) for h, t in np.argwhere(y > 0).tolist() if h != t]
        types = [self.types[k] for k in y.diagonal()]
        return types, [(h, t, self.relations[y[h, t] - 1]) for h, t in pairs]


def _format(lines: list[str]) -> Any:
    first = next(filter(str.strip, lines), "").lstrip()
    return corp if "\t" in first and first[0] not in "{[" else relations


def _corpus(texts: list[Text]) -> Corpus:
    """A bag for each cell of each sentence's `[E, E]`."""
    return _bags(
        sorted({*(text.entity(h) if h == t else text.pair(h, t))})
        for text in texts
        for h, t in itertools.product(range(len(text.order)), repeat=2)
    )


def _bags(names: Iterable[list[str]]) -> Corpus:
    bags: list[Cell] = [tuple((name, 1.0) for name in own) for own in names] or [()]
    return Corpus(np.array([len(bags)]), [None] * len(bags), {"bag": bags})


PROBLEM = Extraction
