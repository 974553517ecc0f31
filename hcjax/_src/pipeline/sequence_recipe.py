"""The recipe that settings describe for sequences."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import optax

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Loss
from hcjax._src.data import spans
from hcjax._src.learning import rank_losses
from hcjax._src.learning.algorithms import Algorithm, algorithm
from hcjax._src.learning.fit import Learner
from hcjax._src.learning.passive_aggressive import passive_aggressive
from hcjax._src.models.sequence import SequencePolicy, SequenceRanker
from hcjax._src.pipeline.recipe import Recipe
from hcjax._src.pipeline.settings import Settings
from hcjax._src.pipeline.vocabulary import Vocabulary
from hcjax._src.scoring.scorers import Module
from hcjax._src.search import strategies
from hcjax._src.spaces.flipbit import flipbit
from hcjax._src.spaces.lds import lds
from hcjax._src.tasks import losses
from hcjax._src.tasks.sequence import sequence_task
from hcjax._src.tasks.span_losses import Scheme, SpanErrors, SpanF1

# Called with the name of what is being trained, the fraction done and the mean loss.
Report = Callable[[str, float, float], None]

_MOST_WEIGHTS = 2**28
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
    tokens: int = 1


def sequence_recipe(
    settings: Settings,
    vocabulary: Vocabulary,
    workload: Workload = Workload(),  # noqa: B008
    report: Report | None = None,
) -> Recipe:
    """Builds the task, the modules and their learners."""
    s, num_labels, scheme = settings, len(vocabulary.labels), vocabulary.scheme
    name = s.policy_algorithm if s.searches else s.algorithm
    history = 0 if name == "independent" else s.history
    follows = None if scheme is None else spans.transitions(vocabulary.labels, scheme)
    sizes = (num_labels, len(vocabulary.featurizer.hashes))
    inputs = sizes[1] + vocabulary.columns[1]

    def learner(role: str, module: Module, outputs: int) -> Learner:
        if inputs * outputs > _MOST_WEIGHTS:
            raise InputError(
                f"the {role} would have {inputs * outputs:,} weights; lower"
                " --hash_bits,"
                " --hidden or --input_order"
            )
        return _learner(s, module, workload, report and functools.partial(report, role))

    def ranker(role: str, order: int, input_order: int) -> Learner:
        module = SequenceRanker(
            *sizes, order, input_order, s.ngram_scale, s.hidden, s.dropout
        )
        return learner(role, module, s.hidden or (1 + num_labels) ** (1 + input_order))

    heuristic = cost = None
    if s.searches:
        cost = ranker("cost", s.order, s.input_order)
    if s.algorithm == "hc_search":
        order = s.order if s.heuristic_order is None else s.heuristic_order
        heuristic = ranker("heuristic", order, s.heuristic_input_order)
    policy = SequencePolicy(*sizes, history, s.hidden, s.shared_hidden, s.dropout)
    outputs = s.hidden * (1 if s.shared_hidden else num_labels) or num_labels
    width = s.width or (32 if history > 1 else None)
    return Recipe(
        task=sequence_task(
            num_labels, loss=_loss(s, vocabulary), history=history, transitions=follows
        ),
        policy=learner("policy", policy, outputs),
        algorithm=_algorithm(s, "recurrent" if name == "independent" else name),
        heuristic=heuristic,
        cost=cost,
        space=functools.partial(lds, top_k=s.top_k, width=width)
        if s.space == "lds"
        else functools.partial(flipbit, top_k=s.top_k),
        strategy=strategies.greedy(s.steps)
        if s.strategy == "greedy"
        else getattr(strategies, s.strategy)(s.steps, s.beam_width),
        folds=s.folds,
        dagger_rounds=s.dagger_rounds,
        relaxed=s.relaxed,
        oracle_heuristic=s.roles == "LC",
    )


def _loss(settings: Settings, vocabulary: Vocabulary) -> Loss:
    name = settings.loss or ("span_errors" if vocabulary.scheme else "hamming")
    if name == "hamming":
        return losses.hamming
    if name == "vowel_consonant":
        return losses.vowel_consonant(vocabulary.labels)
    if vocabulary.scheme is None:
        raise InputError(f"--loss={name} needs labels that mark spans, such as B-PER")
    roles, kinds = zip(*map(spans.parse, vocabulary.labels), strict=True)
    scheme = Scheme("".join(roles), tuple(map(kinds.index, kinds)))
    return (
        SpanF1(scheme) if name == "span_f1" else SpanErrors(scheme, settings.miss_cost)
    )


def _algorithm(settings: Settings, name: str) -> Algorithm:
    names = ("roll_in", "roll_out", "mixing", "beta", "rounds", "time_steps", "actions")
    changes = {name: getattr(settings, name) for name in (*names, "action_choice")}
    changes["horizon"] = settings.roll_out_horizon
    return algorithm(name, **{k: v for k, v in changes.items() if v is not None})


def _learner(
    settings: Settings,
    module: Module,
    workload: Workload,
    report: Callable[[float, float], None] | None,
) -> Learner:
    # Little data gets small batches and many epochs, so that it gets enough updates.
    tokens = settings.batch_tokens or min(
        workload.tokens / 16, max(workload.tokens / 200, 128), 1024
    )
    rows = max(round(tokens * workload.rows / workload.tokens), 1)
    epochs = min(max(math.ceil(250_000 / workload.tokens), 3), 20)
    # The passive-aggressive update is defined for one example and no penalty.
    plain = settings.optimizer == "passive_aggressive"
    loss = settings.rank_loss or ("hinge" if plain else "softmax")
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
