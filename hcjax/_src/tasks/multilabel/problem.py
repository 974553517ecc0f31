"""`--task=multilabel`."""

import dataclasses
import logging
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core import losses
from hcjax._src.core.closure import closure
from hcjax._src.core.modules import bind
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.task import Task, decode
from hcjax._src.core.types import Array, Gold, Tokens
from hcjax._src.io import tables
from hcjax._src.io.matrices import Scaler
from hcjax._src.learning.folds import split_examples
from hcjax._src.learning.policy import learn_policy
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem.metrics import error_figures
from hcjax._src.problem.problem import Arrays, Parts, TextProblem, Use
from hcjax._src.problem.reading import Reading
from hcjax._src.problem.rows import tokens
from hcjax._src.problem.settings import Settings
from hcjax._src.problem.view import View
from hcjax._src.tasks.multilabel import arff, label_sets
from hcjax._src.tasks.multilabel import task as multilabel
from hcjax._src.tasks.multilabel.label_sets import LabelSets
from hcjax._src.tasks.multilabel.model import MultilabelPolicy, MultilabelRanker
from hcjax._src.training import batches

_THRESHOLDS = np.array(sorted(np.arange(-8, 25) / 4, key=abs), np.float32)
_FOLDS = 5


@dataclasses.dataclass(frozen=True)
class Sets(TextProblem):
    """Attributes:
    labels: their names.
    scaler: of the features.
    nonempty: whether every training example had a label.
    largest: the size of the largest training set.
    threshold: the policy's.
    """

    labels: list[str]
    scaler: Scaler
    nonempty: bool
    largest: int
    threshold: float = 0.0

    PIECE = 2**21

    @classmethod
    def parse(
        cls, path: str, lines: list[str], reading: Reading, like: Any, labelled: bool
    ) -> LabelSets:
        if like is None:
            return label_sets.parse(path, lines, reading.labels)
        return label_sets.parse(path, lines, like.labels, like.scaler, labelled)

    def examples_in(self, lines: list[str], reading: Reading) -> tuple[int, int]:
        return (arff if arff.is_arff(lines) else tables).rows_in(lines)

    @classmethod
    def fit(cls, data: LabelSets, settings: Settings) -> Self:
        sizes = (data.labels == 1).sum(axis=1)[(data.labels >= 0).any(axis=1)]
        grows = settings.searches and settings.space == "flipbit"
        if grows and (beyond := (sizes > (settings.steps or np.inf)).sum()):
            logging.getLogger("hcjax").warning(
                "a step adds one label, and %d training sets have more than --steps",
                beyond,
            )
        scaler = Scaler.fit(data.features)
        return cls(settings, data.names, scaler, bool(sizes.all()), int(sizes.max()))

    def parts(self) -> Parts:
        s, sizes = self.settings, (len(self.labels), self.scaler.num_features)
        loss = (
            losses.hamming if s.loss == "hamming" else getattr(multilabel, str(s.loss))
        )
        rules = (s.sees_labels, self.threshold, self.nonempty)
        ratio = s.loss in ("example_f1", "intersection_over_union")
        return Parts(
            multilabel.multilabel_task(sizes[0], loss=loss),
            MultilabelPolicy(sizes[0], sizes[1], *rules, **self.policy_options),
            lambda order, _: MultilabelRanker(
                *sizes, order, ratio, self.threshold, **self.ranker_options
            ),
            steps=max(self.largest, 10),
            width=16,
            start=lambda x: jnp.zeros(sizes[0], jnp.int32),
            limits={"time_steps": 16},
        )

    def arrays(self, data: LabelSets, use: Use) -> Arrays:
        x = tokens(self.scaler(data.features), np.arange(len(data))[:, None])

        def collect(outputs: list[np.ndarray]) -> np.ndarray:
            return np.array(outputs, int).reshape(-1, len(self.labels))

        owners = [np.indices((len(data), len(self.labels)))[0]]
        if use == "predict":
            return Arrays([x], owners, collect)
        known = data.labels >= 0
        by_label = use == "evaluate" and self.settings.loss == "hamming"
        units = known.sum() if by_label else known.any(axis=1).sum()
        gold: Any = (data.labels, known.astype(np.float32))
        return Arrays([x], owners, collect, [Gold(*gold)], int(units))

    def view(self, data: LabelSets) -> View:
        def spell(sets: np.ndarray) -> Any:
            return np.array(["0", "1", None])[sets].tolist()

        return View(
            [self.labels] * len(data),
            spell,
            lambda: spell(data.labels),
            ["0", "1"],
            lambda name, label: name * int(label),
        )

    @property
    def label_names(self) -> list[str]:
        return self.labels

    def figures(self, data: LabelSets, predictions: np.ndarray) -> dict[str, float]:
        known = data.labels >= 0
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

    def sample(self) -> Tokens:
        return tokens(self.scaler(self.scaler.empty(1)), np.arange(1))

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
            run = closure(_losses, task, bind(learner.module, params))
            costs += np.concatenate(batches.apply(run, part)).sum(axis=0)
        return dataclasses.replace(self, threshold=float(_THRESHOLDS[costs.argmin()]))


def _losses(task: Task, policy: Scorer, example: Any) -> Array:
    """The loss of an example under each threshold."""
    x, gold = example
    scores, favourite = policy.encode(x)

    def loss(threshold: Array) -> Array:
        shifted = Scorer(policy.score, lambda _: (scores - threshold, favourite))
        return task.loss(x, decode(task, shifted, x), gold)

    return jax.vmap(loss)(jnp.asarray(_THRESHOLDS))


PROBLEM = Sets
