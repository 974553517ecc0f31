"""Why search overruled the policy: what each opinion says of the two outputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from hcjax._src.core.scorer import Scorer, score_node
from hcjax._src.core.space import Node
from hcjax._src.core.types import Array, Output
from hcjax._src.search.search import Step, search


class Reasons(NamedTuple):
    """Attributes:
    output, initial: the answer, and the output that search began from.
    gains: by name, how much less the answer costs by each opinion. They sum to C's.
    """

    output: Output
    initial: Output
    gains: dict[str, Array]


def reasons(
    settings: dict[str, Any],
    names: Sequence[str],
    opinions: Sequence[Scorer],
    weights: Array,
) -> Reasons:
    """Searches with these arguments. Opinions that share a name are summed."""

    def judged(node: Node) -> Array:
        scores = [score_node(o, o.encode(settings["x"]), node) for o in opinions]
        return weights * jnp.array(scores, jnp.float32)

    def record(step: Step) -> tuple[Array, Array]:
        return step.costs.min(), judged(step.pool.node(step.costs.argmin()))

    found = search(**settings, record=record)
    costs, scores = jax.tree.map(
        lambda first, steps: jnp.concatenate([first[None], steps]),
        (found.initial_cost, judged(Node(found.initial))),
        found.records,
    )
    gains: dict[str, Array] = {}
    for name, gain in zip(names, scores[0] - scores[costs.argmin()], strict=True):
        gains[name] = gains.get(name, 0.0) + gain
    return Reasons(found.output, found.initial, gains)
