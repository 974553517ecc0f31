"""`--task=transduce`."""

import collections
import dataclasses
import logging
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from hcjax._src.core import steady
from hcjax._src.core.types import NONE
from hcjax._src.io import padding
from hcjax._src.io.hidden import hidden, look_up
from hcjax._src.io.records import Records
from hcjax._src.nn.conjunctions import table_bits
from hcjax._src.problem import doubts, modules, outputs
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import accuracy_tally
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import replace
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.transduce import aligner, named, opinions, strings, values
from hcjax._src.tasks.transduce.model import (
    BiLstmTransducerPolicy,
    TransducerPolicy,
    TransducerRanker,
)
from hcjax._src.tasks.transduce.settings import TransductionSettings
from hcjax._src.tasks.transduce.strings import Pair
from hcjax._src.tasks.transduce.task import String, transduce_task

_LEAST_GROWTH = 0.25
_MOST_SYMBOLS = 1000  # the time of a pair grows with the product of its lengths
_MOST_BITS = 26  # of the linear policy's weights

_log = logging.getLogger("hcjax")


@dataclasses.dataclass(frozen=True)
class Alphabet:
    """Attributes:
    unit: whether its symbols are words or characters.
    symbols: those of training, hidden if they are source words.
        Any other has the number after the last.
    """

    unit: str
    symbols: list[str]

    @classmethod
    def fit(cls, texts: list[str], unit: str | None) -> Self:
        unit = unit or strings.unit_of(texts)
        return cls(
            unit, sorted({s for text in texts for s in strings.split(text, unit)})
        )

    def split(self, text: str) -> list[str]:
        return strings.split(text, self.unit)

    def number(self, texts: list[str]) -> list[np.ndarray]:
        index = {symbol: i for i, symbol in enumerate(self.symbols)}
        split = map(self.split, texts)
        return [
            np.array([look_up(index, s, len(index)) for s in each], int)
            for each in split
        ]

    def known(self, symbols: Iterable[str]) -> set[str]:
        """Those of some symbols that it has."""
        own = dict.fromkeys(self.symbols, True)
        return {symbol for symbol in {*symbols} if look_up(own, symbol, False)}

    def spell(self, numbers: np.ndarray) -> str:
        symbols = [self.symbols[k] for k in numbers.tolist() if k != NONE]
        return strings.join(symbols, self.unit)


class Transduction(TextProblem):
    """Attributes:
    source, target: the two alphabets.
    growth: the task's, so that every training target can be written.
    bits: of the hashed tables.
    spaced: whether spaces parted the training file's rows.
    lists: whether Python's outputs are lists of symbols.
    """

    Settings = TransductionSettings
    titles: ClassVar = {"word_error": "word error"}
    data_sets = named.DATA_SETS

    settings: TransductionSettings
    source: Alphabet
    target: Alphabet
    growth: float
    bits: int
    spaced: bool = False
    lists = False
    _outputs: np.ndarray | None = None  # in training, those of --outputs

    def parse(self, path: str, lines: list[str], labelled: bool) -> Records[Pair]:
        return Records.of(path, lines, strings, labelled, self._is_target(labelled))

    def _is_target(self, labelled: bool) -> strings.IsTarget | None:
        """Whether what follows a first word is a target, in a row that has no tab."""
        source = (
            self.source
            if self.fitted
            else Alphabet(self.settings.source_unit or "", [])
        )
        if source.unit == "word" or " " in source.symbols:
            return lambda _: False
        if labelled or not self.fitted:
            return None
        if self.target.unit == "word":
            return strings.made_of(set(self.target.symbols))
        return lambda _: self.spaced

    def fit(self, data: Records[Pair]) -> None:
        sources, targets = [p.source for p in data], [p.target for p in data]
        source = Alphabet.fit(sources, self.settings.source_unit)
        target = Alphabet.fit(targets, self.settings.target_unit)
        if not target.symbols:
            raise data.error(0, "every target is empty")
        n = np.array([*map(len, source.number(sources))])
        m = np.array([*map(len, target.number(targets))])
        growths = np.maximum((m - n) / (n + 4), _LEAST_GROWTH)
        if growths.max() > 1 + 3 * np.quantile(growths, 0.99, method="lower"):
            cause = "this target is far longer than others, which slows every row"
            _log.warning("%s", data.error(int(growths.argmax()), cause))
        if source.unit == "word" and not self.settings.keep_words:
            source = Alphabet(source.unit, sorted(map(hidden, source.symbols)))
        self.source, self.target = source, target
        self.usual = self.usual | {
            "source_unit": source.unit,
            "target_unit": target.unit,
        }
        self.growth, self.bits = float(growths.max()), table_bits(n.sum())
        if any(pair.spaced for pair in data):
            self.spaced = True
        self._outputs = outputs.read(self, target.split)

    def parts(self) -> Parts:
        s, size = self.settings, len(self.target.symbols)
        history = s.history if s.sees_labels else 0
        bits = min(self.bits - 4, _MOST_BITS - (2 * size).bit_length())
        policy: Any = TransducerPolicy(size, history, bits)
        if s.encoder == "bilstm":
            sizes = (1 + len(self.source.symbols), size, history)
            policy = BiLstmTransducerPolicy(*sizes, **modules.encoder_options(self))
        task = shared(transduce_task, size, growth=self.growth, history=history)
        return Parts(
            task,
            policy,
            TransducerRanker(self.bits),
            limits={"time_steps": 4, "actions": 4},
            closed_form=True,
            neural=s.encoders,
            neural_l2=s.neural_l2,
            opinions={
                "reversed": opinions.backwards(task, policy),
                "outputs": opinions.ngrams(size, self._outputs),
            },
        )

    def arrays(self, data: Records[Pair], use: Use) -> Arrays:
        sources = _numbered(data, "source", self.source)
        groups = padding.group(
            np.array([*map(len, sources)], int), padding.SLOW_COMPILING
        )
        inputs = [padding.stack([sources[i] for i in own], [n]) for n, own in groups]

        def collect(outputs: list[String]) -> list[str]:
            found = padding.ungroup(groups, [y.symbols for y in outputs])
            return [self.target.spell(symbols) for symbols in found]

        owners = [own[:, None] for _, own in groups]
        if use == "predict":
            return Arrays(inputs, owners, collect)
        targets = _numbered(data, "target", self.target)
        sides = [targets]
        if use == "train":
            sides.append(aligner.align(sources, targets))
        golds: list[Any] = []
        for _, own in groups:
            width = [max(1, *(len(targets[i]) for i in own))]
            stacked: Any = [
                padding.stack([side[i] for i in own], width) for side in sides
            ]
            golds.append(String(*stacked))
        return Arrays(inputs, owners, collect, golds, max(sum(map(len, targets)), 1))

    def view(self, data: Records[Pair]) -> View:
        """A whole string is one position."""

        def spell(texts: Any) -> list[list[str]]:
            unit = self.target.unit
            return [[strings.join(strings.split(text, unit), unit)] for text in texts]

        names = [[pair.source] for pair in data]
        return View(names, spell, lambda: spell(p.target for p in data), kind=None)

    @property
    def label_names(self) -> list[str]:
        return self.target.symbols

    def extend(self, data: Records[Pair]) -> None:
        units = {"source_unit": self.source.unit, "target_unit": self.target.unit}
        fresh = replace(self, settings=self.settings.changed(outputs=None, **units))
        TextProblem.extend(fresh, data)
        fresh.fit(data)
        self.growth = max(self.growth, fresh.growth)
        self._outputs = outputs.read(self, self.target.split)

    def metrics(self, data: Records[Pair], predictions: list[str]) -> dict[str, float]:
        unit = self.target.unit
        wrong = [
            strings.split(guess, unit) != strings.split(pair.target, unit)
            for guess, pair in zip(predictions, data, strict=True)
        ]
        return {"word_error": 100 * float(np.mean(wrong))}

    def specimens(self) -> list[Any]:
        texts = (
            self.source.spell(np.zeros(n, int)) for n in steady.rungs(_MOST_SYMBOLS)
        )
        return [self.convert(Examples([text]), False) for text in texts]

    def convert(self, examples: Examples, labelled: bool) -> Records[Pair]:
        if self.fitted:
            return values.read(examples, labelled, (self.source.unit, self.target.unit))
        sides = {"source_unit": examples.inputs, "target_unit": examples.outputs}
        listed = [name for name, side in sides.items() if values.are_lists(side)]
        s = self.settings
        s = self.settings = s.changed(
            **{name: vars(s)[name] or "word" for name in listed}
        )
        self.lists = "target_unit" in listed
        return values.read(examples, labelled, (str(s.source_unit), str(s.target_unit)))

    def values(self, data: Records[Pair], predictions: list[str]) -> list[Any]:
        unit = self.target.unit
        return (
            [strings.split(y, unit) for y in predictions] if self.lists else predictions
        )

    def tally(self, data: Records[Pair], predictions: Any) -> list[np.ndarray]:
        return accuracy_tally(self.view(data), predictions)

    def describe(self, data: Records[Pair]) -> str:
        _, source, target, spaced = data.items[0]
        symbols = (s for pair in data for s in self.target.split(pair.target))
        mark = "spaces" if spaced else "a tab"
        return doubts.summary(
            data,
            format=f"{self.source.unit}s, then {mark}, then {self.target.unit}s",
            first=f"{self.source.split(source)} to {self.target.split(target)}",
            symbols=doubts.tally(map(repr, symbols)),
        )

    def check(self, data: Records[Pair], use: Use) -> None:
        sides, quoted = {"source": self.source, "target": self.target}, False
        for side, alphabet in [*sides.items()][: 1 if use == "predict" else 2]:
            _numbered(data, side, alphabet)
            texts = [getattr(pair, side) for pair in data]
            symbols = [symbol for text in texts for symbol in alphabet.split(text)]
            quoted = quoted or doubts.quoted(data.path, f"the {side}s", texts)
            if quoted:
                continue
            doubts.unseen(
                data.path, f"the {side}s' symbols", symbols, alphabet.known(symbols)
            )
            if use == "train" and alphabet.unit == "word":
                remedy = f"to read characters, pass --{side}_unit=character"
                doubts.all_different(data.path, f"word of the {side}s", symbols, remedy)
        if use == "train":
            _check_training(data)


def _check_training(data: Records[Pair]) -> None:
    remedy = "if that is not meant, keep only the columns of the source and the target"
    doubts.numbers_or_ids(data.path, "the sources", [p.source for p in data], remedy)
    starts = [pair.target.partition(" ")[0] for pair in data if pair.spaced]
    doubts.numbers_or_ids(data.path, "the targets' first words", starts, remedy)
    for pair in [pair for pair in data if not pair.target][:1]:
        cause = "a row with no target is learned as writing nothing"
        doubts.warn(
            f"{data.path}:{pair.line + 1}", cause, "leave out any such title or gap"
        )
    for pair in [pair for pair in data if "\xa0" in pair.source + pair.target][:1]:
        cause = "a no-break space is read as a symbol, and parts no words"
        doubts.warn(f"{data.path}:{pair.line + 1}", cause)
    targets = collections.Counter(pair.target for pair in data)
    repeated = [target for target, n in targets.items() if n > 1]
    doubts.missing_marks(data.path, repeated, remedy="leave those rows out")


def _numbered(data: Records[Pair], side: str, alphabet: Alphabet) -> list[np.ndarray]:
    numbers = alphabet.number([getattr(pair, side) for pair in data])
    for i, size in enumerate(map(len, numbers)):
        if size > _MOST_SYMBOLS:
            cause = f"a {side} of {size} symbols, and the most is {_MOST_SYMBOLS}"
            raise data.error(i, cause)
    return numbers


PROBLEM = Transduction
