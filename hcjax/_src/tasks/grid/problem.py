"""`--task=grid`."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any, ClassVar, TypeVar

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.inputs import Grid
from hcjax._src.core.modules import Module
from hcjax._src.core.types import NONE, Gold
from hcjax._src.problem import doubts, modules
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import (
    accuracy_tally,
    error_figures,
    warn_of_unseen,
)
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Reads, Staged
from hcjax._src.problem.view import View
from hcjax._src.tasks.grid import named, patches, pictures, surroundings, values
from hcjax._src.tasks.grid.model import GridPolicy, GridRanker
from hcjax._src.tasks.grid.opinions import GridNetwork
from hcjax._src.tasks.grid.pictures import Picture, Pictures
from hcjax._src.tasks.grid.settings import GridSettings
from hcjax._src.tasks.grid.task import grid_task

_SAMPLE = 64  # images from which the features' mean and axes are taken
_MOST_CLASSES = 256
_BLURRED = "blurring, smooth resizing and JPEG make false classes at borders"
_T = TypeVar("_T")
_PIECE = 256  # images that are predicted for at a time


class Grids(Staged):
    """Attributes:
    classes: `[K]`, the number that each label has in the masks.
    means: `[D]`, of the features of a patch.
    axes: `[D, 96]`, their principal axes.
    """

    Settings = GridSettings
    titles: ClassVar = {"error": "error", "pixel_accuracy": "pixel accuracy"}
    data_sets = named.DATA_SETS
    integers = True

    settings: GridSettings
    classes: np.ndarray
    means: np.ndarray
    axes: np.ndarray

    def read(self, path: str, labelled: bool) -> Pictures:
        return pictures.read(path, labelled)

    def fit(self, data: Pictures) -> None:
        settings = self.settings
        found = _each(lambda picture: _counted(settings, picture)[0], data)
        classes = functools.reduce(np.union1d, found)
        if not 2 <= len(classes) <= _MOST_CLASSES:
            few = f"if {settings.unknown} is a class, pass --unknown=-1"
            raise InputError(
                f"{data.path}: the masks hold {len(classes)} classes, not 2 to"
                f" {_MOST_CLASSES}; {few if len(classes) < 2 else _BLURRED}"
            )
        features = self._features(_sample(data, _SAMPLE))
        self.classes, self.means = classes, np.mean(features, axis=(0, 1, 2))
        self.axes = surroundings.principal_axes(features - self.means)
        self.fit_stage(data.path, "patch", [p.image for p in data.pictures])

    def parts(self) -> Parts:
        s, size = self.settings, len(self.classes)

        def ranker(role: str) -> Module:
            orders = (s.orders[role], s.input_orders[role])
            module = GridRanker(size, *orders, **modules.ranker_options(s))
            return modules.encoded(self, role, module, 0)

        policy = GridPolicy(size, s.sees_labels, **modules.policy_options(s))
        parts = Parts(
            shared(grid_task, size),
            modules.encoded(self, "policy", policy, 0),
            ranker("cost"),
            ranker("heuristic"),
            limits={"horizon": s.grid_shape[1] + 1, "time_steps": 32},
            neural=s.encoders,
            neural_l2=s.neural_l2,
            opinions={"network": GridNetwork(size)},
        )
        return modules.labelling(s, parts)

    def arrays(self, data: Pictures, use: Use) -> Arrays:
        shape = self.settings.grid_shape

        def collect(outputs: list[np.ndarray]) -> np.ndarray:
            return self.classes[np.array(outputs, int).reshape(-1, *shape)]

        inputs = [self._inputs(data, use)] if len(data) else []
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

    def reads(self, data: Pictures) -> Reads:
        return [picture.image for picture in data.pictures], None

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

    def metrics(self, data: Pictures, predictions: np.ndarray) -> dict[str, float]:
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

    def specimens(self) -> list[Any]:
        image = np.zeros((*self.settings.grid_shape, 3), np.uint8)
        return [self.convert(Examples([image]), False)]

    def convert(self, examples: Examples, labelled: bool) -> Pictures:
        return values.read(examples)

    def values(self, data: Pictures, predictions: np.ndarray) -> list[np.ndarray]:
        pairs = zip(predictions, data.pictures, strict=True)
        return [pictures.enlarged(grid, picture.image()) for grid, picture in pairs]

    def tally(self, data: Pictures, predictions: Any) -> list[np.ndarray]:
        return accuracy_tally(self.view(data), predictions)

    def stream(
        self, path: str, labelled: bool, fn: Callable[[Any], _T]
    ) -> Iterator[_T]:
        return map(fn, _pieces(self.read(path, labelled)))

    def fill(
        self,
        path: str,
        labelled: bool,
        predict: Callable[[Any], Any],
        output: str | None,
    ) -> None:
        (data := self.read(path, labelled)).check_output(output)
        for piece in _pieces(data):
            piece.write(predict(piece), output)

    def describe(self, data: Pictures) -> str:
        first, s = data.pictures[0], self.settings
        (height, width), own = first.image().shape[:2], _counted(s, first)[0].tolist()
        return doubts.summary(
            data,
            format=f"{'grey' if patches.is_grey(self.means) else 'coloured'} images in"
            f" {s.grid} patches, and masks in which {s.unknown} is unknown",
            first=f"{first.name}, {width}x{height} pixels, of the classes {own}",
            labels=", ".join(self.label_names),
        )

    def check(self, data: Pictures, use: Use) -> None:
        if use == "evaluate":
            self._truth(data)
        if use == "train":
            self._check_classes(_sample(data, _SAMPLE))
        some, s = _sample(data, 4), self.settings
        if any(
            (np.less(p.image().shape[:2], s.grid_shape)).any() for p in some.pictures
        ):
            cause = f"some images have fewer pixels than the {s.grid} patches"
            doubts.warn(data.path, cause, "train with a coarser --grid")
        if use != "train" and len(some):
            grey = patches.is_grey(np.mean(self._features(some), axis=(0, 1, 2)))
            if grey != patches.is_grey(self.means):
                ours, theirs = ("grey", "coloured")[:: 1 if grey else -1]
                doubts.warn(
                    data.path, f"images are {ours}, and training's were {theirs}"
                )

    def _check_classes(self, data: Pictures) -> None:
        counted = _each(functools.partial(_counted, self.settings), data)
        found = {k for classes, _ in counted for k in classes.tolist()}
        small = found - {k for each in counted for k in _majority(*each).tolist()}
        if 2 * len(small) > max(len(found), 4):
            cause = "most classes of the masks never fill a patch"
            doubts.warn(data.path, cause, f"{_BLURRED}; real ones need a finer --grid")
        if 65535 in found:
            remedy = "pass --unknown=65535"
            doubts.missing_marks(data.path, ["65535"], ["65535"], remedy)

    def _features(self, data: Pictures) -> list[np.ndarray]:
        shape = self.settings.grid_shape
        return _each(lambda picture: patches.describe(picture.image(), shape)[0], data)

    def _inputs(self, data: Pictures, use: Use) -> Grid:
        def describe(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
            own, borders = patches.describe(picture.image(), self.settings.grid_shape)
            window = self.settings.window or 0
            features = surroundings.extend(own - self.means, self.axes, window)
            return features.astype(np.float16), borders  # half the memory, and ample

        own, borders = map(np.stack, zip(*_each(describe, data), strict=True))
        images = [picture.image for picture in data.pictures]
        arrays: Any = self.with_patches(own, images, use), borders
        return Grid(*arrays)

    def _truth(self, data: Pictures) -> np.ndarray:
        truth = np.array(_each(lambda p: _majority(*_counted(self.settings, p)), data))
        if (truth == NONE).all():
            raise InputError(f"{data.path}: every pixel of the masks is unknown")
        return truth


def _sample(data: Pictures, most: int) -> Pictures:
    return Pictures(data.path, data.pictures[:: -(-len(data) // most) or 1])


def _pieces(data: Pictures) -> list[Pictures]:
    starts = range(0, len(data) or 1, _PIECE)
    return [Pictures(data.path, data.pictures[i : i + _PIECE]) for i in starts]


def _each(fn: Callable[[Picture], Any], data: Pictures) -> list[Any]:
    with futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(fn, data.pictures))


def _counted(settings: GridSettings, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    assert picture.mask is not None
    mask = picture.mask()
    mask = np.where((mask < 0) | (mask == settings.unknown), NONE, mask)
    return patches.class_counts(mask, settings.grid_shape)


def _majority(classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The commonest class of each patch's known pixels, or -1 if it has none."""
    padded = np.pad(counts, ((0, 0), (1, 0)))
    return np.append(NONE, classes)[padded.argmax(axis=1)]


PROBLEM = Grids
