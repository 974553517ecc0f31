"""Which opinions made search overrule the policy, for each example of some data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hcjax._src.core.closure import closure
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem import view as views
from hcjax._src.problem.data import Data
from hcjax._src.run.predictor import Predictor, everywhere


class Explanation(NamedTuple):
    """Attributes:
    labels, policy: the answer, and the policy's.
    opinions: if those differ, how much less the answer costs by each opinion, the
        greatest first. One that is below 0 was against it.
    """

    labels: Any
    policy: Any
    opinions: dict[str, float]


def explain(
    model: Predictor, data: Data, values: Callable[[Any], Any]
) -> list[Explanation]:
    """`values` maps predictions to an output for each example."""
    if not model.plain.problem.settings.searches:
        return [Explanation(y, y, {}) for y in values(model.predict(data))]
    arrays, run = (
        model.arrays(data, "predict"),
        closure(_run, model.recipe, model.params),
    )
    if not (found := everywhere(run, arrays.inputs, model.batch)):
        return []
    owners, spell = 1 + views.of_rows(arrays.owners), model.problem.view(data).spell
    gains = {  # an example that was searched in windows has several rows
        name: np.bincount(
            owners, np.concatenate([each.gains[name] for each in found]), 1 + len(data)
        )[1:]
        for name in found[0].gains
    }
    both = [arrays.collect([each[side] for each in found]) for side in (0, 1)]
    differ = [a != b for a, b in zip(*map(spell, both), strict=True)]

    def opinions(i: int) -> dict[str, float]:
        ranked = sorted(gains, key=lambda name: -gains[name][i]) if differ[i] else []
        return {name: float(gains[name][i]) for name in ranked}

    return [*map(Explanation, *map(values, both), map(opinions, range(len(differ))))]


def _run(recipe: Recipe, params: Any, x: Any) -> Any:
    return recipe.explain(params, x)
