"""The one way from buckets of inputs to their answers, on the device."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.core.space import take
from hcjax._src.core.types import Output
from hcjax._src.io.batching import Row
from hcjax._src.learning.chances import Chances
from hcjax._src.learning.diagnosis import Diagnosis
from hcjax._src.learning.recipe import Recipe
from hcjax._src.learning.trained import Trained
from hcjax._src.learning.trial import Reasons
from hcjax._src.search.n_best import Ranking
from hcjax._src.search.search import Incumbent
from hcjax._src.training import batches, hosts

_SEARCHED = 32  # rows in a batch: few enough that they have about one budget


class Question(NamedTuple):
    """What is wanted beside the best output.

    Attributes:
        size: so many outputs, with their costs.
        margins: how sure each entry of the best one is.
        roles: the true losses of a search under these roles; see `Recipe.diagnose`.
        reasons: what each opinion had for it, against the policy's.
    """

    size: int = 0
    margins: bool = False
    roles: str | None = None
    reasons: bool = False


class Answer(NamedTuple):
    """The best output of a row, and whatever else its `Question` asked for."""

    output: Output
    ranking: Ranking | None = None
    chances: Chances | None = None
    diagnosis: Diagnosis | None = None
    reasons: Reasons | None = None


def answer(recipe: Recipe, params: Trained, row: Row, *, question: Question) -> Answer:
    """For one row. With no list, margins are the model's own chances."""
    x, gold, allowed = row
    if question.roles:
        diagnosis = recipe.diagnose(params, (x, gold), question.roles)
        return Answer(diagnosis.output, diagnosis=diagnosis)
    if question.reasons:
        reasons = recipe.explain(params, x)
        return Answer(reasons.output, reasons=reasons)
    if question.size:
        ranking = recipe.n_best(params, x, question.size, allowed)
        if not question.margins:
            ranking = ranking._replace(margins=None)
        return Answer(take(ranking.outputs, 0), ranking=ranking)
    if question.margins:
        chances = recipe.chances(params, x, allowed)
        return Answer(chances.output, chances=chances)
    return Answer(recipe.predict(params, x, allowed))


def answer_alone(
    recipe: Recipe, params: Trained, row: Row, *, question: Question
) -> Answer:
    """As `answer`. With no `vmap`, a row in no doubt skips all that search prepares."""
    if not _may_skip(params, row, question):
        return answer(recipe, params, row, question=question)
    sure, first = _glance(recipe, params, row, question=question)
    search = functools.partial(_search, recipe, params, (row, first), question=question)
    return jax.lax.cond(first.budget > 0, search, lambda: sure)


def answer_all(
    recipe: Recipe, params: Trained, buckets: list[Row], question: Question, most: int
) -> list[Answer]:
    """As `answer` on each bucket, with search spent only where the policy is in doubt.

    Those rows are searched in the order of their budgets, since a batch takes as many
    steps as the greatest in it. On a CPU a batch of search has at `most` so many rows.
    """
    if not buckets or not _may_skip(params, buckets[0], question):
        run = closure(answer, recipe, params, question=question)
        return everywhere(run, buckets, most)
    glances = everywhere(closure(_glance, recipe, params, question=question), buckets)
    answers, doubted, places = [], [], []
    for bucket, (sure, first) in zip(buckets, glances, strict=True):
        answers.append(jax.tree.map(np.array, sure))
        order = np.argsort(-first.budget, kind="stable")[: (first.budget > 0).sum()]
        if len(order):
            doubted.append(take((bucket, first), order))
            places.append((answers[-1], order))
    run = closure(_search, recipe, params, question=question)
    searched = everywhere(run, doubted, min(most, _SEARCHED))
    for (into, order), found in zip(places, searched, strict=True):
        for array, rows in zip(*map(jax.tree.leaves, (into, found)), strict=True):
            array[order] = rows
    return answers


def everywhere(
    fn: Callable[[Any], Any], buckets: list[Any], most: int | None = None
) -> list[Any]:
    """As `batches.apply`, where all hosts have the examples and need the results."""
    return batches.gathered(batches.apply(fn, hosts.divide(buckets), most))


def _may_skip(params: Trained, row: Row, question: Question) -> bool:
    """Lists, margins and constraints need a search, however sure the policy is."""
    plain = question in (Question(), Question(roles="HC"))
    return plain and params.verdict is not None and row.allowed is None


def _glance(
    recipe: Recipe, params: Trained, row: Row, *, question: Question
) -> tuple[Answer, Incumbent]:
    """The answer if there is no search, and the budget for one."""
    first = recipe.glance(params, row.x)
    y = first.output
    if not question.roles:
        return Answer(y), first
    loss = recipe.task.loss(row.x, y, row.gold) * np.float32(1)
    return Answer(y, diagnosis=Diagnosis(y, y, loss, loss, loss, 0 * loss)), first


def _search(
    recipe: Recipe, params: Trained, both: tuple[Row, Incumbent], *, question: Question
) -> Answer:
    row, first = both
    if question.roles:
        return answer(recipe, params, row, question=question)
    return Answer(recipe.improve(params, row.x, first))
