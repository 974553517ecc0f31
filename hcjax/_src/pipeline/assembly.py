"""The recipe that a problem's settings describe."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import optax

from hcjax._src.core.task import with_prior
from hcjax._src.learning import rank_losses
from hcjax._src.learning.algorithms import Algorithm, algorithm
from hcjax._src.learning.fit import Learner
from hcjax._src.learning.passive_aggressive import passive_aggressive
from hcjax._src.pipeline.problem import Problem
from hcjax._src.pipeline.recipe import Recipe
from hcjax._src.pipeline.settings import Settings
from hcjax._src.scoring.scorers import Module
from hcjax._src.search import strategies
from hcjax._src.spaces.flipbit import flipbit
from hcjax._src.spaces.lds import lds

# Called with the name of what is being trained, the fraction done and the mean loss.
Report = Callable[[str, float, float], None]

_LEAST_UPDATES = 100
_OPTIMIZERS: dict[
    str, tuple[Callable[[float], optax.GradientTransformation], float]
] = {
    "adam": (optax.adam, 0.03),
    "adagrad": (
        functools.partial(optax.adagrad, initial_accumulator_value=1e-6, eps=1e-12),
        0.3,
    ),
    "sgd": (optax.sgd, 0.3),
    "passive_aggressive": (passive_aggressive, 1.0),
}


class Workload(NamedTuple):
    """The size of the training data, which sets the batch size and the epochs."""

    rows: int = 1
    units: int = 1


def assemble(
    problem: Problem,
    workload: Workload = Workload(),  # noqa: B008
    report: Report | None = None,
) -> Recipe:
    """Gives a problem's modules their learners, and its task a search."""
    s, parts = problem.settings, problem.parts()

    def learner(role: str, module: Module) -> Learner:
        loss = s.cost_loss if role == "cost" else None
        return _learner(
            s, module, loss, workload, report and functools.partial(report, role)
        )

    heuristic = cost = None
    if s.searches:
        cost = learner("cost", parts.ranker(s.order, s.input_order))
    if s.algorithm == "hc_search":
        order = s.order if s.heuristic_order is None else s.heuristic_order
        heuristic = learner("heuristic", parts.ranker(order, s.heuristic_input_order))
    space: Any = functools.partial(lds, top_k=s.top_k, width=s.width or parts.width)
    if s.space == "flipbit":
        space = functools.partial(flipbit, top_k=s.top_k, start=parts.start)
    widths = () if s.strategy == "greedy" else (s.beam_width,)
    return Recipe(
        task=parts.task,
        policy=learner("policy", parts.policy),
        algorithm=_algorithm(s, parts.limits),
        heuristic=heuristic,
        cost=cost,
        space=space,
        strategy=getattr(strategies, s.strategy)(s.steps or parts.steps, *widths),
        folds=s.folds,
        split=parts.split,
        stack=with_prior if s.stack != "off" else None,
        dagger_rounds=s.dagger_rounds,
        relaxed=s.relaxed,
        oracle_heuristic=s.roles == "LC",
    )


def _algorithm(settings: Settings, limits: dict[str, int]) -> Algorithm:
    name = settings.policy_name if settings.sees_labels else "recurrent"
    names = ("roll_in", "roll_out", "mixing", "beta", "rounds", "time_steps", "actions")
    changes = {name: getattr(settings, name) for name in (*names, "action_choice")}
    changes["horizon"] = settings.roll_out_horizon
    changes = {name: value for name, value in changes.items() if value is not None}
    rolls_out = algorithm(name, **changes).roll_out != "none"
    return algorithm(name, **(limits | changes if rolls_out else changes))


def _learner(
    settings: Settings,
    module: Module,
    loss: str | None,
    workload: Workload,
    report: Callable[[float, float], None] | None,
) -> Learner:
    # Little data gets small batches and many epochs, so that it gets enough updates.
    units = settings.batch_tokens or min(
        workload.units / 16, max(workload.units / 200, 128), 1024
    )
    rows = max(round(units * workload.rows / workload.units), 1)
    epochs = min(max(math.ceil(250_000 / workload.units), 3), 20)
    epochs = max(epochs, _LEAST_UPDATES // math.ceil(workload.rows / rows))
    # The passive-aggressive update is defined for one example and no penalty.
    plain = settings.optimizer == "passive_aggressive"
    loss = loss or settings.rank_loss or ("hinge" if plain else "softmax")
    return Learner(
        module,
        _optimizer(settings.optimizer, settings.learning_rate),
        _rank_loss(loss, settings.margin),
        epochs=settings.epochs or epochs,
        batch_size=1 if plain else rows,
        l2=0.0 if plain else settings.l2,
        patience=settings.patience,
        report=report,
    )


@functools.cache  # equal settings give one object, and so share compiled code
def _optimizer(name: str, rate: float | None) -> optax.GradientTransformation:
    make, default = _OPTIMIZERS[name]
    return make(rate or default)


@functools.cache
def _rank_loss(name: str, margin: float) -> rank_losses.RankLoss:
    return functools.partial(getattr(rank_losses, f"{name}_loss"), margin=margin)
