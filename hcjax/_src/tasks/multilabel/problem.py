"""`--task=multilabel`."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core import losses
from hcjax._src.core.closure import closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.modules import bind
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.task import Task
from hcjax._src.core.types import Array, Gold, Input, Loss, importance_of
from hcjax._src.io import lists, tables
from hcjax._src.io.matrices import Scaler
from hcjax._src.io.roles import Roles
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.learning.folds import split_examples
from hcjax._src.learning.policy import learn_policy
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem import columns, modules
from hcjax._src.problem.data import Arrays, Examples, Use
from hcjax._src.problem.metrics import error_figures, warn_of_unseen
from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import replace
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.sharing import shared
from hcjax._src.problem.stage import Reads, Staged, cells, cells_read
from hcjax._src.problem.text import TextProblem
from hcjax._src.problem.view import View
from hcjax._src.tasks.multilabel import (
    arff,
    checks,
    label_sets,
    named,
    values,
)
from hcjax._src.tasks.multilabel.label_sets import LabelSets
from hcjax._src.tasks.multilabel.model import MultilabelPolicy, MultilabelRanker
from hcjax._src.tasks.multilabel.settings import SetSettings
from hcjax._src.tasks.multilabel.task import (
    exact_match,
    example_f1,
    intersection_over_union,
    multilabel_task,
)
from hcjax._src.training import batches

_THRESHOLDS = np.array(sorted(np.arange(-8, 25) / 4, key=abs), np.float32)
_FOLDS = 5
_LOSSES: dict[str, Loss] = {
    "hamming": losses.hamming,
    "example_f1": example_f1,
    "intersection_over_union": intersection_over_union,
    "exact_match": exact_match,
}


class Sets(Staged, TextProblem):
    """Attributes:
    labels: their names.
    scaler: of the features.
    nonempty: whether every training example had a label.
    largest: the size of the largest training set.
    threshold: the policy's.
    roles, style: the training file's, as in `LabelSets`.
    sets: whether Python's outputs are sets, and no matrix.
    """

    Settings = SetSettings
    titles: ClassVar = {"error": "error", "example_f1": "example F1"}
    data_sets = named.DATA_SETS
    tabular = True

    settings: SetSettings
    labels: list[str]
    scaler: Scaler
    nonempty: bool
    largest: int
    threshold: float
    roles: Roles = Roles()
    style: str | None = None
    sets = False

    PIECE = 2**21

    def parse(self, path: str, lines: list[str], labelled: bool) -> LabelSets:
        roles = self.roles.changed(*self.settings.column_flags)
        if not self.fitted:
            return label_sets.parse(path, lines, self.settings.labels, roles=roles)
        if self.settings.labels:
            raise InputError("a trained model keeps its --labels")
        own = (self.labels, self.scaler, labelled, roles, self.style)
        return label_sets.parse(path, lines, *own)

    def examples_in(self, lines: list[str]) -> tuple[int, int]:
        return (arff if arff.is_arff(lines) else tables).rows_in(lines)

    def fit(self, data: LabelSets) -> None:
        sizes = (data.labels == 1).sum(axis=1)[(data.labels >= 0).any(axis=1)]
        settings = self.settings
        grows = settings.searches and settings.space == "flipbit"
        if grows and (beyond := (sizes > (settings.steps or np.inf)).sum()):
            logging.getLogger("hcjax").warning(
                "a step adds one label, and %d training sets have more than --steps",
                beyond,
            )
        self.labels = data.names
        self.scaler = Scaler.fit(data.features, keep_words=settings.keep_words)
        self.nonempty, self.largest, self.threshold = (
            bool(sizes.all()),
            int(sizes.max()),
            0.0,
        )
        self.usual = self.usual | {"steps": max(self.largest, self.usual["steps"])}
        self.fit_stage(data.path, "text", cells(self.scaler, data.features))
        self.roles, self.style = data.roles, data.style
        self.settings = settings.changed(labels=None, label_column=None)

    def describe(self, data: LabelSets) -> str:
        return checks.describe(data)

    def check(self, data: LabelSets, use: Use) -> None:
        if use == "train":
            checks.check_training(data)
        used = [*data.used, *data.roles.left_out(data.table)]
        columns.check_alike(data.table, self.scaler, used)
        columns.check_numbers(data.path, data.features, self.scaler)

    def parts(self) -> Parts:
        s, sizes = self.settings, (len(self.labels), self.scaler.num_features)
        rules = (s.sees_labels, self.threshold, self.nonempty)
        ratio = s.loss in ("example_f1", "intersection_over_union")
        cost, heuristic = (
            MultilabelRanker(
                *sizes,
                s.orders[role],
                ratio,
                self.threshold,
                **modules.ranker_options(s),
            )
            for role in ("cost", "heuristic")
        )
        parts = Parts(
            shared(multilabel_task, sizes[0], loss=_LOSSES[s.loss or "example_f1"]),
            MultilabelPolicy(sizes[0], sizes[1], *rules, **modules.policy_options(s)),
            cost,
            heuristic,
            limits={"time_steps": 16},
            neural=(),
        )
        return modules.labelling(s, parts, shared(_empty_set, sizes[0]))

    def arrays(self, data: LabelSets, use: Use) -> Arrays:
        features = self.with_columns(self.scaler, data.features, use)
        x = tokens(features, np.arange(len(data))[:, None])

        def collect(outputs: list[np.ndarray]) -> np.ndarray:
            return np.array(outputs, int).reshape(-1, len(self.labels))

        owners = [np.indices((len(data), len(self.labels)))[0]]
        if use == "predict":
            return Arrays([x], owners, collect)
        labels, unseen = np.hsplit(data.labels, [len(self.labels)])
        new = data.names[len(self.labels) :]
        warn_of_unseen((unseen == 1).sum(), "labels", new, "--unlabelled")
        known = labels >= 0
        by_label = use == "evaluate" and self.settings.loss == "hamming"
        units = known.sum() if by_label else known.any(axis=1).sum()
        gold: Any = (
            labels,
            known.astype("f"),
            data.weights if use == "train" else None,
        )
        return Arrays([x], owners, collect, [Gold(*gold)], int(units))

    def reads(self, data: LabelSets) -> Reads:
        return cells_read(self.scaler, data.features, [np.arange(len(data))[:, None]])

    def view(self, data: LabelSets) -> View:
        def spell(sets: np.ndarray) -> Any:
            return np.array(["0", "1", None])[sets].tolist()

        return View(
            [self.labels] * len(data),
            spell,
            lambda: spell(data.labels[:, : len(self.labels)]),
            ["0", "1"],
            lambda name, label: name * int(label),
        )

    @property
    def label_names(self) -> list[str]:
        return self.labels

    def metrics(self, data: LabelSets, predictions: np.ndarray) -> dict[str, float]:
        known, unseen = data.labels >= 0, len(data.names) - len(self.labels)
        predictions = np.pad(predictions, ((0, 0), (0, unseen)))
        guess, truth = ((y == 1) & known for y in (predictions, data.labels))
        right, either = (
            (y.sum(axis=1))[known.any(axis=1)] for y in (guess & truth, guess | truth)
        )

        def mean(parts: np.ndarray, wholes: np.ndarray) -> float:
            return 100 * float(
                np.where(wholes, parts / np.maximum(wholes, 1), 1).mean()
            )

        return {
            **error_figures((guess != truth)[known]),
            "example_f1": mean(2 * right, right + either),
            "intersection_over_union": mean(right, either),
            "exact_match": mean(right == either, either > 0),
        }

    def specimens(self) -> list[Any]:
        return [self.convert(Examples([dict.fromkeys(self.scaler.columns)]), False)]

    def convert(self, examples: Examples, labelled: bool) -> LabelSets:
        if self.fitted:
            return values.read(examples, self.labels, self.scaler)
        if examples.outputs is None:
            raise InputError("y is needed, unless X names a file")
        data = values.read(examples, [], None)
        self.integers = values.are_integers(examples.outputs)
        self.sets = values.are_sets(examples.outputs)
        return data

    def values(self, data: LabelSets, predictions: np.ndarray) -> Any:
        if not self.sets and not self.style:
            return predictions
        labels = [*map(int if self.integers else str, self.labels)]
        return [{labels[j] for j in np.flatnonzero(row)} for row in predictions]

    def tally(self, data: LabelSets, predictions: np.ndarray) -> list[np.ndarray]:
        known, unseen = data.labels >= 0, len(data.names) - len(self.labels)
        guess, truth = (
            np.pad(predictions, ((0, 0), (0, unseen))) * known,
            data.labels == 1,
        )
        sizes = (guess + truth).sum(axis=1)
        f1s = np.where(sizes, 2 * (guess * truth).sum(axis=1) / np.maximum(sizes, 1), 1)
        rows = np.stack([f1s, np.ones(len(f1s))], axis=1) * known.any(1, keepdims=True)
        return list(rows[:, None])

    def weighted(self, data: LabelSets, weights: Sequence[Any]) -> LabelSets:
        return dataclasses.replace(
            data, weights=lists.weights(weights, [1] * len(data))
        )

    def tuned(self, key: Array, recipe: Recipe, examples: list[Any]) -> Self:
        """Takes the threshold of least loss under cross-validation."""
        task, learner, costs = recipe.task, recipe.policy, np.zeros(len(_THRESHOLDS))
        if recipe.algorithm.update == "mixture":  # its scores are not the module's
            return self
        if learner.initial is not None:  # a warm start keeps its own
            return self
        for rest, part in split_examples(key, examples, _FOLDS):
            params = learn_policy(
                key,
                rest or part,
                task=task,
                learner=learner,
                algorithm=recipe.algorithm,
            )
            run = closure(_losses, task, recipe.algorithm, bind(learner.module, params))
            costs += np.concatenate(batches.apply(run, part)).sum(axis=0)
        return replace(self, threshold=float(_THRESHOLDS[costs.argmin()]))


def _empty_set(size: int) -> Callable[[Input], Array]:
    return lambda x: jnp.zeros(size, jnp.int32)


def _losses(task: Task, algorithm: Algorithm, policy: Scorer, example: Any) -> Array:
    """The loss of an example under each threshold."""
    x, gold = example
    scores, favourite = policy.encode(x)

    def loss(threshold: Array) -> Array:
        shifted = Scorer(policy.score, lambda _: (scores - threshold, favourite))
        y = algorithm.decode(task, shifted, x)
        return importance_of(gold) * task.loss(x, y, gold)

    return jax.vmap(loss)(jnp.asarray(_THRESHOLDS))


PROBLEM = Sets
