"""The recipe that a problem's settings describe."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import optax

from hcjax._src.core.modules import Module
from hcjax._src.core.task import with_prior
from hcjax._src.core.types import Params
from hcjax._src.learning.algorithms import Algorithm, algorithm
from hcjax._src.learning.chains import Chains
from hcjax._src.learning.recipe import Recipe
from hcjax._src.problem.defaults import BASELINES
from hcjax._src.problem.problem import Parts, Problem
from hcjax._src.problem.settings import Settings
from hcjax._src.search import strategies
from hcjax._src.spaces.flipbit import flipbit
from hcjax._src.spaces.lds import lds
from hcjax._src.training import rank_losses
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.fit import Learner, Metrics
from hcjax._src.training.passive_aggressive import passive_aggressive

# Called with the role of what is being trained, and what its `Learner` reports.
Report = Callable[[str, Metrics], None]

_SHORTLIST = 8
_Optimizer = Callable[[float], optax.GradientTransformation]
_ADAGRAD = functools.partial(optax.adagrad, initial_accumulator_value=1e-6, eps=1e-12)
_OPTIMIZERS: dict[str, tuple[_Optimizer, float]] = {  # with their usual rates
    "adam": (optax.adam, 0.03),
    "adagrad": (_ADAGRAD, 0.3),
    "sgd": (optax.sgd, 0.3),
    "passive_aggressive": (passive_aggressive, 1.0),
}


class _Budget(NamedTuple):
    batch: int  # the most units in one
    units: int  # to see in all, if the limits on epochs allow
    epochs: int  # the most, unless more are needed for the updates
    updates: int  # the least


_SHALLOW, _NEURAL = _Budget(1024, 250_000, 20, 100), _Budget(512, 1_000_000, 20, 400)


class Workload(NamedTuple):
    """The size of the training data, which sets the batch size and the epochs."""

    rows: int = 1
    units: int = 1


def assemble(
    problem: Problem,
    workload: Workload = Workload(),  # noqa: B008
    report: Report | None = None,
    checkpoints: Checkpoints | None = None,
    initial: Params = None,
) -> Any:
    """Gives a problem's modules their learners, in a `Recipe` or in `Chains`.

    Any `initial` parameters are by role.
    """
    s, parts = problem.settings, problem.parts()

    def learner(role: str, module: Module, name: str = "") -> Learner:
        own = _for_role(s, role)
        module, neural = _encoded(problem, module, own.encoder), own.encoder != "linear"
        if role == "cost" and s.whole and parts.whole:
            module, neural = parts.whole(module), True
        loss = s.cost_loss if role == "cost" else None
        return dataclasses.replace(
            _learner(own, module, neural, loss, workload),
            report=report and functools.partial(report, role),
            checkpoints=checkpoints,
            initial=(initial or {}).get(name or role),
        )

    if s.algorithm in BASELINES:
        cascades = s.algorithm == "cascades"
        orders = range(1, 1 + (s.order if cascades else 1))
        return Chains(
            task=parts.task,
            levels=tuple(
                learner("chain", parts.ranker(n, min(n, s.input_order)), f"order_{n}")
                for n in orders
            ),
            objective="ssvm" if cascades else s.algorithm,
            margin=s.margin,
            alpha=s.alpha,
            width=s.width or Chains.width,
        )

    heuristic = cost = shortlist = None
    if s.searches:
        cost = learner("cost", parts.ranker(s.order, s.input_order))
    if s.algorithm == "hc_search":
        order = s.order if s.heuristic_order is None else s.heuristic_order
        heuristic = learner("heuristic", parts.ranker(order, s.heuristic_input_order))
        shortlist = s.shortlist or (_SHORTLIST if s.whole else None)
    space: Any = functools.partial(lds, top_k=s.top_k, width=s.width or parts.width)
    if s.space == "flipbit":
        space = functools.partial(flipbit, top_k=s.top_k, start=parts.start)
    sizes = [s.steps or parts.steps]
    if s.strategy_name != "greedy":
        sizes.append(s.beam_width or 4)
    return Recipe(
        task=parts.task,
        policy=learner("policy", parts.policy),
        algorithm=_algorithm(s, parts),
        heuristic=heuristic,
        cost=cost,
        space=space,
        strategy=getattr(strategies, s.strategy_name)(*sizes, shortlist=shortlist),
        folds=s.folds,
        split=parts.split,
        stack=with_prior if s.stack != "off" else None,
        dagger_rounds=s.dagger_rounds,
        relaxed=s.relaxed,
        oracle_heuristic=s.roles == "LC",
    )


def _encoded(problem: Problem, module: Module, kind: str) -> Module:
    """An encoder takes the place of a module's own layer over the features."""
    if kind == "linear" or (encoder := problem.encoder(kind)) is None:
        return module
    plain = {"hidden": 0, "dropout": 0.0, "alone": False}
    return module.clone(
        encoder=encoder, **{k: plain[k] for k in plain if hasattr(module, k)}
    )


def _algorithm(settings: Settings, parts: Parts) -> Algorithm:
    name = settings.policy_name if settings.sees_labels else "recurrent"
    names = ("roll_in", "roll_out", "mixing", "beta", "rounds", "time_steps", "actions")
    changes = {name: getattr(settings, name) for name in (*names, "action_choice")}
    changes["horizon"] = settings.roll_out_horizon
    changes = {name: value for name, value in changes.items() if value is not None}
    free = ("none", "reference") if parts.closed_form else ("none",)
    rolls_out = algorithm(name, **changes).roll_out not in free
    return algorithm(name, **(parts.limits | changes if rolls_out else changes))


def _for_role(s: Settings, role: str) -> Settings:
    """The settings, with a ranker's own in place of the policy's."""
    if role in ("policy", "chain"):
        return s
    return dataclasses.replace(
        s,
        encoder=getattr(s, f"{role}_encoder"),
        learning_rate=s.ranker_learning_rate or s.learning_rate,
        epochs=s.ranker_epochs or s.epochs,
    )


def _learner(
    settings: Settings,
    module: Module,
    neural: bool,
    loss: str | None,
    workload: Workload,
) -> Learner:
    # Little data gets small batches and many epochs, so that it gets enough updates.
    budget = _NEURAL if neural else _SHALLOW
    units = settings.batch_tokens or min(
        workload.units / 16, max(workload.units / 200, 128), budget.batch
    )
    rows = max(round(units * workload.rows / workload.units), 1)
    epochs = min(max(math.ceil(budget.units / workload.units), 3), budget.epochs)
    epochs = max(epochs, budget.updates // math.ceil(workload.rows / rows))
    # The passive-aggressive update is defined for one example and no penalty.
    plain = settings.optimizer == "passive_aggressive"
    loss = loss or settings.rank_loss or ("hinge" if plain else "softmax")
    return Learner(
        module,
        _optimizer(settings.optimizer, settings.learning_rate, neural),
        _rank_loss(loss, settings.margin),
        epochs=settings.epochs or epochs,
        batch_size=1 if plain else rows,
        l2=0.0 if plain else settings.neural_l2 if neural else settings.l2,
        patience=settings.patience,
    )


@functools.cache  # equal settings give one object, and so share compiled code
def _optimizer(
    name: str | None, rate: float | None, neural: bool
) -> optax.GradientTransformation:
    make, default = _OPTIMIZERS[name or ("adam" if neural else "adagrad")]
    if not neural:
        return make(rate or default)
    return optax.chain(optax.clip_by_global_norm(5.0), make(rate or default / 10))


@functools.cache
def _rank_loss(name: str, margin: float) -> rank_losses.RankLoss:
    return functools.partial(getattr(rank_losses, f"{name}_loss"), margin=margin)
