"""A recipe's heuristic and cost: the forms that they may take, and their training."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn

from hcjax._src.core.modules import bind
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.types import Array, Input, Loss, Output, Params
from hcjax._src.learning.cost import learn_cost, learn_single
from hcjax._src.learning.heuristic import learn_heuristic
from hcjax._src.learning.searches import Fold
from hcjax._src.search.strategies import Strategy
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


def learn_rankers(
    keys: Sequence[Array],
    folds: Sequence[Fold],
    *,
    heuristic: Ranker | None,
    cost: Ranker | None,
    loss: Loss,
    strategy: Strategy,
    dagger_rounds: int,
    relaxed: bool,
    oracle_heuristic: bool,
    dev: Sequence[Fold],
) -> Params:
    """The parameters of H and then of C, with a key for each; see `Recipe`."""
    params: Params = {}
    searches: Any = {"loss": loss, "strategy": strategy}
    imitation = {**searches, "dagger_rounds": dagger_rounds}

    def train_heuristic(some: Sequence[Fold]) -> Params:
        assert isinstance(heuristic, Learner)
        return learn_heuristic(keys[0], some, learner=heuristic, **imitation)

    def guide(some: Sequence[Fold]) -> Scorer:
        assert heuristic is not None
        own = params.get("heuristic")
        if own is not None and len(some) < len(folds):
            own = train_heuristic(some)
        return scorer_of(heuristic, own)

    if isinstance(heuristic, Learner):
        params["heuristic"] = train_heuristic(folds)
    if isinstance(cost, Learner) and heuristic is None:
        params["cost"] = learn_single(
            keys[1], folds, learner=cost, relaxed=relaxed, **imitation
        )
    elif isinstance(cost, Learner):
        params["cost"] = learn_cost(
            keys[1],
            folds,
            heuristic=None if oracle_heuristic else guide,
            learner=cost,
            relaxed=relaxed,
            dev=dev,
            **searches,
        )
    return params
