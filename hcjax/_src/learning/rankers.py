"""The forms that a recipe's heuristic and cost may take."""

from collections.abc import Callable

import flax.linen as nn

from hcjax._src.core.modules import bind
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.types import Array, Input, Output, Params
from hcjax._src.training.learner import Learner, check_learner

# One to learn, or a fixed one: a `Scorer`, or a plain function `f(x, y)`.
Ranker = Learner | Scorer | Callable[[Input, Output], Array]


def check_ranker(ranker: object, name: str) -> None:
    """Names the mistake, where something is none of those."""
    fixed = isinstance(ranker, Scorer) or callable(ranker)
    if not fixed or isinstance(ranker, nn.Module):
        check_learner(ranker, name)


def scorer_of(ranker: Ranker, params: Params | None) -> Scorer:
    """What search takes. A fixed ranker has no parameters."""
    if isinstance(ranker, Learner):
        return bind(ranker.module, params)
    return ranker if isinstance(ranker, Scorer) else Scorer(ranker)
