"""`--task=grid`."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable
from concurrent import futures
from typing import Any, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.inputs import Grid
from hcjax._src.core.space import take
from hcjax._src.core.types import NONE, Gold
from hcjax._src.nn.encoders import KINDS
from hcjax._src.problem.metrics import error_figures, warn_of_unseen
from hcjax._src.problem.problem import Arrays, Parts, Problem, Use
from hcjax._src.problem.reading import Reading
from hcjax._src.problem.settings import Settings
from hcjax._src.problem.view import View
from hcjax._src.tasks.grid import patches, pictures, surroundings
from hcjax._src.tasks.grid.model import GridPolicy, GridRanker
from hcjax._src.tasks.grid.pictures import Picture, Pictures
from hcjax._src.tasks.grid.task import grid_task

_SAMPLE = 64  # images from which the features' mean and axes are taken
_MOST_CLASSES = 256
_PIECE = 256  # images that are predicted for at a time


@dataclasses.dataclass(frozen=True)
class Grids(Problem):
    """Attributes:
    classes: `[K]`, the number that each label has in the masks.
    means: `[D]`, of the features of a patch.
    axes: `[D, 96]`, their principal axes.
    """

    classes: np.ndarray
    means: np.ndarray
    axes: np.ndarray

    @classmethod
    def read(
        cls,
        path: str,
        reading: Reading,
        like: Self | None = None,
        labelled: bool = True,
    ) -> Pictures:
        return pictures.read(path, labelled)

    @classmethod
    def fit(cls, data: Pictures, settings: Settings) -> Self:
        shape = settings.grid_shape
        found = _each(lambda picture: _counted(settings, picture)[0], data)
        classes = functools.reduce(np.union1d, found)
        if not 2 <= len(classes) <= _MOST_CLASSES:
            raise InputError(
                f"{data.path}: the masks hold {len(classes)} classes, not 2 to"
                f" {_MOST_CLASSES}; if {settings.unknown} is a class, pass --unknown=-1"
            )
        some = data.select(np.arange(len(data)) % -(-len(data) // _SAMPLE) == 0)
        features = _each(
            lambda picture: patches.describe(picture.image(), shape)[0], some
        )
        means = np.mean(features, axis=(0, 1, 2))
        return cls(
            settings, classes, means, surroundings.principal_axes(features - means)
        )

    def parts(self) -> Parts:
        s, size = self.settings, len(self.classes)
        return Parts(
            grid_task(size),
            GridPolicy(size, s.sees_labels, **self.policy_options),
            functools.partial(GridRanker, size, **self.ranker_options),
            steps=20,
            limits={"horizon": s.grid_shape[1] + 1, "time_steps": 32},
        )

    def encoder(self, kind: str) -> Any:
        return KINDS[kind](**self.encoder_options)

    def arrays(self, data: Pictures, use: Use) -> Arrays:
        shape = self.settings.grid_shape

        def collect(outputs: list[np.ndarray]) -> np.ndarray:
            return self.classes[np.array(outputs, int).reshape(-1, *shape)]

        inputs = [self._inputs(data)] if len(data) else []
        owners = [np.indices((len(data), math.prod(shape)))[0]] * len(inputs)
        if use == "predict":
            return Arrays(inputs, owners, collect)
        truth = self._truth(data)
        known, seen = truth != NONE, np.isin(truth, self.classes)
        if use == "evaluate":
            warn_of_unseen((known & ~seen).sum(), "patches", truth[known & ~seen])
        labels = np.where(seen, self.classes.searchsorted(truth), len(self.classes))
        gold: Any = (np.where(known, labels, NONE).astype("i"), known.astype("f"))
        return Arrays(inputs, owners, collect, [Gold(*gold)], int(known.sum()))

    def view(self, data: Pictures) -> View:
        shape = self.settings.grid_shape
        names = [f"{r + 1},{c + 1}" for r, c in np.ndindex(shape)]

        def truth(picture: Picture) -> list[str | None]:
            if picture.mask is None:
                return [None] * len(names)
            classes = _majority(*_counted(self.settings, picture)).tolist()
            return [None if k == NONE else str(k) for k in classes]

        def picture(example: int, labels: Any) -> np.ndarray:
            grid = np.reshape([int(label or NONE) for label in labels], shape)
            return pictures.overlay(data.pictures[example].image(), grid)

        return View(
            [names] * len(data),
            lambda grids: grids.reshape(-1, len(names)).astype(str).tolist(),
            lambda: _each(truth, data),
            self.label_names,
            picture=picture,
        )

    @property
    def label_names(self) -> list[str]:
        return [str(k) for k in self.classes]

    def figures(self, data: Pictures, predictions: np.ndarray) -> dict[str, float]:
        guess = predictions.reshape(len(data), -1)
        counted = _each(functools.partial(_counted, self.settings), data)
        truth = np.array([_majority(*each) for each in counted])
        pairs = zip(counted, guess, strict=True)
        right = sum(
            counts[y[:, None] == classes].sum() for (classes, counts), y in pairs
        )
        pixels = sum(counts.sum() for _, counts in counted)
        found = error_figures((guess != truth)[truth != NONE])
        return {**found, "pixel_accuracy": 100 * float(right / pixels)}

    def pieces(self, data: Pictures) -> list[Pictures]:
        starts = range(0, len(data) or 1, _PIECE)
        return [Pictures(data.path, data.pictures[i : i + _PIECE]) for i in starts]

    def check(self, data: Pictures) -> None:
        self._truth(data)

    def sample(self) -> Grid:
        blank = Picture("", lambda: np.zeros((1, 1, 3), np.uint8), None)
        return take(self._inputs(Pictures("", [blank])), 0)

    def _inputs(self, data: Pictures) -> Grid:
        def describe(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
            own, borders = patches.describe(picture.image(), self.settings.grid_shape)
            window = self.settings.window or 0
            features = surroundings.extend(own - self.means, self.axes, window)
            return features.astype(np.float16), borders  # half the memory, and ample

        arrays: Any = map(np.stack, zip(*_each(describe, data), strict=True))
        return Grid(*arrays)

    def _truth(self, data: Pictures) -> np.ndarray:
        truth = np.array(_each(lambda p: _majority(*_counted(self.settings, p)), data))
        if (truth == NONE).all():
            raise InputError(f"{data.path}: every pixel of the masks is unknown")
        return truth


def _each(fn: Callable[[Picture], Any], data: Pictures) -> list[Any]:
    with futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(fn, data.pictures))


def _counted(settings: Settings, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    assert picture.mask is not None
    mask = picture.mask()
    mask = np.where((mask < 0) | (mask == settings.unknown), NONE, mask)
    return patches.class_counts(mask, settings.grid_shape)


def _majority(classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The commonest class of each patch's known pixels, or -1 if it has none."""
    padded = np.pad(counts, ((0, 0), (1, 0)))
    return np.append(NONE, classes)[padded.argmax(axis=1)]


PROBLEM = Grids
