"""`--task=parse`."""

import collections
import functools
import itertools
import logging
from typing import Any, ClassVar, Self

import numpy as np
import xxhash

from hcjax._src.core import steady
from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE, Gold
from hcjax._src.io import padding, records
from hcjax._src.io.corpus import Corpus
from hcjax._src.io.features import Featurizer, templates
from hcjax._src.io.prose import Reading
from hcjax._src.io.records import Records
from hcjax._src.nn.conjunctions import table_bits
from hcjax._src.problem import doubts, modules
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import warn_of_unseen
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import replace
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Progress, Reads, Staged
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.parse import lifts, named, treebanks, values
from hcjax._src.tasks.parse.model import BiLstmParserPolicy, ParserPolicy, TreeRanker
from hcjax._src.tasks.parse.opinions import ArcNetwork
from hcjax._src.tasks.parse.settings import ParseSettings
from hcjax._src.tasks.parse.tagger import Tagger
from hcjax._src.tasks.parse.task import Sentence, Tree, parse_task
from hcjax._src.tasks.parse.treebanks import Parsed

_GREEDY_SAVING = 1500  # padded tokens that are worth compiling a greedy parser for
_MARKED = 32  # labels of lifted arcs that are learned, the commonest
_log = logging.getLogger("hcjax")


class Parsing(Staged, TextProblem):
    """A prediction gives each word a head, a relation, and a tag or else `_`.

    Attributes:
    labels: the relations' names, and after them the marked ones of `lifts`.
    usable: `[2, L]`, those that training saw at the root, and elsewhere.
    tags: the parts of speech.
    tagger: predicts those. A model lacks it if training had none.
    featurizer: of the words, for a neural encoder.
    bits: of the hashed tables.
    """

    Settings = ParseSettings
    titles: ClassVar = {"uas": "UAS", "las": "LAS", "upos": "UPOS"}
    data_sets = named.DATA_SETS
    skips_empty = True

    settings: ParseSettings
    labels: list[str]
    usable: np.ndarray
    tags: list[str]
    tagger: Tagger
    featurizer: Featurizer
    bits: int

    PIECE = 2**21

    def parse(self, path: str, lines: list[str], labelled: bool) -> Records[Parsed]:
        return Records.of(path, lines, treebanks, labelled)

    def examples_in(self, lines: list[str]) -> tuple[int, int]:
        return 0, records.last_start(lines, records.after_blank)

    def fit(self, data: Records[Parsed]) -> None:
        trees = [*map(lifts.lifted, data)]
        heads, names, tags = (_all(trees, f) for f in ("heads", "labels", "tags"))
        marked = collections.Counter(name for name in names if lifts.MARK in name)
        labels = sorted({*map(lifts.plain, names)} - {"_"}) or ["_"]
        labels += sorted(name for name, _ in marked.most_common(_MARKED))
        seen = {
            (head != 0, form)
            for head, name in set(zip(heads, names, strict=True))
            for form in (name, lifts.plain(name))
        }
        usable = np.array([[(i, name) in seen for name in labels] for i in (0, 1)])
        usable |= ~usable.any(axis=1, keepdims=True)

        corpus = _corpus(data.items)
        s = self.settings
        neural = s.encoders or (s.searches and "network" in s.opinion_names(self.usual))
        chosen = templates(corpus, 0, 4, True) if neural else ()
        self.labels, self.usable, self.tags = labels, usable, sorted(set(tags) - {"_"})
        self.featurizer, self.bits = (
            Featurizer.fit(corpus, chosen),
            table_bits(len(names)),
        )
        if self.tags:
            self.tagger = Tagger.of(corpus, len(self.tags))
        self.fit_stage(data.path, "word", [sentence.words for sentence in data])

    def completed(self, data: Records[Parsed], report: Progress) -> Self:
        """With its tagger trained."""
        if "tagger" not in vars(self):
            return self
        tags = _number(_all(data.items, "tags"), _index(self.tags), NONE)
        dense = self.with_words(None, [sentence.words for sentence in data], "train")
        tagger = self.tagger.trained(_corpus(data.items), dense, tags, report("tagger"))
        return replace(self, tagger=tagger)

    def describe(self, data: Records[Parsed]) -> str:
        s = data.items[0]
        words = zip(s.words, s.tags, s.heads, s.labels, strict=True)
        return doubts.summary(
            data,
            format="CoNLL-U",
            columns="the word 2 (FORM), its tag 4 (UPOS), 7 (HEAD) and 8 (DEPREL)",
            first=" ".join(
                f"{w}/{t}/{'_' if h < 0 else h}:{y}" for w, t, h, y in words
            ),
            labels=doubts.tally(_all(data.items, "labels")),
        )

    def check(self, data: Records[Parsed], use: Use) -> None:
        words, tags, labels = (_all(data.items, f) for f in ("words", "tags", "labels"))
        path, remedy = data.path, "CoNLL-U has the word in column 2"
        if 2 * words.count("_") > len(words):
            doubts.warn(path, "most words are _, so the text was left out", remedy)
        doubts.numbers_or_ids(path, "the words", words, remedy)
        if use == "train":
            doubts.all_different(path, "tag", tags, "CoNLL-U has it in column 4")
            flags = "CoNLL-U has it in column 8", "write _ in its place"
            doubts.of_labels(path, "relation", labels, *flags, marks=["-"])
            if not self.tags:
                doubts.warn(
                    path, "no word has a tag in column 4 (UPOS), so none is read"
                )
        if self.settings.read_tags:
            if self.tags and any(set(sentence.tags) == {"_"} for sentence in data):
                cause = "some sentences have no UPOS tags, and are parsed from words"
                doubts.warn(path, cause, "--noread_tags trains a model for that")
            doubts.unseen(
                path, "the UPOS tags", tags, {"_", *self.tags}, "they are not read"
            )
        if use != "train" and self.featurizer.templates:
            known = self.featurizer.seen("word", some := words[:5000], "lower")
            doubts.unseen(path, "the words", some, known, share=doubts.MOST)

    def parts(self) -> Parts:
        s, size = self.settings, len(self.labels)
        policy: Any = ParserPolicy(size, self.bits - 1, s.sees_labels)
        sizes = (size, len(self.featurizer.hashes), len(self.tags))
        if s.encoder == "bilstm":
            policy = BiLstmParserPolicy(
                *sizes, s.sees_labels, **modules.encoder_options(self)
            )
        return Parts(
            shared(parse_task, size, labels=self.usable),
            policy,
            TreeRanker(self.bits),
            limits={"time_steps": 8, "actions": 4},
            closed_form=True,
            neural=s.encoders,
            neural_l2=s.neural_l2,
            opinions={"network": ArcNetwork(*sizes, **modules.encoder_options(self))},
        )

    def arrays(self, data: Records[Parsed], use: Use) -> Arrays:
        sentences = data.items
        lengths = np.array([len(sentence.words) for sentence in sentences], int)
        slow = use == "train" or self.settings.searches
        saving = padding.SLOW_COMPILING if slow else _GREEDY_SAVING
        buckets = padding.bucket(lengths, saving)

        inputs, tags = self._inputs(sentences, buckets, use)

        def collect(outputs: list[Any]) -> list[list[tuple[int, str, str]]]:
            heads, labels = (
                padding.scatter(buckets, [y[j] for y in outputs]).tolist()
                for j in (0, 1)
            )
            arcs = zip(heads, map(self.labels.__getitem__, labels), strict=True)
            trees = (lifts.lowered([*itertools.islice(arcs, n)]) for n in lengths)
            each = iter(tags)
            return [[(*arc, next(each)) for arc in tree] for tree in trees]

        owners = [r.owners(np.repeat(np.arange(len(data)), lengths)) for r in buckets]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        lifted, index = [*map(lifts.lifted, data)], {"_": NONE} | _index(self.labels)
        names = [y if y in index else lifts.plain(y) for y in _all(lifted, "labels")]
        heads = np.array(_all(lifted, "heads"), "i")
        labels = _number(names, index, len(self.labels))
        if use == "evaluate":
            unseen = list(itertools.compress(names, labels == len(self.labels)))
            warn_of_unseen(len(unseen), "words", unseen)
            if missing := (heads == NONE).sum():
                _log.warning("%d words have no head, and are not scored", missing)
        arcs: Any = [(r.gather(heads, NONE), r.gather(labels, NONE)) for r in buckets]
        trees: Any = [Tree(*each) for each in arcs]
        golds = [Gold(tree, (tree.heads != NONE).astype("f")) for tree in trees]
        return Arrays(inputs, owners, collect, golds, int((heads != NONE).sum()))

    def reads(self, data: Records[Parsed]) -> Reads:
        texts = [sentence.words for sentence in data]
        buckets = padding.bucket(np.array([*map(len, texts)]), padding.SLOW_COMPILING)
        return texts, [rows.tokens[..., None, None] for rows in buckets]

    def view(self, data: Records[Parsed]) -> View:
        """A word's label is its head and its relation, as in `2:nsubj`."""

        def spell(trees: Any) -> Any:
            return [
                [None if h == NONE else f"{h}:{y}" for h, y, *_ in t] for t in trees
            ]

        return View(
            [sentence.words for sentence in data],
            spell,
            lambda: spell(zip(s.heads, s.labels, strict=True) for s in data),
            kind=lambda _, label: label.partition(":")[2],
        )

    @property
    def label_names(self) -> list[str]:
        return [label for label in self.labels if lifts.MARK not in label]

    def metrics(self, data: Records[Parsed], predictions: Any) -> dict[str, float]:
        """As the official scorer: every word counts, and no subtype of a relation."""
        heads, both, count = np.vstack([*map(_right, data, predictions)]).sum(axis=0)
        found = {"uas": 100 * float(heads / count), "las": 100 * float(both / count)}
        pairs = zip(
            _all(data.items, "tags"), itertools.chain(*predictions), strict=True
        )
        right = [true == tag for true, (*_, tag) in pairs if "_" not in (true, tag)]
        if right and not self.settings.read_tags:
            found["upos"] = 100 * float(np.mean(right))
        return found

    def values(self, data: Records[Parsed], predictions: Any) -> list[Any]:
        size = 2 if self.settings.read_tags else 3
        return [[word[:size] for word in tree] for tree in predictions]

    def specimens(self) -> list[Any]:
        lengths = steady.rungs(treebanks.MOST_WORDS)
        return [self.convert(Examples([["a"] * n]), False) for n in lengths]

    def reading(self) -> Reading:
        if self.settings.read_tags:
            raise InputError("plain text has no tags, so train with --noread_tags")
        keys = ("head", "relation", "tag")
        return Reading(
            list, lambda y: {"tokens": [dict(zip(keys, w, strict=True)) for w in y]}
        )

    def convert(self, examples: Examples, labelled: bool) -> Records[Parsed]:
        return values.read(examples, labelled)

    def tally(self, data: Records[Parsed], predictions: Any) -> list[np.ndarray]:
        return [
            _right(s, arcs)[:, 1:] for s, arcs in zip(data, predictions, strict=True)
        ]

    def _inputs(
        self, sentences: list[Parsed], buckets: list[Any], use: Use
    ) -> tuple[list[Sentence], list[str]]:
        """With each word's predicted tag, or `_` if none was needed."""
        corpus = _corpus(sentences)
        dense = self.with_words(None, [sentence.words for sentence in sentences], use)
        features = (dense, *self.featurizer(corpus))
        forms = np.array(
            [*map(functools.cache(_codes), corpus.fields["word"])], np.int32
        )
        given, reads = _all(sentences, "tags"), self.settings.read_tags
        shown, found = given if reads else ["_"] * len(given), ["_"] * len(given)
        if "tagger" in vars(self) and use != "train" and "_" in shown:
            found = [self.tags[k] for k in self.tagger(corpus, dense)]
            if reads:
                shown = [
                    b if a == "_" else a for a, b in zip(given, found, strict=True)
                ]
        tags = 1 + _number(shown, _index(self.tags), NONE)
        return [
            Sentence(
                tokens(features, rows.tokens), rows.gather(forms), rows.gather(tags)
            )
            for rows in buckets
        ], found


def _right(sentence: Parsed, arcs: list[tuple[int, str, str]]) -> np.ndarray:
    """`[T, 3]`: whether a word's head is right, its relation too, and it has one."""
    rows = []
    for true, name, (head, label, _) in zip(
        sentence.heads, sentence.labels, arcs, strict=True
    ):
        named = name == "_" or name.split(":")[0] == label.split(":")[0]
        rows.append((head == true, head == true and named, true != NONE))
    return np.array(rows)


def _all(sentences: list[Parsed], field: str) -> list[Any]:
    return [value for sentence in sentences for value in getattr(sentence, field)]


def _corpus(sentences: list[Parsed]) -> Corpus:
    words = _all(sentences, "words")
    lengths = np.array([len(sentence.words) for sentence in sentences], int)
    return Corpus(lengths, [None] * len(words), {"word": words})


def _codes(word: str) -> tuple[int, int]:
    """Of the word in lower case, and of its ending with its first letter's case."""
    texts = (word.lower(), f"{word[0].isupper():d}{word[-3:].lower()}")
    form, ending = (xxhash.xxh32_intdigest(text.encode()) >> 1 for text in texts)
    return form, ending


def _index(names: list[str]) -> dict[str, int]:
    return {name: i for i, name in enumerate(names)}


def _number(names: list[str], index: dict[str, int], other: int) -> np.ndarray:
    return np.array([index.get(name, other) for name in names], np.int32)


PROBLEM = Parsing
