"""More than the best output: runners-up, margins and confidence, under constraints."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from hcjax._src.core import steady
from hcjax._src.core.closure import closure
from hcjax._src.core.errors import InputError
from hcjax._src.core.space import take
from hcjax._src.core.types import NONE, Params
from hcjax._src.problem import view as views
from hcjax._src.problem.data import Arrays, Data
from hcjax._src.problem.settings import BASELINES, Settings, check_searches
from hcjax._src.problem.view import Labels, View
from hcjax._src.run.calibration import Calibration
from hcjax._src.run.constraints import Constraints, fault
from hcjax._src.run.predictor import TRIED, Predictor, everywhere

_LEAST = 1e-12  # chance of another label


class Listed(NamedTuple):
    """One output of an example."""

    labels: Any
    cost: float


class Answers(NamedTuple):
    """Attributes:
    view: of the data.
    predictions: as the task writes them: the best that was accepted, or else the best.
    lists: for each example, its distinct outputs that were accepted, the best first.
    margins: for each example and position; see `hcjax.n_best`. With no search, minus
        the log of the model's chance of another label.
    wholes: with no search, the model's chance of each example's answer.
    """

    view: View
    predictions: Any
    lists: list[list[Listed]] | None = None
    margins: list[list[float]] | None = None
    wholes: list[float] | None = None

    def confidence(self, calibration: Calibration | None) -> list[Any]:
        """For each example, that of the whole answer, and that of each position."""
        assert self.margins is not None
        if calibration is not None:
            return [calibration(own) for own in self.margins]
        assert self.wholes is not None
        chances = [[-math.expm1(-margin) for margin in own] for own in self.margins]
        pairs = zip(self.wholes, chances, strict=True)
        return [(min([whole, *each]), each) for whole, each in pairs]


def answer(
    model: Predictor,
    data: Data,
    constraints: Constraints = Constraints(),  # noqa: B008
    size: int = 0,
    margins: bool = False,
    values: Callable[[Any], Any] | None = None,
) -> Answers:
    """Predicts under constraints, with lists of `size` outputs and margins if asked.

    `values` maps predictions to the outputs that are listed, if not to their labels.
    """
    found = _answer(model, data, constraints, size, margins, values)
    model.problem.review(data, found.predictions)
    return found


def _answer(
    model: Predictor,
    data: Data,
    constraints: Constraints,
    size: int,
    margins: bool,
    values: Callable[[Any], Any] | None = None,
) -> Answers:
    accept = constraints.accept
    if margins and accept:
        raise InputError("confidence cannot go with a pattern or a predicate")
    if accept:
        model = model.choosing
    elif constraints.narrow and not (size or margins):
        model = model.plain  # its look-ahead is exact, and needs no search
    own = margins and not _has_rivals(model.problem.settings)
    if size := max(size, bool((margins and not own) or accept)):
        _check_lists(model.problem.settings)
    if constraints.narrow:
        model = model.constrained(constraints.forbidden)
    view, arrays = model.problem.view(data), model.arrays(data, "predict")
    allowed: list[Any] = [None] * len(arrays.inputs)
    if constraints.narrow:
        table = constraints.table(data, view)
        allowed = views.unflatten(arrays.owners, table, True)

    depth = max(size, TRIED) if accept else size
    run = closure(_run, model.recipe, model.params, size=depth, margins=margins)
    found = everywhere(run, list(zip(arrays.inputs, allowed, strict=True)), model.batch)
    best = [take(each.outputs, np.s_[:, 0]) for each in found] if size else found
    best = [each.output for each in found] if own else best
    if constraints.narrow:
        y = views.flatten(arrays.owners, best)
        stuck = view.split((y == NONE) | ~table[np.arange(len(y)), y])
        for example in np.flatnonzero([*map(any, stuck)])[:1]:
            raise fault(data, view, example, "no output meets the constraints")
    if own:
        return Answers(view, arrays.collect(best), None, *_chances(view, arrays, found))
    if not size:
        return Answers(view, arrays.collect(best))
    predictions, lists = _lists(view, arrays, found, size, accept, values)
    if not margins:
        return Answers(view, predictions, lists)
    least = _by_position(view, arrays, [each.margins for each in found], np.minimum)
    return Answers(view, predictions, lists, view.split(least.tolist()))


def warm_up(model: Predictor, specimens: list[Data]) -> None:
    """Compiles for confidence, under steady shapes, for inputs of these sizes."""
    size = int(_has_rivals(model.problem.settings))
    run = closure(_run, model.recipe, model.params, size=size, margins=True)
    for data in specimens:
        for x in model.arrays(data, "predict").inputs:
            batches = [take(x, np.zeros(n, int)) for n in (1, steady.batch(x))]
            everywhere(run, [(batch, None) for batch in batches])


def calibrated(model: Predictor, data: Data) -> Predictor:
    """The model, with confidence that is fitted to labelled data that it never saw."""
    view, predictions, _, margins, _ = _answer(model, data, Constraints(), 0, True)
    assert margins is not None
    right = [
        [None if true is None else true == y for true, y in zip(*pair, strict=True)]
        for pair in zip(view.truth(), view.spell(predictions), strict=True)
    ]
    return dataclasses.replace(model, calibration=Calibration.fit(margins, right))


def has_confidence(model: Predictor) -> bool:
    """Whether it is calibrated, or decides by scores that it learned as chances."""
    if model.calibration or (s := model.problem.settings).algorithm == "crf":
        return True
    usual = "hinge" if s.optimizer == "passive_aggressive" else "softmax"
    other = _has_rivals(s) or s.learns_by_beam or s.algorithm in BASELINES
    return (s.rank_loss or usual) == "softmax" and not other


def _has_rivals(settings: Settings) -> bool:
    """Whether prediction sees any output but its answer."""
    return settings.searches or settings.listed


def _check_lists(settings: Settings) -> None:
    """Raises for a model that sees no output but its answer."""
    if not settings.listed:
        lacks = "other outputs to list, weigh or choose among"
        beam = "" if settings.algorithm in BASELINES else ", or give --policy_beam"
        check_searches(settings, f"{lacks}; train hc_search or c_search{beam}")


def _run(recipe: Any, params: Params, example: Any, *, size: int, margins: bool) -> Any:
    x, allowed = example
    if not size:
        return (recipe.chances if margins else recipe.predict)(params, x, allowed)
    found = recipe.n_best(params, x, size, allowed)
    return found if margins else found._replace(margins=None)


def _by_position(
    view: View, arrays: Arrays, found: list[Any], reduce: np.ufunc
) -> np.ndarray:
    """A value for each position, from those of the output's entries that make it up."""

    def of(owners: np.ndarray, values: Any) -> np.ndarray:
        leaves = [leaf.reshape(*owners.shape, -1) for leaf in jax.tree.leaves(values)]
        return reduce.reduce(np.concatenate(leaves, axis=-1, dtype=float), axis=-1)

    values = views.flatten(arrays.owners, [*map(of, arrays.owners, found)])
    if len(values) == sum(map(len, view.names)):
        return values
    # An example's one position has several rows, as a text has sentences.
    owners = views.flatten(arrays.owners, arrays.owners)
    return reduce.reduceat(values, np.unique(owners, return_index=True)[1])


def _chances(view: View, arrays: Arrays, found: list[Any]) -> tuple[Any, list[float]]:
    """The margins and the wholes of `Answers`."""
    alone = _by_position(view, arrays, [each.alone for each in found], np.add)
    in_turn = _by_position(view, arrays, [each.in_turn for each in found], np.add)
    margins = -np.log(np.maximum(-np.expm1(-alone), _LEAST))
    wholes = [math.exp(-sum(own)) for own in view.split(in_turn.tolist())]
    return view.split(margins.tolist()), wholes


def _lists(
    view: View,
    arrays: Arrays,
    found: list[Any],
    size: int,
    accept: Callable[[Any], object] | None,
    values: Callable[[Any], Any] | None,
) -> tuple[Any, list[list[Listed]]]:
    """Goes through the outputs of all the examples at once, by rising cost.

    An example that was searched in windows has several rows. Its cost is their sum, and
    a runner-up differs from its best output in one of them.
    """
    owners, count = views.of_rows(arrays.owners), len(view.names)
    costs = np.concatenate([each.costs for each in found] or [np.zeros((0, 1))])
    ends = np.cumsum([len(each.costs) for each in found])[:-1]

    def predictions(ranks: np.ndarray) -> Any:
        pairs = zip(found, np.split(ranks, ends), strict=False)
        return arrays.collect([take(f.outputs, (range(len(r)), r)) for f, r in pairs])

    # Each example's choices: what one adds to the cost, its row, and its rank there.
    queues: list[list[tuple[float, int, int]]] = [[] for _ in range(count)]
    for row, rank in np.argwhere((costs < np.inf) & (owners >= 0)[:, None]).tolist():
        if rank or not queues[owners[row]]:
            queues[owners[row]].append((costs[row, rank] - costs[row, 0], row, rank))
    queues = [sorted(queue) or [(0.0, -1, 0)] for queue in queues]
    least = np.bincount(1 + owners, costs[:, 0], 1 + count)[1:]

    lists: list[list[Listed]] = [[] for _ in range(count)]
    met: list[Labels] = [[] for _ in range(count)]
    chosen, waiting = np.zeros(len(costs), int), list(range(count))
    for turn in range(max(map(len, queues), default=0)):
        waiting = [i for i in waiting if len(lists[i]) < size and turn < len(queues[i])]
        if not waiting:
            break
        ranks = np.zeros(len(costs), int)
        for _, row, rank in (queues[i][turn] for i in waiting):
            ranks[row] += rank
        spelled = view.spell(predicted := predictions(ranks))
        outputs = spelled if values is None else values(predicted)
        for i in waiting:
            (extra, row, rank), labels = queues[i][turn], spelled[i]
            if labels not in met[i] and (accept is None or accept(outputs[i])):
                met[i].append(labels)
                chosen[row] += 0 if lists[i] else rank
                lists[i].append(Listed(outputs[i], float(least[i] + extra)))
    return predictions(chosen), lists
