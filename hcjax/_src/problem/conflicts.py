"""Settings that can't go together, or that leave others with no effect."""

import logging
import re
from typing import Any

from hcjax._src.core.errors import InputError
from hcjax._src.problem.defaults import BASELINES, ENCODERS, LOSSES

_ROLL_OUTS = (
    "roll_in roll_out mixing beta rounds roll_out_horizon time_steps actions"
    " action_choice"
)
_HEURISTIC = "heuristic_order heuristic_input_order heuristic_encoder"
_RANKERS = (
    f"{_HEURISTIC} cost_encoder whole shortlist policy_algorithm folds dagger_rounds"
    " relaxed cost_loss ranker_learning_rate ranker_epochs"
)

# The settings that give a model's parameters their shapes and their meaning.
SHAPING = [
    "window",
    "affixes",
    "shape",
    "hash_bits",
    "grid",
    "unknown",
    "source_unit",
    "target_unit",
    "encoder",
    "layers",
    "history",
    "easy_first",
    "hidden",
    "shared_hidden",
    "order",
    "input_order",
    "heuristic_order",
    "heuristic_input_order",
    "heuristic_encoder",
    "cost_encoder",
    "whole",
    "stack",
    "ngram_scale",
]


def warn_of_idle(s: Any, usual: Any) -> None:
    """Names the settings that are not the usual ones, and yet have no effect."""
    if idle := sorted(n for n in _unused(s) if getattr(s, n) != getattr(usual, n)):
        text = "with these settings, --%s has no effect"
        logging.getLogger("hcjax").warning(text, " or --".join(idle))


def _unused(s: Any) -> set[str]:
    """The names of the settings that the others make idle."""
    baseline, cascades = s.algorithm in BASELINES, s.algorithm == "cascades"
    linear = {s.encoder, s.heuristic_encoder, s.cost_encoder} == {"linear"}
    rules = {
        _RANKERS: not s.searches,
        _HEURISTIC: s.algorithm == "c_search",
        f"{_ROLL_OUTS} rank_loss space top_k strategy steps beam_width": baseline,
        "order": not s.searches and not cascades,
        "input_order": not s.searches and not baseline,
        "beam_width": s.strategy == "greedy",
        "alpha": not cascades,
        "layers": linear,
        "neural_l2": linear and not s.whole,
        "hidden dropout": linear and s.task in ("parse", "transduce"),
        "dropout": s.task == "matching",
    }
    return {name for names, idle in rules.items() if idle for name in names.split()}


def check_together(s: Any) -> None:
    """Raises at the first conflict among some `Settings`."""
    if s.loss is not None and s.loss not in LOSSES.get(s.task, ()):
        raise InputError(f"--loss={s.loss} does not apply to --task={s.task}")
    if not re.fullmatch(r"[1-9]\d{0,2}(x[1-9]\d{0,2})?", s.grid):
        raise InputError(f"--grid must be like 10x10, not {s.grid}")
    if s.task != "sequence" and max(s.input_order, s.heuristic_input_order) > 1:
        raise InputError(f"--input_order must be 0 or 1 for --task={s.task}")
    if s.easy_first and s.top_k and s.space == "flipbit":
        raise InputError("--top_k with --space=flipbit cannot go with --easy_first")
    if s.easy_first and s.stack != "off":
        raise InputError("--stack cannot go with --easy_first")
    if s.width is not None and s.space != "lds":
        raise InputError("--width applies only to --space=lds")
    if not s.searches and s.roles not in ("HC", "LL"):
        raise InputError(f"--roles={s.roles} needs rankers, and {s.algorithm} has none")
    if s.optimizer == "passive_aggressive" and s.rank_loss == "softmax":
        raise InputError("--optimizer=passive_aggressive needs a hinge --rank_loss")
    for name in ("encoder", "heuristic_encoder", "cost_encoder"):
        if (kind := getattr(s, name)) not in ("linear", *ENCODERS.get(s.task, ())):
            raise InputError(f"--{name}={kind} does not apply to --task={s.task}")
    if s.algorithm == "c_search" and (s.whole or s.shortlist):
        raise InputError("--whole and --shortlist need H to pick a shortlist")
    if s.algorithm in BASELINES:
        _check_baseline(s)


def _check_baseline(s: Any) -> None:
    name = f"--algorithm={s.algorithm}"
    if s.task != "sequence":
        raise InputError(f"{name} needs a chain, and so --task=sequence")
    if s.easy_first or s.history > 1 or s.roles != "HC" or s.stack != "off":
        raise InputError(
            f"{name} has no policy for --easy_first, --history, --roles or --stack"
        )
    if s.algorithm == "cascades" and not s.order:
        raise InputError(f"{name} needs an --order of 1 or more")
    if s.input_order > (order := s.order if s.algorithm == "cascades" else 1):
        raise InputError(f"--input_order must be {order} at most for {name}")
