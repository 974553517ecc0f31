"""Searching the folds of a data set, for rankers to learn from."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.modules import Module, init, oracle
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Space
from hcjax._src.core.types import Array, Example, GoldOutput, Input, Loss, Params
from hcjax._src.learning.ranker_steps import RankingExamples, is_above, ranking_examples
from hcjax._src.search.strategies import Strategy
from hcjax._src.training import batches
from hcjax._src.training.learner import Learner, check_learner

# The heuristic of an example, from its gold output. A learned one is `constant`.
Guide = Callable[[GoldOutput], Scorer]
Searched = tuple[Input, RankingExamples]  # one of each, or a bucket


class Fold(NamedTuple):
    """Examples `(x, gold)`, and the space to search them in.

    Where the space comes from a policy, that policy should not have seen them.
    """

    data: batches.Data
    space: Space


def true_loss(loss: Loss) -> Guide:
    """Guides each search by its example's loss."""
    return closure(_oracle, loss=loss)


def search_all(
    folds: Sequence[Fold], guide: Guide, loss: Loss, strategy: Strategy
) -> list[Searched]:
    """Buckets of all the inputs, with their searches."""
    searched = []
    for data, space in folds:
        run = closure(_search, space, guide, loss=loss, strategy=strategy)
        inputs = [x for x, _ in batches.buckets(data)]
        searched += [*zip(inputs, batches.apply(run, data), strict=True)]
    return searched


def initial_params(key: Array, learner: Learner, folds: Sequence[Fold]) -> Params:
    """Fresh parameters for a ranker of the outputs of these spaces."""
    check_learner(learner)
    x, _ = batches.first([b for fold in folds for b in batches.buckets(fold.data)])
    return _initial_params(key, folds[0].space, x, learner.module)


def _oracle(gold: GoldOutput, *, loss: Loss) -> Scorer:
    return oracle(loss, gold)


def _search(
    space: Space, guide: Guide, example: Example, *, loss: Loss, strategy: Strategy
) -> RankingExamples:
    x, gold = example
    return ranking_examples(
        x, gold, loss=loss, space=space, heuristic=guide(gold), strategy=strategy
    )


@functools.partial(jax.jit, static_argnames="module")
def _initial_params(key: Array, space: Space, x: Input, module: Module) -> Params:
    return init(module, key, x, space.init(space.encode(x)).output)


def least_loss(searches: Sequence[Searched]) -> Any:
    """Of any output in any of them. It stands for the loss of a perfect output."""
    return min(
        np.min(np.asarray(found.steps.reached), initial=np.inf) for _, found in searches
    )


def until(target: Any, searched: Searched) -> Searched:
    """A bucket whose searches teach H until they have met an output of this loss."""
    x, found = searched
    first, reached = np.asarray(found.initial_loss), np.asarray(found.steps.reached)
    before: Any = np.column_stack([first, reached])[:, :-1]
    steps = found.steps._replace(searching=is_above(before, target))
    return x, found._replace(steps=steps)
