"""The contract that joins a task to files, flags and metrics."""

import copy
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

import jax
import numpy as np

from hcjax._src.core.errors import InputError, LineError
from hcjax._src.core.space import take
from hcjax._src.core.types import Array, Input, Output
from hcjax._src.io import files, lists, padding
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem import settings as common
from hcjax._src.problem.data import Arrays, Data, Examples, Use, stacked
from hcjax._src.problem.named import DataSet
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.view import View

Transition = tuple[str | None, str | None]  # None is the start or the end
_T = TypeVar("_T")


class Problem:
    """All of a model but its parameters. A subclass needs only `parts`.

    The methods up to `text` are all that most problems meet, and they work on
    `Examples`. The rest let one keep its data in a form of its own.

    Attributes:
        Settings: the class of its settings, and so of its flags.
        titles: of the metrics that tables show, by their keys; by default all.
        data_sets: those that `--dataset` may name.
        skips_empty: whether `convert` leaves out inputs of length 0, which get `[]`.
        tabular: whether `convert` takes data frames.
        most_held_out: development examples that training uses, if not all.
        integers: whether its `label_names` stand for integers.
        settings: an instance of `Settings`.
        usual: what stands in for the settings that are left open.
        fitted: whether `fit` has run. Any other attribute that it sets is saved with
            the model, unless its name starts with `_`.
    """

    Settings: ClassVar[type[common.Settings]] = common.Settings
    titles: ClassVar[Mapping[str, str]] = {}
    data_sets: ClassVar[Mapping[str, DataSet]] = {}
    skips_empty: ClassVar[bool] = False
    tabular: ClassVar[bool] = False
    most_held_out: ClassVar[int | None] = None
    integers = False

    def __init__(self, settings: common.Settings | None = None) -> None:
        self.settings: Any = settings or self.Settings()
        self.usual: dict[str, Any] = self.settings.usual()
        self.fitted = False

    def parts(self) -> Parts:
        """The task and the modules that the settings describe."""
        raise InputError(f"{type(self).__name__} needs a method `parts`")

    def read(self, path: str, labelled: bool) -> Data:
        """The examples of a file. Their outputs are needed only if it is `labelled`.

        By default a line is JSON, as in `{"input": [1, 2], "output": [0, 1]}`.
        """
        keys, records = ["input", *["output"] * labelled], []
        for i, line in enumerate(self.lines(path)):
            try:
                if line.strip():
                    record = json.loads(line)
                    records.append([record[key] for key in keys])
            except (ValueError, LookupError, TypeError):
                cause = f"expected a JSON object with {' and '.join(keys)}"
                raise LineError(i, cause, path) from None
        outputs = [record[1] for record in records] if labelled else None
        return Examples([record[0] for record in records], outputs)

    def lines(self, path: str) -> list[str]:
        """A text file for `read`: under `--encoding`, gzipped or not, or `-`."""
        return files.read_lines(path, self.settings.encoding)

    def make(self) -> tuple[Data, Data | None, Data | None] | None:
        """Training, development and test data, for a command that names no file.

        Equal settings must give equal data, or a run could not go on.
        """
        return None

    def fit(self, data: Any) -> None:
        """Notes in attributes what the training data tells, such as a vocabulary."""

    def encode(self, input: Any) -> Input:
        """One input as the task takes it: a pytree of arrays, or of lists."""
        return input

    def gold(self, input: Any, output: Any) -> Any:
        """Its true output as the loss and the reference take it."""
        return output

    def decode(self, input: Any, y: Output) -> Any:
        """The prediction that an output of the task stands for."""
        return jax.tree.map(np.ndarray.tolist, jax.tree.map(np.asarray, y))

    def metrics(self, data: Any, predictions: Any) -> dict[str, float]:
        """Scores predictions, in percentages."""
        pairs = zip(data.outputs, predictions, strict=True)
        right = [_json(a) == _json(b) for a, b in pairs]
        return {"exact_match": 100 * float(np.mean(right))}

    def text(self, data: Any, predictions: Any) -> str:
        """What `hcjax predict` writes. By default, lines that `read` reads."""
        pairs = zip(data.inputs, predictions, strict=True)
        return "".join(_json({"input": x, "output": y}) + "\n" for x, y in pairs)

    # Data of a problem's own kind.

    def describe(self, data: Any) -> str:
        """What was understood of the training data, in a few lines."""
        return f"training on {data}"

    def check(self, data: Any, use: Use) -> None:
        """Raises, or warns, if data that was just read makes no sense for its use."""

    def review(self, data: Any, predictions: Any) -> None:
        """Warns of what is doubtful in the answers that a user is about to get."""

    def arrays(self, data: Any, use: Use) -> Arrays:
        """All the data as the task takes it. By default, by `encode` and `gold`."""
        xs, golds = [*map(self.encode, data.inputs)], [None] * len(data)
        if use != "predict":
            golds = [*map(self.gold, data.inputs, data.outputs)]
        groups = stacked(data.path, list(zip(xs, golds, strict=True)))

        def collect(outputs: list[Output]) -> list[Any]:
            pairs = zip(groups, outputs, strict=True)
            rows = [[take(y, i) for i in range(len(own))] for (own, _), y in pairs]
            found = padding.ungroup([(0, own) for own, _ in groups], rows)
            return [*map(self.decode, data.inputs, found)]

        inputs, owners = (
            [x for _, (x, _) in groups],
            [own[:, None] for own, _ in groups],
        )
        if use == "predict":
            return Arrays(inputs, owners, collect)
        return Arrays(inputs, owners, collect, [y for _, (_, y) in groups], len(data))

    def view(self, data: Any) -> View:
        """The data as rows of positions, for lists, confidence and reports."""

        def spell(outputs: Any) -> list[list[str]]:
            return [[_json(output)] for output in outputs]

        names = [[f"example {i + 1}"] for i in range(len(data))]
        return View(names, spell, lambda: spell(data.outputs), kind=None)

    def convert(self, examples: Examples, labelled: bool) -> Data:
        """The data of an `Estimator`'s `X` and `y`."""
        return examples

    def values(self, data: Any, predictions: Any) -> Any:
        """An `Estimator`'s prediction for each example, in the form of `y`."""
        return predictions

    def tally(self, data: Any, predictions: Any) -> Sequence[np.ndarray] | None:
        """For each example, rows of a part and a whole. Their ratio is the `score`."""
        return None

    def weighted(self, data: Any, weights: Sequence[Any]) -> Data:
        """The data to train on, with a number or a list of them for each example."""
        raise InputError(
            f"sample_weight does not apply to training --task={self.settings.task}"
        )

    def stream(
        self, path: str, labelled: bool, fn: Callable[[Any], _T]
    ) -> Iterator[_T]:
        """`fn` of each piece of a file, which need not fit in memory."""
        yield fn(read(self, path, labelled))

    def fill(
        self,
        path: str,
        labelled: bool,
        predict: Callable[[Any], Any],
        output: str | None,
    ) -> None:
        """Writes the predictions for a file, to a path or to standard output."""

        def filled(data: Data) -> str:
            text = self.text(data, predict(data))
            expect(isinstance(text, str), self, "text", "one string", text)
            return text

        files.write_texts(output, self.stream(path, labelled, filled))

    def specimens(self) -> list[Data]:
        """Made-up inputs, one of each size, for `warm_up` to compile for."""
        return []

    def sources(self, path: str) -> list[str]:
        """All the files that `read` takes from a path, which no output may replace."""
        return [path]

    # Warm starts, constraints and tuning.

    @property
    def label_names(self) -> Sequence[str]:
        """Those of which outputs are made."""
        return ()

    def extend(self, data: Any) -> None:
        """As `fit`, for a warm start. New labels and features go after the old ones."""
        fresh = type(self)(self.settings)
        fresh.fit(data)
        if new := sorted(set(fresh.label_names) - set(self.label_names)):
            raise InputError(
                f"{data.path}: the model has no label {new[0]!r}, and a warm start adds"
                f" none for --task={self.settings.task}"
            )

    def constrained(self, forbidden: Sequence[Transition]) -> Self:
        """Ready for constraints, among which are these transitions."""
        if forbidden:
            raise InputError(f"--forbid does not apply to --task={self.settings.task}")
        return self

    def tuned(self, key: Array, recipe: Recipe, examples: list[Any]) -> Self:
        """With any setting that gradients don't choose, chosen before training."""
        return self


_P = TypeVar("_P", bound=Problem)


def replace(problem: _P, **attributes: Any) -> _P:
    """A copy of a problem, with some attributes changed."""
    vars(other := copy.copy(problem)).update(attributes)
    return other


def read(problem: Problem, path: str, labelled: bool) -> Data:
    """A problem's `read`. Its `Examples` then know their file."""
    data = problem.read(path, labelled)
    expect(isinstance(data, Data), problem, "read", "hcjax.Examples", data)
    return dataclasses.replace(data, path=path) if type(data) is Examples else data


def expect(holds: bool, problem: Problem, method: str, wanted: str, found: Any) -> None:
    """Checks what a user's method gave, so that the message names it."""
    if not holds:
        name = f"{type(problem).__name__}.{method}"
        raise InputError(f"{name} must give {wanted}, not {found!r:.60}")


def note_labels(problem: Problem, labels: Sequence[Any]) -> None:
    """Notes whether Python's labels are integers. A fitted problem's must stay so."""
    integers = lists.are_integers(labels)
    if integers and not problem.fitted:
        problem.integers = True
    elif integers != problem.integers:
        names = [*problem.label_names, *(str(y) for y in labels if y is not None)]
        if not all(name.lstrip("-").isdecimal() for name in names):
            raise InputError(
                "y must have the model's kind of label: strings or integers"
            )


def _json(value: Any) -> str:
    def plain(other: Any) -> Any:
        return (
            other.tolist() if isinstance(other, np.ndarray | np.generic) else str(other)
        )

    return json.dumps(value, ensure_ascii=False, default=plain)
