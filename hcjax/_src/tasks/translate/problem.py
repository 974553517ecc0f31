"""`--task=translate`."""

import functools
import types
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import numpy as np

from hcjax._src.core.errors import InputError, LineError, located
from hcjax._src.core.space import take
from hcjax._src.core.types import NONE, Params
from hcjax._src.io import padding
from hcjax._src.io.records import Records
from hcjax._src.nn.conjunctions import table_bits
from hcjax._src.nn.t5 import Sizes
from hcjax._src.pretrained import checkpoint
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import Problem
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.view import View
from hcjax._src.spaces.lds import lds
from hcjax._src.tasks.translate import (
    copying,
    entries,
    named,
    omissions,
    opinions,
    pairs,
    scripts,
    segments,
    spelling,
    terms,
)
from hcjax._src.tasks.translate.glossary import Lexis, Terms
from hcjax._src.tasks.translate.model import T5Policy, TranslationRanker
from hcjax._src.tasks.translate.pairs import Pair
from hcjax._src.tasks.translate.segments import Segment, Translated, Writer
from hcjax._src.tasks.translate.settings import TranslationSettings
from hcjax._src.tasks.translate.task import Source, Target, translate_task
from hcjax._src.tasks.translate.vocabulary import Vocabulary

_MOST_PIECES = 512  # of a side, as T5 was trained with
_SPARE = 4  # pieces that a source counts as longer, for the room of its output
_LEAST_GROWTH = 1.5
_ROWS = {"cpu": 32}  # texts that are decoded together, until the longest ends
_NARROWEST = 24  # each width is twice the last, since each is slow to compile
_MOST_BITS = 23
_COPIED = 4  # code points of `Source.copies`, for each piece


class Translation(Problem):
    """Attributes:
    sizes, vocabulary: of the T5.
    growth: an output may have so many times the pieces of its source.
    count: of the training targets' pieces, which sizes the tables.
    spellings: the targets' letters that the T5 has no pieces for; see `spelling`.
    has_names: whether the sources' capitals mark names, which the targets keep.
    guarded: whether search keeps what the policy copied; see `copying`.
    """

    Settings = TranslationSettings
    titles: ClassVar = {"bleu": "BLEU", "chrf": "chrF"}
    data_sets = named.DATA_SETS
    most_held_out = 384  # a search is costly, and a few weights need no more

    settings: TranslationSettings
    sizes: Sizes
    vocabulary: Vocabulary
    growth: float = _LEAST_GROWTH
    count: int
    spellings: spelling.Spellings = types.MappingProxyType({})
    has_names: bool = True
    guarded: bool = False
    _weights: Params = None  # in training, the T5's as they were published

    def read(self, path: str, labelled: bool) -> Records[Pair]:
        return pairs.read(path, labelled, self.settings.encoding, self.settings.sides)

    def sources(self, path: str) -> list[str]:
        return [*pairs.paths(path), *filter(None, [self.settings.glossary])]

    def text(self, data: Records[Pair], predictions: list[str]) -> str:
        return data.filled(predictions)

    def fit(self, data: Records[Pair]) -> None:
        s = self.settings
        if not s.pretrained or s.prompt is None:
            raise InputError(
                "translation needs a T5 and what to tell it, as in --pretrained="
                "google-t5/t5-small --prompt='translate English to German:'"
            )
        self.sizes, weights, text = checkpoint.find_t5(s.pretrained).load_t5()
        self._weights = {"params": weights}
        self.vocabulary = Vocabulary(text, self.sizes.pieces)
        self.extend(data)
        self.count = sum(map(len, self._pieces(data, self._cut(data), "target")))

    def extend(self, data: Records[Pair]) -> None:
        rows, self.guarded = self._cut(data), True
        targets = (row.target for row in rows)
        self.spellings = spelling.learned(self.vocabulary, targets, self.spellings)
        some = rows[:: 1 + len(rows) // 5000]
        self.has_names = omissions.are_kept(
            self.vocabulary, [(r.source, r.target) for r in some]
        )
        n, m = (_lengths(self._pieces(data, rows, s)) for s in ("source", "target"))
        growth = np.quantile(m / (n + _SPARE), 0.999, method="lower")
        self.growth = max(self.growth, float(growth))

    def parts(self) -> Parts:
        s, a = self.settings, self.sizes
        bits = min(max((6 * self.count).bit_length(), 12), _MOST_BITS)
        sizes = {n: vars(s)[n] or self.usual[n] for n in ("width", "top_k")}
        space: Any = shared(functools.partial, lds, **sizes)
        if s.space == "steered":
            space = shared(copying.space, self.vocabulary.letters, **sizes)
        return Parts(
            shared(translate_task, self.vocabulary.letters, a.end, s.loss),
            T5Policy(a),
            TranslationRanker(table_bits(self.count)),
            space=space,
            limits={"time_steps": 2, "actions": 4},
            neural=("policy",),
            neural_l2=0.0,
            opinions={
                "outputs": opinions.Outputs(a.pieces, bits),
                "lexicon": opinions.Lexicon(len(self._prompt), bits),
            },
            pretrained=self._weights,
            frozen=not s.finetune,
        )

    def arrays(self, data: Records[Pair], use: Use) -> Arrays:
        if not data:
            return Arrays([], [], lambda _: [], [])
        rows = self._cut(data, self.settings.glossary if use != "train" else None)
        sources = self._pieces(data, rows, "source")
        lengths = _lengths(sources)
        # Sentences with terms are decoded apart, since they are always searched.
        bound = np.array([bool(row.terms) for row in rows])
        groups = _groups(lengths, ~bound) + _groups(lengths, bound)
        needed = self._terms([row for row in rows if row.terms])
        inputs, ranks = [], bound.cumsum() - 1
        for width, own in groups:
            some = take(needed, ranks[own]) if bound[own[0]] else None
            chosen = [rows[i] for i in own], [sources[i] for i in own]
            inputs.append(self._inputs(*chosen, width, some))
        writer = Writer(self.vocabulary, self.sizes.end, self.spellings, self.has_names)

        def collect(outputs: list[np.ndarray]) -> list[str]:
            return writer.texts(rows, padding.ungroup(groups, outputs))

        owners = [np.array([[rows[i].owner] for i in own]) for _, own in groups]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        targets = self._pieces(data, rows, "target")
        texts = [[*map(ord, self.vocabulary.gapped(row.target)[0])] for row in rows]
        golds = [*map(Target, _stacked(targets, groups), _stacked(texts, groups))]
        return Arrays(inputs, owners, collect, golds, sum(map(len, targets)))

    def review(self, data: Records[Pair], predictions: list[Translated]) -> None:
        for pair, text in zip(data, predictions, strict=True):
            if text.faults:
                faults = ", and ".join(dict.fromkeys(text.faults))
                doubts.warn(pairs.place(data, pair), f"the translation {faults}")

    def values(self, data: Records[Pair], predictions: list[str]) -> list[str]:
        return [*map(str, predictions)]

    def metrics(self, data: Records[Pair], predictions: list[str]) -> dict[str, float]:
        import sacrebleu

        true = [pair.target for pair in data]
        words = scripts.bleu_tokenizer("".join(true))
        bleu = sacrebleu.corpus_bleu(predictions, [true], force=True, tokenize=words)
        chrf = sacrebleu.corpus_chrf(predictions, [true])
        return {"bleu": bleu.score, "chrf": chrf.score}

    def tally(self, data: Records[Pair], predictions: list[str]) -> list[np.ndarray]:
        """The sentences' mean chrF, which unlike BLEU is sound for a single one."""
        import sacrebleu

        score = sacrebleu.CHRF().sentence_score
        both = zip(predictions, data, strict=True)
        return [np.array([[score(y, [p.target]).score, 100]]) for y, p in both]

    def view(self, data: Records[Pair]) -> View:
        """A whole text is one position."""

        def spell(texts: Any) -> list[list[str]]:
            return [[text] for text in texts]

        names, lines = spell(p.source for p in data), [p.line for p in data]
        truth = spell(pair.target for pair in data)
        return View(names, spell, lambda: truth, kind=None, lines=lines)

    def specimens(self) -> list[Any]:
        each = len(self.vocabulary.split(["a"])[0])
        lengths = {min(_NARROWEST << i, _MOST_PIECES) - 1 for i in range(6)}
        texts = (" ".join("a" * (n // each)) for n in sorted(lengths))
        return [self.convert(Examples([text]), False) for text in texts]

    def convert(self, examples: Examples, labelled: bool) -> Records[Pair]:
        if labelled:
            examples.check_labelled()
        targets = examples.outputs if labelled else [None] * len(examples)
        rows = enumerate(zip(examples.inputs, targets, strict=True))  # type: ignore[arg-type]
        found = [pairs.pair(i, *row, labelled) for i, row in rows]
        for each in found if labelled else ():
            if not (each.source and each.target):
                side = "target" if each.source else "source"
                raise LineError(each.line, f"the {side} is empty")
        return Records("X", [], found, pairs.NOUN, None)

    def describe(self, data: Records[Pair]) -> str:
        s, (_, source, target) = self.settings, data.items[0]
        return doubts.summary(
            data,
            policy=f"{s.pretrained}, {'to be tuned' if s.finetune else 'frozen'}",
            first=f"{f'{s.prompt} {source}'.strip()!r} to {target!r}",
        )

    def check(self, data: Records[Pair], use: Use) -> None:
        for side in ("source", "target")[: 1 if use == "predict" else 2]:
            texts = [getattr(pair, side) for pair in data]
            doubts.quoted(data.path, f"the {side}s", texts)
            remedy = "if that is not meant, name the columns of the texts with --sides"
            ids = [text.replace(" ", "") for text in texts[:10_000]]
            doubts.numbers_or_ids(data.path, f"the {side}s", ids, remedy)
            runs = [self.vocabulary.gapped(text)[1] for text in texts]
            odd = [
                i for i, own in enumerate(runs) if len("".join(own)) > len(texts[i]) / 4
            ]
            if len(odd) > len(texts) / 4:
                cause = f"the model has no pieces for much of this {side}, as of many"
                where = pairs.place(data, data.items[odd[0]])
                doubts.warn(where, cause, "take a --pretrained that knows its language")

    @property
    def _prompt(self) -> list[int]:
        return self.vocabulary.split([self.settings.prompt or ""])[0]

    def _cut(self, data: Records[Pair], glossary: str | None = None) -> list[Segment]:
        rows = segments.cut(self.vocabulary, data.items)
        if not glossary:
            return rows
        every = terms.read(glossary, self.settings.encoding, self.vocabulary)
        for i, row in enumerate(rows):
            bearing, line = entries.bearing(every, row.text), data.items[row.owner].line
            with located(data.path):
                own = terms.obeyable(glossary, bearing, line)
            rows[i] = row._replace(source=entries.inserted(own, row.source), terms=own)
        return rows

    def _terms(self, rows: list[Segment]) -> Terms | None:
        if not rows:
            return None
        lexis = shared(Lexis.of, self.vocabulary.letters, self.sizes.end)
        return terms.stacked([row.terms for row in rows], self.vocabulary, lexis)

    def _pieces(
        self, data: Records[Pair], rows: list[Segment], side: str
    ) -> list[list[int]]:
        found = self.vocabulary.split([getattr(row, side) for row in rows])
        for row, size in zip(rows, map(len, found), strict=True):
            if size > _MOST_PIECES:
                cause = f"a {side} of {size} pieces, and the most is {_MOST_PIECES}"
                raise data.error(row.owner, f"{cause}; cut it into sentences")
        return [[*pieces, self.sizes.end] for pieces in found]

    def _inputs(
        self,
        rows: list[Segment],
        sources: list[list[int]],
        width: int,
        needed: Terms | None,
    ) -> Source:
        """Of some sentences, their pieces, and their `Terms` if they have any."""
        more, copies = np.zeros(len(rows), int), None
        if needed is not None:
            more += np.sum(needed.required != NONE, axis=3).max(axis=2).sum(axis=1)
        elif self.guarded:
            size = _COPIED * width
            texts = (self.vocabulary.gapped(row.source)[0] for row in rows)
            copies = padding.stack([copying.copies(t)[:size] for t in texts], [size])
        prompt = self._prompt
        pieces = padding.stack([prompt + own for own in sources], [len(prompt) + width])
        rooms = self._room(_lengths(sources)) + more
        length = self._room(width) + (
            0 if needed is None else padding.padded(more.max())
        )
        room: Any = np.arange(length) < rooms[:, None]
        return Source(pieces, room, needed, copies)

    def _room(self, length: Any) -> Any:
        return np.ceil(self.growth * (length + _SPARE)).clip(0, 2 * _MOST_PIECES)


def _lengths(rows: Sequence[Sequence[int]]) -> np.ndarray:
    return np.array([*map(len, rows)], int)


def _groups(lengths: np.ndarray, chosen: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Batches of the chosen sentences, by their lengths, with the width of each."""
    size, order = _ROWS.get(jax.default_backend(), 1024), lengths.argsort(kind="stable")
    order, found = order[chosen[order]], []
    for start in range(0, len(order), size):
        own = order[start : start + size]
        times = 1 << int((lengths[own[-1]] - 1) // _NARROWEST).bit_length()
        rows = max(min(2 * size // times, size), 1)  # so that the caches fit in memory
        parts = np.split(own, range(rows, len(own), rows))
        found += [(times * _NARROWEST, part) for part in parts]
    return found


def _stacked(rows: list[list[int]], groups: list[tuple[int, np.ndarray]]) -> list[Any]:
    """Each group's rows. Groups of one width get one shape."""
    lengths, longest = _lengths(rows), dict.fromkeys(dict(groups), 0)
    for width, own in groups:
        longest[width] = max(longest[width], int(padding.padded(lengths[own].max())))
    return [padding.stack([rows[i] for i in own], [longest[w]]) for w, own in groups]


PROBLEM = Translation
