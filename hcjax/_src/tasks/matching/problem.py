"""`--task=matching`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from hcjax._src.core import steady
from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io import files, padding
from hcjax._src.io.records import Records
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import f1_tally
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import Problem
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Staged
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.matching import bitexts, checks, named, pair_arrays, values
from hcjax._src.tasks.matching.lexicon import Lexicon
from hcjax._src.tasks.matching.likeness import likeness
from hcjax._src.tasks.matching.model import MatchingPolicy, MatchingRanker
from hcjax._src.tasks.matching.pair_arrays import PairArrays
from hcjax._src.tasks.matching.settings import MatchingSettings
from hcjax._src.tasks.matching.task import Pairs, matching_task

_T = TypeVar("_T")
_SAMPLE = 200  # problems, whose features give the scales
_LEAST_SAVING = 300_000  # padded pairs that a bucket must save
_HALF = np.float16  # ample for standardised features, which are most of the memory


class Matching(Staged, TextProblem):
    """Attributes:
    lexicon: gives the features of sentence pairs. It is empty for arrays.
    centres, scales: `[D]`, which standardise the features.
    first: the number that the training file's links gave a first word.
    """

    Settings = MatchingSettings
    titles: ClassVar = {"link_f1": "link F1"}
    data_sets = named.DATA_SETS

    settings: MatchingSettings
    lexicon: Lexicon
    centres: np.ndarray
    scales: np.ndarray
    first: int = 0

    PIECE = 2**17

    def read(self, path: str, labelled: bool) -> Records[Any]:
        if not files.is_archive(path):
            return super().read(path, labelled)
        if self.settings.links_from:
            raise InputError(
                f"{path}: --links_from is for text, and arrays count from 0"
            )
        data = pair_arrays.read(path, labelled)
        return self._fitting(data, data.arrays["features"].shape[-1])

    def parse(self, path: str, lines: list[str], labelled: bool) -> Records[Any]:
        given = self.settings.links_from
        first = self.first if given is None else given
        return self._fitting(Records.of(path, lines, bitexts, labelled, first), 0)

    def stream(
        self, path: str, labelled: bool, fn: Callable[[Any], _T]
    ) -> Iterator[_T]:
        whole = Problem if files.is_archive(path) else TextProblem
        return whole.stream(self, path, labelled, fn)

    def fill(
        self,
        path: str,
        labelled: bool,
        predict: Callable[[Any], Any],
        output: str | None,
    ) -> None:
        if not files.is_archive(path):
            return super().fill(path, labelled, predict, output)
        if not output:
            raise InputError("the predictions for an .npz need --output=FILE")
        data: Any = self.read(path, labelled)
        data.write(predict(data), output)

    def _fitting(self, data: Records[Any], size: int) -> Records[Any]:
        """The data, if it has this model's number of features, which is 0 for text."""
        if not self.fitted:
            return data
        wanted = 0 if len(self.lexicon.keys) else len(self.scales)
        if len(data) and size != wanted:
            kinds = [f"arrays of {n} features" if n else "text" for n in (wanted, size)]
            raise InputError(f"{data.path}: the model reads {kinds[0]}, not {kinds[1]}")
        return data

    def fit(self, data: Records[Any]) -> None:
        if not any(item.links for item in data):
            raise InputError(f"{data.path}: there are no links to learn from")
        pairs = [] if isinstance(data, PairArrays) else data.items
        self.lexicon = Lexicon.fit(pairs)
        self.fit_stage(data.path, "word", _sentences(pairs))
        some = [item for item in data if item.links]
        planes = self._planes(some[:: -(-len(some) // _SAMPLE)], "train")
        rows = np.concatenate(
            [each.reshape(-1, each.shape[-1]) for each in planes], dtype=float
        )
        self.centres, spreads = rows.mean(axis=0), rows.std(axis=0)
        self.scales = np.where(spreads > 0, 2 * spreads, 1)
        if self.settings.links_from:
            self.first = self.settings.links_from

    def describe(self, data: Records[Any]) -> str:
        if not isinstance(data, PairArrays):
            return checks.describe(data)
        rows, columns, size = (first := data.items[0]).features.shape
        return doubts.summary(
            data,
            format=f"arrays, with {size} features for each pair",
            first=f"{rows} rows, {columns} columns, links {sorted(first.links)}",
        )

    def check(self, data: Records[Any], use: Use) -> None:
        if not isinstance(data, PairArrays):
            checks.check(data, self.lexicon, use)

    def parts(self) -> Parts:
        s = self.settings
        return Parts(
            shared(matching_task),
            MatchingPolicy(s.sees_labels, s.hidden),
            MatchingRanker(s.hidden or self.usual["units"]),
            limits={"time_steps": 4, "actions": 4},
            neural=(),
        )

    def arrays(self, data: Records[Any], use: Use) -> Arrays:
        planes = self._planes(data.items, use)
        sizes = np.array([each.shape[:2] for each in planes], int).reshape(-1, 2)
        groups = padding.group(sizes.max(axis=1), _LEAST_SAVING, power=2)
        inputs, golds = [], []
        kind = np.int8 if any(item.possible for item in data) else bool
        for width, own in groups:
            shape = padding.padded(sizes[own].max(axis=0)).tolist()
            shape = [width, width] if steady.is_on() else shape
            scaled = [self._scaled(planes[i]) for i in own]
            masks: Any = [np.arange(shape[k]) < sizes[own, k, None] for k in (0, 1)]
            features: Any = padding.stack(scaled, [*shape, len(self.scales)], 0, _HALF)
            inputs.append(Pairs(masks[0], masks[1], features))
            golds.append(np.zeros((len(own), *shape), kind))
            for row, i in enumerate(own if use != "predict" else []):
                for link in data.items[i].links:
                    golds[-1][row][link] = 1
                for link in data.items[i].possible:
                    golds[-1][row][link] = NONE

        def collect(outputs: list[np.ndarray]) -> list[list[tuple[int, int]]]:
            found = padding.ungroup(groups, outputs)
            return [
                [(i, j) for i, j in enumerate(y.tolist()) if j != NONE] for y in found
            ]

        widths = [
            (x.rows.shape[1], own) for x, (_, own) in zip(inputs, groups, strict=True)
        ]
        owners = padding.owners(widths, sizes[:, 0])
        if use == "predict":
            return Arrays(inputs, owners, collect)
        return Arrays(inputs, owners, collect, golds, max(int(sizes[:, 0].sum()), 1))

    def _planes(self, items: Sequence[Any], use: Use) -> list[np.ndarray]:
        """Each problem's features, `[R, C, D]`."""
        pairs = items if len(self.lexicon.keys) else []
        planes = [self.lexicon(pair, use == "train") for pair in pairs]
        if (vectors := self.encoded(_sentences(pairs), use)) is not None:
            more = itertools.starmap(likeness, zip(vectors, vectors, strict=True))
            planes = [*map(np.dstack, zip(planes, more, strict=True))]
        return planes or [item.features for item in items]

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.centres) / self.scales).clip(-1e3, 1e3).astype(_HALF)

    def view(self, data: Records[Any]) -> View:
        """A row's label is its column, or of several the first."""
        names = [
            getattr(item, "source", None) or [*map(str, range(len(item.features)))]
            for item in data
        ]

        def spell(linked: Any) -> list[list[str]]:
            columns = (dict(sorted(links, reverse=True)) for links in linked)
            pairs = zip(names, columns, strict=True)
            return [[str(own.get(i, "")) for i in range(len(n))] for n, own in pairs]

        return View(names, spell, lambda: spell(item.links for item in data), kind=None)

    def metrics(self, data: Records[Any], predictions: Any) -> dict[str, float]:
        """Precision counts a possible link as right, and recall needs none."""
        true, possible, found = (
            {(k, link) for k, links in enumerate(side) for link in links}
            for side in (
                [p.links for p in data],
                [p.possible for p in data],
                predictions,
            )
        )
        precision = len(found & (true | possible)) / len(found) if found else 1
        recall = len(found & true) / len(true) if true else 1
        return {"link_f1": 200 * precision * recall / (precision + recall or 1)}

    def specimens(self) -> list[Any]:
        sizes, words = steady.rungs(bitexts.MOST_ITEMS, 2), len(self.lexicon.keys)
        X = [
            [["a"] * n] * 2 if words else np.zeros((n, n, len(self.scales)))
            for n in sizes
        ]
        return [self.convert(Examples([x]), False) for x in X]

    def convert(self, examples: Examples, labelled: bool) -> Records[Any]:
        return self._fitting(*values.read(examples, labelled))

    def tally(self, data: Records[Any], predictions: Any) -> list[np.ndarray]:
        pairs = zip(data, predictions, strict=True)
        return [f1_tally(item.links, {*links} - item.possible) for item, links in pairs]


def _sentences(pairs: Sequence[bitexts.Bitext]) -> list[Sequence[str]]:
    return [words for pair in pairs for words in (pair.source, pair.target)]


PROBLEM = Matching
