"""`--task=translate`."""

import functools
import logging
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import numpy as np

from hcjax._src.core.errors import InputError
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
from hcjax._src.spaces.steered import steered_space
from hcjax._src.tasks.translate import named, opinions, pairs, terms
from hcjax._src.tasks.translate.glossary import Lexis
from hcjax._src.tasks.translate.model import T5Policy, TranslationRanker
from hcjax._src.tasks.translate.pairs import Pair
from hcjax._src.tasks.translate.settings import TranslationSettings
from hcjax._src.tasks.translate.task import Source, Target, translate_task
from hcjax._src.tasks.translate.vocabulary import Vocabulary

_MOST_PIECES = 512  # of a side, as T5 was trained with
_SPARE = 4  # pieces that a source counts as longer, for the room of its output
_LEAST_GROWTH = 1.5
_ROWS = {"cpu": 32}  # texts that are decoded together, until the longest ends
_NARROWEST = 24  # each width is twice the last, since each is slow to compile
_MOST_BITS = 23


class Translation(Problem):
    """Attributes:
    sizes, vocabulary: of the T5.
    growth: an output may have so many times the pieces of its source.
    count: of the training targets' pieces, which sizes the tables.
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
        self.count = sum(map(len, self._pieces(data, "target")))

    def extend(self, data: Records[Pair]) -> None:
        n, m = (_lengths(self._pieces(data, side)) for side in ("source", "target"))
        growth = np.quantile(m / (n + _SPARE), 0.999, method="lower")
        self.growth = max(self.growth, float(growth))

    def parts(self) -> Parts:
        s, a = self.settings, self.sizes
        bits = min(max((6 * self.count).bit_length(), 12), _MOST_BITS)
        sizes = {n: vars(s)[n] or self.usual[n] for n in ("width", "top_k")}
        space: Any = steered_space if s.space == "steered" else lds
        return Parts(
            shared(translate_task, self.vocabulary.letters, a.end, s.loss),
            T5Policy(a),
            TranslationRanker(table_bits(self.count)),
            space=shared(functools.partial, space, **sizes),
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
        sources = self._pieces(data, "source")
        lengths, needed = _lengths(sources), None
        if self.settings.glossary and use != "train":
            lexis = shared(Lexis.of, self.vocabulary.letters, self.sizes.end)
            file = self.settings.glossary, self.settings.encoding
            needed = terms.stacked(*file, data, self.vocabulary, lexis)
        more = np.zeros_like(lengths)
        if needed:
            more += (needed.required != NONE).sum(axis=(1, 2))

        groups, inputs = _groups(lengths), []
        for width, own in groups:
            rows = [self._prompt + sources[i] for i in own]
            pieces: Any = padding.stack(rows, [len(self._prompt) + width])
            rooms = self._room(lengths[own]) + more[own]
            room: Any = np.arange(self._room(width) + more.max()) < rooms[:, None]
            inputs.append(Source(pieces, room, take(needed, own)))

        def collect(outputs: list[np.ndarray]) -> list[str]:
            found = padding.ungroup(groups, outputs)
            return [*map(functools.partial(self._spelled, data.path), data, found)]

        owners = [own[:, None] for _, own in groups]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        targets = self._pieces(data, "target")
        texts = [[*map(ord, pair.target)] for pair in data]
        golds = [*map(Target, _stacked(targets, groups), _stacked(texts, groups))]
        return Arrays(inputs, owners, collect, golds, sum(map(len, targets)))

    def metrics(self, data: Records[Pair], predictions: list[str]) -> dict[str, float]:
        import sacrebleu

        true = [[pair.target for pair in data]]
        return {
            "bleu": sacrebleu.corpus_bleu(predictions, true, force=True).score,
            "chrf": sacrebleu.corpus_chrf(predictions, true).score,
        }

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
            remedy = "if that is not meant, keep only the columns of the two texts"
            doubts.numbers_or_ids(data.path, f"the {side}s", texts, remedy)
            known = [*map(self.vocabulary.can_spell, self._pieces(data, side, False))]
            if known.count(False) > len(known) / 4:
                cause = f"many {side}s hold characters for which the model has no piece"
                doubts.warn(data.path, cause, "take one that knows their language")

    @property
    def _prompt(self) -> list[int]:
        return self.vocabulary.split([self.settings.prompt or ""])[0]

    def _pieces(
        self, data: Records[Pair], side: str, end: bool = True
    ) -> list[list[int]]:
        found = self.vocabulary.split([getattr(pair, side) for pair in data])
        for i, size in enumerate(map(len, found)):
            if size > _MOST_PIECES:
                cause = f"a {side} of {size} pieces, and the most is {_MOST_PIECES}"
                raise data.error(i, f"{cause}; cut it into sentences")
        return [pieces + [self.sizes.end] * end for pieces in found]

    def _room(self, length: Any) -> Any:
        return np.ceil(self.growth * (length + _SPARE)).clip(0, 2 * _MOST_PIECES)

    def _spelled(self, path: str, pair: Pair, pieces: np.ndarray) -> str:
        if self.sizes.end not in pieces:
            text = "%s: some translations ran out of room, and end there"
            logging.getLogger("hcjax").warning(text, path)
        return self.vocabulary.spell(pieces) if pair.source else ""


def _lengths(rows: Sequence[Sequence[int]]) -> np.ndarray:
    return np.array([*map(len, rows)], int)


def _groups(lengths: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Batches of texts of like length, with the width of each."""
    size, order = _ROWS.get(jax.default_backend(), 1024), lengths.argsort(kind="stable")
    found = []
    for own in np.split(order, range(size, len(order), size)):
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
