"""What the command line needs of a task: its files, its modules and its figures."""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.modules import Module
from hcjax._src.core.task import Task
from hcjax._src.core.types import Array, Input, Output
from hcjax._src.io import files
from hcjax._src.learning.folds import Split, split_examples
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem.reading import Reading
from hcjax._src.problem.settings import Settings
from hcjax._src.problem.view import View

Use = Literal["train", "evaluate", "predict"]
Transition = tuple[str | None, str | None]  # None is the start or the end


class Data(Protocol):
    """What a reader gives. Its `str` says how much there is."""

    @property
    def path(self) -> str:
        """Where it was read from."""

    def __len__(self) -> int:
        """The number of parts that `select` chooses among."""

    def select(self, chosen: np.ndarray) -> Self:
        """The parts where `chosen` is True."""

    def check_labelled(self) -> None:
        """Raises unless there is something to learn from, or to score."""

    def check_output(self, path: str | None) -> None:
        """Raises if `write` could not go there, or would replace an input."""

    def write(self, predictions: Any, path: str | None) -> None:
        """Writes the input back with predictions, to a path or to standard output."""


class Arrays(NamedTuple):
    """Data in buckets.

    Attributes:
        inputs: a bucket of `x` for each shape.
        owners: for each bucket `[N, T]`, the example of each position of its `View`, or
            -1 where a row answers for none.
        collect: maps a bucket of outputs for each shape to the predictions.
        golds: their gold outputs, or None for prediction, which never reads them.
        units: the tokens, patches, nodes or examples that have labels.
    """

    inputs: list[Input]
    owners: list[np.ndarray]
    collect: Callable[[list[Output]], Any]
    golds: list[Any] | None = None
    units: int = 0

    @property
    def examples(self) -> list[Any]:
        """Buckets of `(x, gold)`."""
        assert self.golds is not None
        return list(zip(self.inputs, self.golds, strict=True))


class Parts(NamedTuple):
    """A task with its modules.

    Attributes:
        task: the decoder.
        policy: its module.
        ranker: maps an order and an input order to the module of H or C.
        steps: of search, unless the settings say.
        width: of LDS, unless the settings give one.
        start: of flipbit, if that is not the policy's output.
        limits: settings of `Algorithm` that keep any roll-outs affordable.
        closed_form: whether the reference gives costs, so that it needs no roll-outs.
        whole: adds to a ranker a term that reads the whole output.
        split: deals the training data into folds.
    """

    task: Task
    policy: Module
    ranker: Callable[[int, int], Module]
    steps: int = 5
    width: int | None = 32
    start: Callable[[Input], Array] | None = None
    limits: dict[str, int] = {}  # noqa: RUF012
    closed_form: bool = False
    whole: Callable[[Module], Module] | None = None
    split: Split = split_examples


@dataclasses.dataclass(frozen=True)
class Problem(abc.ABC):
    """All of a model but its parameters: its settings, labels and features."""

    settings: Settings

    @classmethod
    @abc.abstractmethod
    def read(
        cls, path: str, reading: Reading, like: Any = None, labelled: bool = True
    ) -> Data:
        """Reads a file; given `like`, as that problem's training file was read."""

    @classmethod
    @abc.abstractmethod
    def fit(cls, data: Any, settings: Settings) -> Self:
        """Finds the labels and the features of training data."""

    @abc.abstractmethod
    def parts(self) -> Parts:
        """The task and the modules that the settings describe."""

    @abc.abstractmethod
    def arrays(self, data: Any, use: Use) -> Arrays:
        """The data as the task takes it."""

    @abc.abstractmethod
    def figures(self, data: Any, predictions: Any) -> dict[str, float]:
        """Scores predictions, in percentages."""

    @abc.abstractmethod
    def view(self, data: Any) -> View:
        """The data as rows of positions."""

    @property
    @abc.abstractmethod
    def label_names(self) -> Sequence[str]:
        """Those of which outputs are made."""

    def extended(self, data: Any) -> Self:
        """For a warm start: with any new labels and features after the old ones."""
        fresh = self.fit(data, self.settings)
        if new := sorted(set(fresh.label_names) - set(self.label_names)):
            raise InputError(
                f"{data.path}: the model has no label {new[0]!r}, and a warm start adds"
                " labels only for sequences and graphs"
            )
        return self

    def constrained(self, forbidden: Sequence[Transition]) -> Self:
        """Ready for constraints, among which are these transitions."""
        assert not forbidden
        return self

    @abc.abstractmethod
    def sample(self) -> Input:
        """A small input, by which a loaded model's shapes are checked."""

    def streams(self, path: str) -> bool:
        """Whether a file can be read in pieces; see `TextProblem`."""
        return False

    def pieces(self, data: Any) -> Iterable[Data]:
        """Parts of the data that may be predicted and written one after another."""
        return [data]

    def check(self, data: Any) -> None:  # noqa: B027
        """Raises now whatever scoring this data would raise after training."""

    @property
    def policy_options(self) -> dict[str, Any]:
        """The attributes that every built-in policy has."""
        s = self.settings
        return {"hidden": s.hidden, "shared": s.shared_hidden, "dropout": s.dropout}

    @property
    def encoder_options(self) -> dict[str, Any]:
        """The attributes that every module with a neural encoder has."""
        s = self.settings
        return {"hidden": s.hidden or 128, "layers": s.layers, "dropout": s.dropout}

    def encoder(self, kind: str) -> Module:
        """A neural encoder for the modules of `parts`, or None if they need none."""
        return None

    @property
    def ranker_options(self) -> dict[str, Any]:
        """The attributes that every built-in ranker has."""
        s = self.settings
        layer = {"hidden": s.hidden, "dropout": s.dropout, "alone": s.stack == "alone"}
        return {"ngram_scale": s.ngram_scale, **layer}

    def tuned(self, key: Array, recipe: Recipe, examples: list[Any]) -> Self:
        """Chooses, before training, any setting that gradients don't."""
        return self

    def to_dict(self) -> dict[str, Any]:
        """Lists, maps and arrays, for the model file."""
        names = [field.name for field in dataclasses.fields(self)[1:]]
        return {name: _saved(getattr(self, name)) for name in names}

    @classmethod
    def from_dict(cls, settings: Settings, saved: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        types = {field.name: field.type for field in dataclasses.fields(cls)}
        return cls(settings, **{n: _restored(types[n], v) for n, v in saved.items()})


@dataclasses.dataclass(frozen=True)
class TextProblem(Problem):
    """One whose file is a list of examples, and so can be read in pieces."""

    PIECE: ClassVar[int] = 2**18  # bytes

    @classmethod
    def read(
        cls, path: str, reading: Reading, like: Any = None, labelled: bool = True
    ) -> Any:
        lines = files.read_lines(path, reading.encoding)
        return cls.parse(path, lines, reading, like, labelled)

    @classmethod
    @abc.abstractmethod
    def parse(
        cls, path: str, lines: list[str], reading: Reading, like: Any, labelled: bool
    ) -> Any:
        """The `Data` of some lines. Its `filled(predictions)` is the text to write."""

    def streams(self, path: str) -> bool:
        return True

    def settled(self, lines: list[str], reading: Reading) -> Reading:
        """How to read the rest of a file that starts with these lines."""
        return reading

    def examples_in(self, lines: list[str], reading: Reading) -> tuple[int, int]:
        """The lines that hold whole examples, after any header. By default, all."""
        return 0, len(lines)


def _saved(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return (
        dataclasses.asdict(value) if hasattr(value, "__dataclass_fields__") else value
    )


def _restored(kind: Any, saved: Any) -> Any:
    if hasattr(kind, "from_dict"):
        return kind.from_dict(saved)
    return kind(**saved) if hasattr(kind, "__dataclass_fields__") else saved
