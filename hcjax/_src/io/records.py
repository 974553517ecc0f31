"""Text files that hold one structured example after another."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from hcjax._src.core.errors import InputError, LineError, located
from hcjax._src.io import files, foreign
from hcjax._src.io.corpus import composed

_Item = TypeVar("_Item")


class Format(Protocol):
    """A module that reads one kind of file, and writes it back.

    Attributes:
        NOUN: for its examples.
        KNOWN_AS: its names among the `foreign` formats.
        parse: gives the examples of `(lines, labelled, *options)`. Unless they are
            `labelled`, no label is read or checked.
    """

    NOUN: str

    @property
    def KNOWN_AS(self) -> Collection[str]: ...

    @property
    def parse(self) -> Callable[..., list[Any]]: ...

    def fill(self, lines: list[Any], items: Any, predictions: Any, /) -> None:
        """Puts the predictions into the lines, or None for one that is to go."""


@dataclasses.dataclass(frozen=True)
class Records(Generic[_Item]):
    """A file's lines, and the examples in them."""

    path: str
    lines: list[str]
    items: list[_Item]
    noun: str
    fill: Callable[[list[Any], Any, Any], None] | None

    @classmethod
    def of(
        cls, path: str, lines: list[str], format: Format, labelled: bool, *options: Any
    ) -> Self:
        """Finds the examples."""
        with foreign.explained(path, lines, format.KNOWN_AS), located(path):
            items = format.parse(lines, labelled, *options)
        return cls(path, lines, items, format.NOUN, format.fill)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[_Item]:
        return iter(self.items)

    def __str__(self) -> str:
        return f"{len(self)} {self.noun}"

    def select(self, chosen: np.ndarray) -> Self:
        """The examples where `chosen` is True."""
        items = list(itertools.compress(self.items, chosen))
        return dataclasses.replace(self, items=items)

    def error(self, index: int, cause: str) -> InputError:
        """An error that names the line of an example."""
        item: Any = self.items[index]
        return LineError(item.line, cause, self.path)

    def check_labelled(self) -> None:
        """Raises if the file is empty. The formats check the labels as they read."""
        if not self.items:
            raise InputError(f"{self.path}: the file holds no {self.noun}")

    def filled(self, predictions: Sequence[Any]) -> str:
        """The text, with the predictions filled in."""
        assert self.fill is not None
        lines = list(self.lines)
        self.fill(lines, self.items, predictions)
        return "".join(f"{line}\n" for line in lines if line is not None)


def read(
    path: str, format: Format, encoding: str = "utf-8", labelled: bool = True
) -> Records[Any]:
    """Reads a file of a known format."""
    return Records.of(path, files.read_lines(path, encoding), format, labelled)


def last_start(lines: list[str], begins: Callable[[str, str], object]) -> int:
    """The last line that `begins` an example, given the one before it; or 0."""
    backwards = range(len(lines) - 1, 0, -1)
    return next((i for i in backwards if begins(lines[i - 1], lines[i])), 0)


def after_blank(before: str, line: str) -> bool:
    """Where examples are parted by blank lines."""
    return not before.strip(" \t")


def rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The index and the tab-separated cells of each line that is not blank."""
    for i, line in enumerate(lines):
        if line.strip():
            yield i, [cell.strip(" ") for cell in composed(line).split("\t")]
